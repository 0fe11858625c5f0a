"""A local search on the set of outliers. Each move changes that set a little and refits the exact SVM on the rest."""

from typing import NamedTuple

import numpy as np

from ramp_models.arrays import Floats, Integers
from ramp_models.kernels.basis import Svm
from ramp_models.kernels.jit import combine, copy, dot, inlined, kernel
from ramp_models.kernels.svm import REACHED, SOLVED, clear, exclude, include, solve
from ramp_models.kernels.svm_setup import new_svm


class Annealer(NamedTuple):
    svm: Svm
    costs: Floats  # of an outlier, or with `ramp` of a unit of hinge
    ramp: bool
    current: Integers
    attempt: Integers
    best: Floats
    random: np.ndarray  # the generator's state


def new_annealer(rows: Floats, costs: Floats, ramp: bool, seed: int) -> Annealer:
    svm = new_svm(rows)
    state = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    return Annealer(svm, costs, ramp, svm.state.copy(), svm.state.copy(), np.zeros(rows.shape[1]), state)


@inlined
def _uniform(state: np.ndarray) -> float:
    """In (0, 1], from Knuth's 64-bit linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(((state[0] >> np.uint64(11)) + 1.0) * 2.0**-53)


@inlined
def true_cost(svm: Svm, costs: Floats, ramp: bool) -> float:
    """The outliers' and the hinges' cost at the SVM's margins."""
    margins, total = svm.margins, 0.0
    if ramp:
        for i in range(len(costs)):
            total += costs[i] * min(max(1 - margins[i], 0.0), 2.0)
    else:
        for i in range(len(costs)):
            cost = costs[i]
            total += cost if margins[i] < 1 - 1e-7 else 0.0
    return total


@inlined
def _penalty(svm: Svm) -> float:
    return dot(svm.plane[:-1], svm.plane[:-1]) / 2


@kernel
def _settle(search: Annealer) -> float:
    """Refit, and sort the points into kept and outliers again, until that changes nothing. Gives the objective."""
    svm, kink = search.svm, -1.0 if search.ramp else 1 - 1e-7
    for _ in range(30):
        if solve(svm, np.inf, 20 * len(svm.cap) + 100) != SOLVED:
            return np.inf
        changed = False
        for i in range(len(svm.cap)):
            if svm.cap[i] == 0 and svm.margins[i] > kink + 1e-9:
                include(svm, i, search.costs[i] if search.ramp else np.inf)
                changed = search.ramp
            elif svm.cap[i] > 0 and svm.margins[i] < kink - 1e-9:
                exclude(svm, i)
                changed = True
        if not changed:
            break
    return _penalty(svm) + true_cost(svm, search.costs, search.ramp)


@inlined
def _near_kink(search: Annealer, kept: bool) -> int:
    """A random kept point or outlier, likelier the nearer it is to changing sides."""
    svm, best, best_score = search.svm, -1, np.inf
    for i in range(len(svm.cap)):
        if (svm.alpha[i] > 0) if kept else (svm.cap[i] == 0):
            score = (abs(svm.margins[i] + (1.0 if search.ramp else -1.0)) + 0.1) * _uniform(search.random)
            if score < best_score:
                best, best_score = i, score
    return best


@inlined
def _shake_ramp(search: Annealer) -> None:
    svm, lean = search.svm, _uniform(search.random)
    for _ in range(1 + int(8 * _uniform(search.random) ** 2)):
        kept = _uniform(search.random) < lean
        point = _near_kink(search, kept)
        if point >= 0 and kept:
            exclude(svm, point)
        elif point >= 0:
            include(svm, point, search.costs[point])


@inlined
def _blocker(search: Annealer, spared: int) -> int:
    """A random support vector, likelier the larger its multiplier is for its cost."""
    svm, best, best_score = search.svm, -1, 0.0
    for k in range(svm.size[0]):
        point = svm.basis[k]
        score = svm.alpha[point] / search.costs[point] * _uniform(search.random)
        if point != spared and score > best_score:
            best, best_score = point, score
    return best


@inlined
def _shake_hard(search: Annealer, allowance: float) -> bool:
    """Drop a support vector, or bring an outlier back and drop what blocks it. False if that is too dear."""
    svm = search.svm
    point = _near_kink(search, False) if _uniform(search.random) < 0.8 else -1
    if point < 0:
        blocker = _blocker(search, -1)
        if blocker >= 0:
            exclude(svm, blocker)
        return True
    ceiling = _penalty(svm) + allowance + search.costs[point]
    include(svm, point, np.inf)
    for _ in range(4):
        copy(search.attempt, svm.state)
        outcome = solve(svm, max(ceiling, svm.value[0] + 0.2 * search.costs[point]), 40 * len(svm.plane))
        if outcome != REACHED:
            return outcome == SOLVED
        blocker = _blocker(search, point)
        if blocker < 0:
            return False
        copy(svm.state, search.attempt)
        exclude(svm, blocker)
        ceiling -= search.costs[blocker]
    return False


@kernel
def anneal(search: Annealer, start: Floats, least_kept: float, moves: int, heat: float) -> float:
    """Keep the points whose margin at `start` is at least `least_kept`, then anneal while cooling from `heat`.

    Gives the best objective met, and leaves its plane in `best`.
    """
    svm = search.svm
    clear(svm)
    combine(svm.margins, svm.columns, start)
    for i in range(len(svm.cap)):
        if svm.margins[i] >= least_kept:
            include(svm, i, search.costs[i] if search.ramp else np.inf)
    value = best = _settle(search)
    copy(search.best, svm.plane)
    copy(search.current, svm.state)
    for move in range(moves if value < np.inf else 0):
        allowance = -heat * (1 - move / moves) * np.log(_uniform(search.random))
        if search.ramp:
            _shake_ramp(search)
        moved = _settle(search) if search.ramp or _shake_hard(search, allowance) else np.inf
        if moved <= value + allowance:
            value = moved
            copy(search.current, svm.state)
        else:
            copy(svm.state, search.current)
            combine(svm.margins, svm.columns, svm.plane)
        if value < best:
            best = value
            copy(search.best, svm.plane)
    return best

"""Conflict search: branch on whether a point is an outlier, and bound by packing groups of points.

A node is its bound, then one byte for each point's decision.
"""

from typing import NamedTuple

import numpy as np

from ramp_models.arrays import Floats, Integers, Mask
from ramp_models.kernels.basis import Svm
from ramp_models.kernels.certificates import Evidence, certified_value, hulls_meet
from ramp_models.kernels.jit import copy, fill, inlined, internal, kernel, largest_positive
from ramp_models.kernels.svm import DOUBTED, REACHED, SOLVED, STALLED, clear, include, penalty, solve, step_work
from ramp_models.problems.region import KEPT, OUTLIER, UNDECIDED
from ramp_models.search.dive import Tally, going

_KEPT_FIRST = 1e3  # kept points are satisfied before a group grows, which keeps groups small
_MOST_WORK_A_NODE = 100_000_000
_MOST_WAIVED = 8
_DONE, _AGAIN = -1, -2


class Conflicts(NamedTuple):
    svm: Svm
    evidence: Evidence
    sloped: bool  # kept points pay a hinge, rather than having to reach margin 1
    scale_free: bool  # there is no penalty, so only meeting hulls prove anything
    cap: float
    costs: Floats
    constant: float
    stack: Floats
    saved: Integers  # the state of the kept points' SVM
    urgency: Floats  # of branching on each point
    unused: Floats  # the part of each point's cost that no group has taken
    waived: Mask  # kept points that the SVM leaves out, as doubles cannot tell what they imply
    plane: Floats


@internal
def _reaches(search: Conflicts, target: float) -> int:
    """Solve towards `target`, and give REACHED only on a certificate."""
    svm = search.svm
    most_steps = min(20 * len(svm.cap) + 100, _MOST_WORK_A_NODE // step_work(svm) + 20)
    goal = np.inf if search.scale_free else target * (1 + 1e-7)
    outcome = solve(svm, goal, most_steps)
    if outcome != REACHED:
        return outcome
    proved = hulls_meet(svm, search.evidence) if goal == np.inf else certified_value(svm, search.evidence) >= target
    return REACHED if proved else DOUBTED


@inlined
def _least_useful_cost(search: Conflicts, decisions: np.ndarray, rest: float) -> float:
    """Of the undecided points, but for those so light that a group for each could not make up the `rest`."""
    light, least = rest / (4 * search.cap * len(search.costs)), np.inf
    for i in range(len(search.costs)):
        if decisions[i] == UNDECIDED and search.costs[i] >= light:
            least = min(least, search.costs[i])
    return least


@inlined
def _charge_group(search: Conflicts, decisions: np.ndarray, multiple: float, least: float) -> float:
    """Take the group's share out of its points' costs, in the saved state too. Gives the least that any of them had."""
    svm, unused, count, share = search.svm, search.unused, len(search.svm.cap), np.inf
    saved_cap, saved_urgency = search.saved[:count].view(np.float64), search.saved[2 * count : 3 * count]
    for i in range(svm.points):
        if svm.alpha[i] > 0 and decisions[i] == UNDECIDED:
            share = min(share, unused[i])
    for i in range(svm.points):
        if svm.alpha[i] > 0 and decisions[i] == UNDECIDED:
            unused[i] -= max(svm.alpha[i] / multiple, least) if search.sloped else share
            if unused[i] < least:
                saved_urgency[i] = 0
            elif search.sloped:
                saved_cap[i] = multiple * unused[i]
    return share


@inlined
def _pack(search: Conflicts, decisions: np.ndarray, value: float, room: float) -> float:
    """What the undecided points must add to the kept points' `value`, up to `room - value`.

    Under a count, a group holds an outlier, or else the SVM alone uses up the room that the earlier groups leave.
    Under the ramp, a group that fills the room at k times its cost adds at least a k-th of the rest.
    """
    svm, added, least = search.svm, 0.0, _least_useful_cost(search, decisions, room - value)
    multiple = max(1.0, (room - value) / (search.cap * least))
    for i in range(svm.points):
        if decisions[i] == UNDECIDED and search.costs[i] >= least:
            include(svm, i, multiple * search.costs[i] if search.sloped else np.inf)
    copy(search.saved, svm.state)
    last_step = svm.steps[0] + _MOST_WORK_A_NODE // step_work(svm)
    while value + added < room and svm.steps[0] < last_step:
        outcome = _reaches(search, room if search.sloped else room - added)
        if outcome in (SOLVED, STALLED):
            break
        share = _charge_group(search, decisions, multiple, least)
        if outcome == REACHED:
            added += (room - value) / multiple * (1 + 1e-15) if search.sloped else share
        elif share == np.inf:
            break
        copy(svm.state, search.saved)
    return added


@inlined
def _notice_plane(search: Conflicts, tally: Tally) -> None:
    margins, costs, value = search.svm.margins, search.costs, search.constant
    least_kept = 1e-3 if search.scale_free else 1 - 1e-7
    for i in range(len(costs)):
        shortfall = min(max(1 - 1e-9 - margins[i], 0.0), search.cap)
        value += costs[i] * (shortfall if search.sloped else 1.0 * (margins[i] < least_kept))
    value += 0.0 if search.scale_free else penalty(search.svm)
    if value < tally.level * (1 - 1e-7):
        tally.level, tally.found = value, 1
        copy(search.plane, search.svm.plane)


@inlined
def _load(search: Conflicts, decisions: np.ndarray) -> float:
    """Put the kept points in the SVM, and give what the outliers cost."""
    svm, spent = search.svm, search.constant
    clear(svm)
    for i in range(svm.points):
        svm.priority[i] = _KEPT_FIRST if decisions[i] == KEPT else 1.0
        if decisions[i] == KEPT and not search.waived[i]:
            include(svm, i, search.costs[i] if search.sloped else np.inf)
        elif decisions[i] == OUTLIER:
            spent += search.cap * search.costs[i]
    return spent


@inlined
def _solve_kept(search: Conflicts, decisions: np.ndarray, cutoff: float) -> tuple[int, float]:
    """Gives the outcome and what the outliers cost. A doubtful conflict loses its most forceful point: a relaxation."""
    svm, outcome, spent = search.svm, DOUBTED, 0.0
    fill(search.waived, False)
    for _ in range(_MOST_WAIVED):
        spent = _load(search, decisions)
        outcome = _reaches(search, cutoff - spent) if spent < cutoff else REACHED
        if outcome != DOUBTED:
            break
        for i in range(svm.points):
            search.urgency[i] = svm.alpha[i] * svm.lengths[i]
        point = largest_positive(search.urgency)
        if point >= 0:
            search.waived[point] = True
    return outcome, spent


@inlined
def _examine(search: Conflicts, node: Floats, tally: Tally) -> int:
    """Raise the node's bound. Gives the point to branch on, or _DONE, or _AGAIN once more points are known as kept."""
    svm, decisions, urgency, cutoff = search.svm, node[1:].view(np.int8), search.urgency, tally.cutoff
    outcome, spent = _solve_kept(search, decisions, cutoff)
    if outcome == REACHED:
        return _DONE
    value = 0.0 if search.scale_free else certified_value(svm, search.evidence)
    value = value if value > 0 else 0.0
    node[0] = max(node[0], spent + value)
    if outcome == SOLVED:
        _notice_plane(search, tally)
    for i in range(svm.points):
        violation = 1 - 1e-8 - svm.margins[i] if outcome == SOLVED else 1.0
        urgency[i] = violation * min(search.costs[i], cutoff) if decisions[i] == UNDECIDED else 0.0
    point = largest_positive(urgency) if outcome != DOUBTED else _DONE
    if point < 0:
        tally.floor = min(tally.floor, node[0])
    if point < 0 or outcome != SOLVED or cutoff == np.inf:
        return point
    copy(search.unused, search.costs)
    packed = spent + value + _pack(search, decisions, value, cutoff - spent)
    node[0] = max(node[0], packed)
    if node[0] >= cutoff:
        return _DONE
    for i in range(svm.points):
        if decisions[i] == UNDECIDED and packed + search.cap * search.unused[i] >= cutoff:
            decisions[i] = KEPT  # as an outlier it would use up the room
            point = _AGAIN if urgency[i] > 0 else point
    return point


@kernel
def explore(search: Conflicts, tally: Tally) -> None:
    stack = search.stack
    while going(tally, len(stack)):
        node, steps = stack[tally.top - 1], search.svm.steps[0]
        point = _examine(search, node, tally) if node[0] < tally.cutoff else _DONE
        tally.nodes += 1
        tally.work += (search.svm.steps[0] - steps + 4) * step_work(search.svm)
        if point == _DONE:
            tally.top -= 1
        elif point >= 0:
            copy(stack[tally.top].view(np.int64), node.view(np.int64))
            node[1:].view(np.int8)[point] = KEPT
            stack[tally.top][1:].view(np.int8)[point] = OUTLIER
            tally.top += 1

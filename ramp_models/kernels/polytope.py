"""Linear programs over the polytope `g(u) <= 1` in a box: a dense dual simplex method on a pool of gauge cuts.

The basis is d constraints, each a cut or a side of the box. Its multipliers stay non-negative, so every iterate
gives an upper bound, which `dual_bound` recomputes from the multipliers alone.
"""

from typing import NamedTuple

import numpy as np

from ramp_models.arrays import Floats, Integers
from ramp_models.kernels.gauge import Gauge, support
from ramp_models.kernels.jit import add_scaled, combine, copy, dot, fill, inlined, kernel, largest_positive

CUTS, CLOCK, WORK, ORACLE_WORK = 0, 1, 2, 3
_VIOLATION = 1e-10


class Polytope(NamedTuple):
    gauge: Gauge
    units: Floats  # w = units * u, which evens out the columns' scales
    cuts: Floats  # one in each column: `cuts[:, k] @ u <= 1`
    inverse_lengths: Floats
    last_used: Floats
    counters: Integers
    lower: Floats
    upper: Floats
    objective: Floats
    point: Floats
    inverse: Floats  # row k: how the point moves with the right side of basis constraint k
    basis: Integers  # a cut's index, or -1 for a side of the box
    sides: Floats
    multipliers: Floats
    residual: Floats  # what the cuts' multipliers leave of the objective
    inner: Floats  # the feasible point that is best for this objective
    best: Floats  # the feasible point with the largest norm, then that norm
    scores: Floats
    scratch: Floats


def new_polytope(gauge: Gauge, units: Floats, capacity: int) -> Polytope:
    width = len(units)
    lower, upper, objective, point, sides, multipliers, residual, inner = np.zeros((8, width))
    inverse_lengths, last_used, scores = np.zeros((3, capacity))
    return Polytope(
        gauge,
        units,
        np.zeros((width, capacity)),
        inverse_lengths,
        last_used,
        np.zeros(4, dtype=np.int64),
        lower,
        upper,
        objective,
        point,
        np.zeros((width, width)),
        np.zeros(width, dtype=np.int64),
        sides,
        multipliers,
        residual,
        inner,
        np.zeros(width + 1),
        scores,
        np.zeros((4, width)),
    )


@kernel
def norm(u: Floats, units: Floats, q: float) -> float:
    """`|units * u|_q`, safe from overflow at a large q."""
    largest, total = 0.0, 0.0
    for j in range(len(units)):
        largest = max(largest, abs(u[j]) * units[j])
    if q == np.inf or largest == 0:
        return largest
    for j in range(len(units)):
        total += power(abs(u[j]) * units[j] / largest, q)
    return float(largest * total ** (1 / q))


@inlined
def power(value: float, q: float) -> float:
    return value * value if q == 2 else (value if q == 1 else float(value**q))


@inlined
def start_at_corner(lp: Polytope) -> None:
    """The box's best corner is a dual feasible basis for any objective."""
    for j in range(len(lp.point)):
        sign = 1.0 if lp.objective[j] >= 0 else -1.0
        fill(lp.inverse[j], 0.0)
        lp.inverse[j, j], lp.basis[j], lp.multipliers[j] = sign, -1, abs(lp.objective[j])
        lp.sides[j] = lp.upper[j] if sign > 0 else -lp.lower[j]


@inlined
def _most_violated(lp: Polytope, row: Floats) -> tuple[int, float]:
    """Write the constraint to bring in, and give its cut index and right side. The index is -2 if all hold."""
    scores, lengths = lp.scores[: lp.counters[CUTS]], lp.inverse_lengths
    combine(scores, lp.cuts, lp.point)
    for k in range(len(scores)):
        scores[k] = (scores[k] - 1 - _VIOLATION) * lengths[k]
    for k in range(len(row)):
        if lp.basis[k] >= 0:
            scores[lp.basis[k]] = 0.0
    cut, column = largest_positive(scores), -1
    worst = scores[cut] if cut >= 0 else 0.0
    for j in range(len(row)):
        excess = max(lp.point[j] - lp.upper[j], lp.lower[j] - lp.point[j]) - _VIOLATION * (1 + abs(lp.point[j]))
        if excess > worst:
            worst, column = excess, j
    if column >= 0:
        fill(row, 0.0)
        row[column] = 1.0 if lp.point[column] > lp.upper[column] else -1.0
        return -1, lp.upper[column] if row[column] > 0 else -lp.lower[column]
    for j in range(len(row)):
        row[j] = lp.cuts[j, max(cut, 0)]
    return (cut if cut >= 0 else -2), 1.0


@inlined
def _leaving(rates: Floats, multipliers: Floats) -> int:
    """The ratio test, with Harris's preference for a large pivot among near ties."""
    largest, ceiling, slack, leaving = 0.0, np.inf, 0.0, -1
    for k in range(len(rates)):
        largest, slack = max(largest, abs(rates[k])), max(slack, 1e-13 * multipliers[k])
    for k in range(len(rates)):
        if rates[k] > 1e-11 * largest:
            ceiling = min(ceiling, (multipliers[k] + slack) / rates[k])
    for k in range(len(rates)):
        usable = rates[k] > 1e-11 * largest and multipliers[k] <= ceiling * rates[k] * (1 + 1e-14)
        if usable and (leaving < 0 or rates[k] > rates[leaving]):
            leaving = k
    return leaving


@inlined
def dual_bound(lp: Polytope, extra_cut: int, extra: float) -> float:
    """An upper bound from the cuts' multipliers, clipped at 0, with the box taking up the residual."""
    bound = 0.0
    copy(lp.residual, lp.objective)
    for k in range(len(lp.basis) + 1):
        cut, weight = (lp.basis[k], lp.multipliers[k]) if k < len(lp.basis) else (extra_cut, extra)
        if cut >= 0 and weight > 0:
            bound += weight * (1 + 1e-13)
            lp.last_used[cut] = lp.counters[CLOCK]
            for j in range(len(lp.residual)):
                lp.residual[j] -= weight * lp.cuts[j, cut]
    for j in range(len(lp.residual)):
        bound += max(lp.residual[j] * lp.lower[j], lp.residual[j] * lp.upper[j])
    return bound if bound == bound else np.inf


@kernel
def optimise(lp: Polytope, enough: float) -> float:
    """Maximise over the pooled cuts from the current basis, stopping once the bound is below `enough`."""
    row, rates, width = lp.scratch[0], lp.scratch[1], len(lp.point)
    lp.counters[CLOCK] += 1
    for _ in range(60 * width):
        lp.counters[WORK] += 40 + width * (lp.counters[CUTS] + 24 * width) // 40
        combine(lp.point, lp.inverse, lp.sides)
        value = dot(lp.point, lp.objective)
        if value < enough:
            break
        cut, side = _most_violated(lp, row)
        if cut == -2:
            break
        for k in range(width):
            rates[k] = dot(lp.inverse[k], row)
        leaving = _leaving(rates, lp.multipliers)
        if leaving < 0:  # the box misses the polytope, so the bound falls without limit along this ray
            step = 2 * (value - max(enough, -abs(value) - 1)) / (dot(row, lp.point) - side)
            add_scaled(lp.multipliers, -step, rates)
            bound = dual_bound(lp, cut, step)
            start_at_corner(lp)
            return bound
        step = max(lp.multipliers[leaving], 0.0) / rates[leaving]
        add_scaled(lp.multipliers, -step, rates)
        lp.multipliers[leaving], lp.basis[leaving], lp.sides[leaving] = step, cut, side
        for j in range(width):
            row[j] = lp.inverse[leaving, j] / rates[leaving]
        for k in range(width):
            add_scaled(lp.inverse[k], -rates[k], row)
        copy(lp.inverse[leaving], row)
    return dual_bound(lp, -1, 0.0)


@inlined
def _free_slot(lp: Polytope) -> int:
    """A new place in the pool, or that of the cut that has gone unused the longest."""
    if lp.counters[CUTS] < len(lp.scores):
        lp.counters[CUTS] += 1
        return int(lp.counters[CUTS] - 1)
    for k in range(len(lp.scores)):
        lp.scores[k] = lp.counters[CLOCK] + 1 - lp.last_used[k]
    for k in range(len(lp.basis)):
        if lp.basis[k] >= 0:
            lp.scores[lp.basis[k]] = 0.0
    return largest_positive(lp.scores)


@kernel
def consult(lp: Polytope, u: Floats, q: float) -> float:
    """`g(u)`, from the data. Its cut joins the pool, and `u / g(u)` competes for `best`."""
    cut, width = lp.scratch[2], len(u)
    support(lp.gauge, u, cut)
    work = 300 + len(lp.gauge.weights) * (width + 16) // 8
    lp.counters[WORK] += work
    lp.counters[ORACLE_WORK] += work
    slot = _free_slot(lp)
    for j in range(width):
        lp.cuts[j, slot] = cut[j]
    lp.inverse_lengths[slot], lp.last_used[slot] = 1 / np.sqrt(dot(cut, cut) + 1e-300), lp.counters[CLOCK]
    value, length = dot(cut, u), norm(u, lp.units, q)
    value = max(value, 1e-30 * length)
    if length > lp.best[width] * value:
        for j in range(width):
            lp.best[j] = u[j] / value
        lp.best[width] = length / value
    return value


@kernel
def maximise(lp: Polytope, q: float, enough: float, tolerance: float, work_limit: int) -> float:
    """Cutting planes for a box that holds the origin. Gives an upper bound, and a point near it in `inner`.

    Each query lies between the best feasible point and the relaxation's optimum, which stops the zigzag of
    Kelley's method.
    """
    query, reached, share = lp.scratch[3], dot(lp.inner, lp.objective), 0.3
    if not reached > 0:
        reached = 0.0
        fill(lp.inner, 0.0)
    start_at_corner(lp)
    bound = optimise(lp, enough)
    for _ in range(400 * len(query)):
        if bound <= max(enough, reached * (1 + tolerance)) or lp.counters[WORK] >= work_limit:
            break
        for j in range(len(query)):
            query[j] = lp.inner[j] + share * (lp.point[j] - lp.inner[j])
        gauge = consult(lp, query, q)
        if dot(query, lp.objective) > reached * gauge:
            reached = dot(query, lp.objective) / gauge
            for j in range(len(query)):
                lp.inner[j] = query[j] / gauge
        elif share == 1 and gauge <= 1 + 10 * _VIOLATION:
            break
        share = 1.0 if gauge <= 1 + 1e-3 * share * (bound - reached) / bound else 0.3
        bound = min(bound, optimise(lp, enough))
    return bound

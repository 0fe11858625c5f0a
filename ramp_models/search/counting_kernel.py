"""Box search for the hard margin and LSP. A cell's bound counts the points that are outliers throughout it.

Only each point's greatest value of `rows @ u - s` is needed, and halving a side updates it in one vector pass. That
makes a node cheap enough to beat stronger bounds. Small cells are left to conflict search, which settles ties.
"""

import math
from typing import NamedTuple

import numpy as np

from ramp_models.arrays import Floats, Integers, Mask
from ramp_models.kernels.jit import copy, fill, inlined, kernel
from ramp_models.problems.region import KEPT, OUTLIER, UNDECIDED
from ramp_models.search.cells import corners, widest
from ramp_models.search.dive import Tally, going

_SINGLE_ROUNDING = 2e-5  # covers the error of a few hundred single-precision updates of a unit row
_DOUBLE_ROUNDING = 1e-9


class Counting(NamedTuple):
    exact: Floats  # the rows (a_i, -1), of unit length
    columns: np.ndarray  # their transpose in single precision, padded with zeros
    weights: np.ndarray  # costs in multiples of `unit`, rounded down so that their sums are exact
    unit: float
    constant: float
    penalties: Floats
    influence: Floats
    density: float  # the cost that comes in for each unit by which the rows' values fall
    smallest: float  # cells that move the rows' values by less than this go to conflict search
    stack: Floats
    greatest: np.ndarray  # a row of values for each place on the stack
    places: Integers  # which row that is, so that moving a node copies none
    counts: Floats
    ready: Mask
    leaves: Floats
    leaf_count: Integers


@inlined
def _least_penalty(penalties: Floats, lower: Floats, upper: Floats) -> float:
    """Of `|w|^2 / 2` at s = 1."""
    total = 0.0
    for j in range(len(penalties)):
        total += penalties[j] * max(lower[j], -upper[j], 0.0) ** 2
    return total / 2


@inlined
def _bound(search: Counting, node: Floats, count: float) -> float:
    lower, upper = corners(node, len(search.influence))
    penalty = _least_penalty(search.penalties, lower, upper)
    return float(search.constant + count * search.unit + (penalty / upper[-1] ** 2 if penalty > 0 else 0.0))


@inlined
def _load(search: Counting, top: int) -> None:
    values, count = search.greatest[search.places[top]], 0.0
    lower, upper = corners(search.stack[top], len(search.influence))
    fill(values, _SINGLE_ROUNDING)
    for j in range(len(lower)):
        column, low, high = search.columns[j], np.float32(lower[j]), np.float32(upper[j])
        for i in range(len(values)):
            values[i] += max(column[i] * low, column[i] * high)
    for i in range(len(values)):
        count += search.weights[i] * (values[i] < 0)
    search.counts[top], search.ready[top] = count, True


@inlined
def _split_values(search: Counting, top: int, side: int, below: float, above: float) -> tuple[float, float]:
    """The two halves' values and counts. The side's lower part has length `below`, and its upper part `above`."""
    first, second = search.greatest[search.places[top]], search.greatest[search.places[top + 1]]
    column, weights, zero = search.columns[side], search.weights, np.float32(0)
    first_cut, second_cut, first_count, second_count = np.float32(above), np.float32(below), zero, zero
    for i in range(len(first)):
        entry, value, weight = column[i], first[i], weights[i]
        low, high = value - first_cut * max(entry, zero), value + second_cut * min(entry, zero)
        first[i], second[i] = low, high
        first_count += weight if low < zero else zero
        second_count += weight if high < zero else zero
    return float(first_count), float(second_count)


@inlined
def _choose(search: Counting, lower: Floats, upper: Floats, room: float) -> tuple[int, float]:
    """The side to split and where, or -1 for a small cell. Splitting s pays only if the penalty depends on it."""
    last = len(lower) - 1
    side, effect, total = widest(lower, upper, search.influence[:last])
    penalty, step = _least_penalty(search.penalties, lower, upper), effect / search.influence[last] / 2
    if penalty > 0 and upper[last] - lower[last] > step:
        affordable = math.sqrt(penalty / room) * (1 - 1e-12)
        if lower[last] + step / 2 < affordable < upper[last]:
            return last, affordable
        at = min(lower[last] + step, (lower[last] + upper[last]) / 2)
        if total > search.smallest and penalty / at**2 - penalty / upper[last] ** 2 > search.density * effect:
            return last, at
    return (side if total > search.smallest else -1), (lower[side] + upper[side]) / 2


@inlined
def _hand_over(search: Counting, node: Floats) -> None:
    """Write the cell as a node of conflict search, with the points that it decides."""
    leaf = search.leaves[search.leaf_count[0]]
    decisions = leaf[1:].view(np.int8)
    lower, upper = corners(node, len(search.influence))
    for i in range(len(search.exact)):
        least, greatest = 0.0, 0.0
        for j in range(len(lower)):
            first, second = search.exact[i, j] * lower[j], search.exact[i, j] * upper[j]
            least, greatest = least + min(first, second), greatest + max(first, second)
        decisions[i] = OUTLIER if greatest < -_DOUBLE_ROUNDING else (KEPT if least > _DOUBLE_ROUNDING else UNDECIDED)
    leaf[0] = node[0]
    search.leaf_count[0] += 1


@inlined
def _swap(search: Counting, top: int) -> None:
    stack, places, counts = search.stack, search.places, search.counts
    places[top], places[top + 1] = places[top + 1], places[top]
    counts[top], counts[top + 1] = counts[top + 1], counts[top]
    for k in range(stack.shape[1]):
        stack[top, k], stack[top + 1, k] = stack[top + 1, k], stack[top, k]


@kernel
def explore(search: Counting, tally: Tally) -> None:
    stack, counts, size = search.stack, search.counts, len(search.influence)
    fill(search.ready, False)
    search.leaf_count[0] = 0
    while going(tally, len(stack)) and search.leaf_count[0] < len(search.leaves):
        top = tally.top - 1
        node, twin = stack[top], stack[top + 1]
        tally.nodes += 1
        tally.work += 50 + len(search.weights) // 6
        if not search.ready[top]:
            _load(search, top)
            node[0] = max(node[0], _bound(search, node, counts[top]))
        if node[0] >= tally.cutoff:
            tally.top -= 1
            continue
        lower, upper = corners(node, size)
        side, at = _choose(search, lower, upper, tally.cutoff - search.constant - counts[top] * search.unit)
        if side < 0:
            _hand_over(search, node)
            tally.top -= 1
            tally.work += len(search.exact) * size
            continue
        counts[top], counts[top + 1] = _split_values(search, top, side, at - lower[side], upper[side] - at)
        copy(twin, node)
        upper[side] = twin[1 + side] = at
        node[0], twin[0] = _bound(search, node, counts[top]), _bound(search, twin, counts[top + 1])
        search.ready[top + 1] = True
        # The more promising half goes on top. A pruned half goes there too, to be dropped at once.
        if (node[0] >= tally.cutoff) or (node[0] < twin[0] < tally.cutoff):
            _swap(search, top)
        tally.top += int(node[0] < tally.cutoff) + int(twin[0] < tally.cutoff) - 1

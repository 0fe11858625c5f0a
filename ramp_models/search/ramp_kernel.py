"""Box search for the ramp loss. A cell's bound is a dual value of the losses' convex envelopes over it.

With `v = u / s` and any multipliers within the envelopes' slopes, s times the objective's excess over the cutoff
is at least a linear function of (u, s). A few primal-dual steps look for multipliers that make it positive on the
whole cell. Points whose loss is linear over a cell fold into its constant and gradient, and leave the subtree.

A node is its bound, its corners, a point to start from, and the depth of the block that holds its points.
"""

from typing import NamedTuple

from ramp_models.arrays import Floats, Integers
from ramp_models.kernels.jit import combine, copy, dot, fill, inlined, kernel, macro
from ramp_models.search.cells import corners, widest
from ramp_models.search.dive import Tally, going

SHRINKAGE = 0.7  # a block is made when this share of its parent's points, or less, is still undecided
_ROUNDING = 1e-12
# These only affect speed: any multipliers give a valid bound.
_STEPS, _DUAL_PACE, _PRIMAL_DAMPING = 10, 0.6, 4.0


class Ramps(NamedTuple):
    blocks: Floats  # memory for each block's columns, costs and multipliers, one block after another
    starts: Integers
    sizes: Integers
    folded: Floats  # for each block, the other points' loss: a gradient in v, then a constant
    penalties: Floats
    influence: Floats
    stack: Floats
    least: Floats  # each point's least multiplier
    most: Floats
    steps: Floats
    values: Floats
    reaches: Floats
    vectors: Floats
    plane: Floats


@macro
def block_at(search: Ramps, depth: int) -> Floats:
    """Its rows are the points' columns, then their costs, then their multipliers."""
    height, size, start = len(search.penalties) + 2, search.sizes[depth], search.starts[depth]
    return search.blocks[start : start + height * size].reshape((height, size))


@inlined
def _margin_ranges(search: Ramps, block: Floats, lower: Floats, upper: Floats) -> int:
    """Leave each point's least and greatest margin in `least` and `most`, and count the points across a kink."""
    size, last = block.shape[1], len(lower) - 1
    values, reaches, least, most = search.values[:size], search.reaches[:size], search.least, search.most
    fill(values, 0.0)
    fill(reaches, 0.0)
    for j in range(last):
        column, middle, radius = block[j], (lower[j] + upper[j]) / 2, (upper[j] - lower[j]) / 2
        for i in range(size):
            values[i] += column[i] * middle
            reaches[i] += abs(column[i]) * radius
    near, far, undecided = 1 / upper[last], 1 / lower[last], 0
    for i in range(size):
        low, high = values[i] - reaches[i], values[i] + reaches[i]
        least[i], most[i] = min(low * near, low * far), max(high * near, high * far)
        undecided += _across_a_kink(least[i], most[i])
    return undecided


@inlined
def _across_a_kink(least: float, most: float) -> bool:
    return ((least < 1) & (most > 1)) | ((least < -1) & (most > -1))


@inlined
def _fold(search: Ramps, depth: int, undecided: int) -> None:
    """Make the next block from this one's undecided points, padded with points that cost nothing."""
    block, width = block_at(search, depth), len(search.penalties)
    search.starts[depth + 1], search.sizes[depth + 1] = search.starts[depth] + block.size, (undecided + 7) // 8 * 8
    smaller, folded, count = block_at(search, depth + 1), search.folded[depth + 1], 0
    copy(folded, search.folded[depth])
    for i in range(block.shape[1]):
        cost = block[width, i]
        if _across_a_kink(search.least[i], search.most[i]):
            for j in range(width + 2):
                smaller[j, count] = block[j, i]
            search.least[count], search.most[count] = search.least[i], search.most[i]
            search.reaches[count] = search.reaches[i]
            count += 1
        elif search.most[i] <= -1:
            folded[width] += 2 * cost
        elif search.least[i] < 1:
            folded[width] += cost
            for j in range(width):
                folded[j] -= cost * block[j, i]
    for i in range(count, smaller.shape[1]):
        for j in range(width + 2):
            smaller[j, i] = 0.0
        search.least[i], search.most[i], search.reaches[i] = 0.0, 0.0, 0.0


@inlined
def _envelopes(search: Ramps, block: Floats, scale_radius: float) -> tuple[float, float]:
    """Turn the margin ranges into multiplier ranges: a loss is at least `constant + multiplier * (1 - margin)`.

    Gives the constants' sum, and how far the multipliers can move the objective.
    """
    costs, multipliers = block[len(block) - 2], block[len(block) - 1]
    least, most, constant, mobility = search.least, search.most, 0.0, 0.0
    for i in range(len(costs)):
        low, high, cost = least[i], most[i], costs[i]
        top = min(high, 1.0)
        slope = 1.0 if (low >= -1) & (high > -1) else max(top + 1, 0.0) / (top - low + 1e-300)
        constant += cost * (2.0 if high <= -1 else (1 - top) * (1 - slope))
        most[i] = cost * slope if low < 1 else 0.0
        least[i] = most[i] if high <= 1 else 0.0
        multipliers[i] = min(max(multipliers[i], least[i]), most[i])
        reach = search.reaches[i] + scale_radius + 1e-300
        search.steps[i] = _DUAL_PACE * (most[i] - least[i]) / reach
        mobility += (most[i] - least[i]) * reach
    return constant, mobility


@inlined
def _linear_bound(search: Ramps, block: Floats, folded: Floats, point: Floats, constant: float) -> float:
    """Leave the linear function's gradient in u in `vectors[0]`, and give its value at v = 0."""
    gradient, multipliers, last = search.vectors[0], block[len(block) - 1], len(point) - 1
    value = constant + folded[last]
    for i in range(len(multipliers)):
        value += multipliers[i]
    value *= 1 - _ROUNDING
    for j in range(last):
        v = point[j] / point[last]
        gradient[j] = search.penalties[j] * v + folded[j] - dot(block[j], multipliers)
        value -= search.penalties[j] * v * v / 2
    return float(value)


@inlined
def _shrink(gradient: Floats, value: float, lower: Floats, upper: Floats, cutoff: float) -> float:
    """Cut off the parts of the cell where the linear function reaches the cutoff, and give the cell's bound."""
    last, least = len(lower) - 1, 0.0
    for j in range(last):
        least += min(gradient[j] * lower[j], gradient[j] * upper[j])
    bound = value + min(least / lower[last], least / upper[last])
    gradient[last] = value - cutoff
    room = -(least + min(gradient[last] * lower[last], gradient[last] * upper[last])) * (1 + 1e-9)
    for j in range(last + 1 if room > 0 else 0):
        if gradient[j] * (upper[j] - lower[j]) > room:
            upper[j] = lower[j] + room / gradient[j]
        elif gradient[j] * (lower[j] - upper[j]) > room:
            lower[j] = upper[j] + room / gradient[j]
    return float(bound)


@inlined
def _primal_step(search: Ramps, point: Floats, lower: Floats, upper: Floats, mobility: float) -> None:
    """Move the point down the gradient, and leave the point twice as far on in `vectors[1]`."""
    gradient, ahead, last, length = search.vectors[0], search.vectors[1], len(point) - 1, 0.0
    scale = point[last]
    for j in range(last + 1):
        curvature = search.penalties[j] if j < last else length
        length += curvature * (point[j] / scale) ** 2
        stiffness = mobility / ((upper[j] - lower[j]) ** 2 + 1e-300) + 1.5 * curvature / scale + 1e-300
        moved = min(max(point[j] - gradient[j] / stiffness, lower[j]), upper[j])
        point[j], ahead[j] = moved, 2 * moved - point[j]


@inlined
def _smooth_part(search: Ramps, folded: Floats, point: Floats) -> float:
    last, value = len(point) - 1, folded[len(point) - 1]
    for j in range(last):
        v = point[j] / point[last]
        value += v * (folded[j] + search.penalties[j] * v / 2)
    return float(value)


@inlined
def _dual_step(search: Ramps, block: Floats, ahead: Floats) -> float:
    """Move the multipliers. Gives s times the envelopes' sloped part at `ahead`."""
    multipliers, last, total = block[len(block) - 1], len(ahead) - 1, 0.0
    values, least, most, steps, scale = (
        search.values[: len(multipliers)],
        search.least,
        search.most,
        search.steps,
        ahead[last],
    )
    combine(values, block, ahead[:last])
    for i in range(len(values)):
        violation = scale - values[i]
        multipliers[i] = min(max(multipliers[i] + steps[i] * violation, least[i]), most[i])
        total += max(least[i] * violation, most[i] * violation)
    return total


@inlined
def _notice_plane(search: Ramps, block: Floats, folded: Floats, point: Floats, tally: Tally) -> None:
    costs, last = block[len(block) - 2], len(point) - 1
    values, value, inverse = search.values[: len(costs)], _smooth_part(search, folded, point), 1 / point[last]
    combine(values, block, point[:last])
    for i in range(len(costs)):
        value += costs[i] * min(max(1 - values[i] * inverse, 0.0), 2.0)
    if value < tally.level * (1 - 1e-10) and value < (tally.level + tally.cutoff) / 2:
        tally.found = 1
        for j in range(last):
            search.plane[j] = point[j] * inverse


@inlined
def _examine(search: Ramps, node: Floats, tally: Tally) -> None:
    size, depth = len(search.influence), int(node[-1])
    (lower, upper), point, last = corners(node, size), node[1 + 2 * size : 1 + 3 * size], size - 1
    undecided = _margin_ranges(search, block_at(search, depth), lower, upper)
    if undecided + 7 < SHRINKAGE * search.sizes[depth]:
        _fold(search, depth, undecided)
        depth += 1
        node[-1] = depth
    block, folded = block_at(search, depth), search.folded[depth]
    constant, mobility = _envelopes(search, block, (upper[last] - lower[last]) / 2)
    for j in range(size):
        point[j] = min(max(point[j], lower[j]), upper[j])
    for _ in range(_STEPS):
        tally.work += 80 + size * (block.shape[1] + 16) // 6
        value = _linear_bound(search, block, folded, point, constant)
        bound = _shrink(search.vectors[0], value, lower, upper, tally.cutoff)
        if bound > node[0]:
            node[0] = bound
        if node[0] >= tally.cutoff:
            return
        _primal_step(search, point, lower, upper, mobility * _PRIMAL_DAMPING / size**2)
        ahead = search.vectors[1]
        relaxed = constant + _dual_step(search, block, ahead) / ahead[last] + _smooth_part(search, folded, ahead)
        if relaxed < tally.cutoff:  # no multipliers can prune this cell
            break
    _notice_plane(search, block, folded, point, tally)


@kernel
def explore(search: Ramps, tally: Tally) -> None:
    stack, size = search.stack, len(search.influence)
    while going(tally, len(stack)):
        node, twin = stack[tally.top - 1], stack[tally.top]
        tally.nodes += 1
        tally.work += 100 + size * search.sizes[int(node[-1])] // 2
        if node[0] < tally.cutoff:
            _examine(search, node, tally)
        lower, upper = corners(node, size)
        side, effect, _ = widest(lower, upper, search.influence)
        if node[0] >= tally.cutoff or not effect > 1e-14:
            tally.floor = min(tally.floor, node[0])
            tally.top -= 1
            continue
        copy(twin, node)
        middle = (lower[side] + upper[side]) / 2
        below_first = node[1 + 2 * size + side] < middle
        (twin if below_first else node)[1 + size + side] = (node if below_first else twin)[1 + side] = middle
        tally.top += 1

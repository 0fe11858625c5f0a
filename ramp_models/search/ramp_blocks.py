"""The points of a cell of the ramp's box search: their margins' ranges, and their losses' convex envelopes.

Points whose loss is linear over a cell fold into its constant and gradient, and leave the subtree. The others make up
a block, which the subtree shares.
"""

from typing import NamedTuple

from ramp_models.arrays import Floats, Integers
from ramp_models.kernels.jit import copy, fill, inlined, macro
from ramp_models.kernels.state import state

SHRINKAGE = 0.7  # a block is made when this share of its parent's points, or less, is still undecided
_DUAL_PACE = 0.6  # only affects speed: any multipliers give a valid bound


@state
class Blocks(NamedTuple):
    cap: float
    rounding: float  # the most that a sum over the points can be wrong by, as a share of its terms
    memory: Floats  # for each block's columns, costs and multipliers, one block after another
    starts: Integers
    sizes: Integers
    lost: Floats  # for each block, the constant loss outside it
    sloped: Floats  # the linear loss outside it: a gradient in v, then a constant
    sloped_blur: Floats  # the most that rounding has changed that gradient
    least_margins: Floats
    greatest_margins: Floats
    term_sizes: Floats  # the most of `|row| @ |u|`
    least_multipliers: Floats
    greatest_multipliers: Floats
    steps: Floats  # of the multipliers, for each unit of violation
    reaches: Floats  # half the range of `row @ u`


@macro
def block_at(blocks: Blocks, depth: int) -> Floats:
    """Its rows are the points' columns, then their costs, then their multipliers."""
    height, size, start = blocks.sloped.shape[1] + 1, blocks.sizes[depth], blocks.starts[depth]
    return blocks.memory[start : start + height * size].reshape((height, size))


@inlined
def _across_a_kink(least: float, greatest: float, kink: float) -> bool:
    return ((least < 1) & (greatest > 1)) | ((least < kink) & (greatest > kink))


@inlined
def margin_ranges(blocks: Blocks, block: Floats, lower: Floats, upper: Floats, blur: float) -> int:
    """Find each point's least and greatest margin, rounded outwards, and count the points across a kink."""
    size, last, slack = block.shape[1], len(lower) - 1, 2.5e-16 * (len(lower) + 4)
    least, greatest, terms = blocks.least_margins[:size], blocks.greatest_margins[:size], blocks.term_sizes[:size]
    fill(least, -blur)
    fill(greatest, blur)
    fill(terms, blur / blocks.rounding)
    for j in range(last):
        column, low, high = block[j], lower[j] - slack * abs(lower[j]), upper[j] + slack * abs(upper[j])
        for i in range(size):
            first, second = column[i] * low, column[i] * high
            smaller, larger = first if first < second else second, first if first > second else second
            least[i] += smaller
            greatest[i] += larger
            terms[i] += larger if larger > -smaller else -smaller
    near, far, kink, reaches, undecided = 1 / upper[last], 1 / lower[last], 1 - blocks.cap, blocks.reaches, 0
    for i in range(size):
        low, high = least[i], greatest[i]
        least[i], greatest[i], reaches[i] = min(low * near, low * far), max(high * near, high * far), (high - low) / 2
        undecided += _across_a_kink(least[i], greatest[i], kink)
    return undecided


@inlined
def fold(blocks: Blocks, depth: int, undecided: int, blur: Floats) -> None:
    """Make the next block from this one's undecided points, padded with points that cost nothing."""
    block, width, kink = block_at(blocks, depth), len(blur), 1 - blocks.cap
    blocks.starts[depth + 1], blocks.sizes[depth + 1] = blocks.starts[depth] + block.size, (undecided + 7) // 8 * 8
    smaller, sloped, sloped_blur = block_at(blocks, depth + 1), blocks.sloped[depth + 1], blocks.sloped_blur[depth + 1]
    least, greatest, terms, reaches = blocks.least_margins, blocks.greatest_margins, blocks.term_sizes, blocks.reaches
    copy(sloped, blocks.sloped[depth])
    copy(sloped_blur, blocks.sloped_blur[depth])
    lost, count = blocks.lost[depth], 0
    for i in range(block.shape[1]):
        cost = block[width, i]
        if _across_a_kink(least[i], greatest[i], kink):
            for j in range(width + 2):
                smaller[j, count] = block[j, i]
            least[count], greatest[count], terms[count], reaches[count] = least[i], greatest[i], terms[i], reaches[i]
            count += 1
        elif greatest[i] <= kink:
            lost += blocks.cap * cost
        elif least[i] < 1:
            sloped[width] += cost
            for j in range(width):
                sloped[j] -= cost * block[j, i]
                sloped_blur[j] += cost * (blocks.rounding * abs(block[j, i]) + blur[j])
    blocks.lost[depth + 1] = lost
    for i in range(count, smaller.shape[1]):
        for j in range(width + 2):
            smaller[j, i] = 0.0
        least[i], greatest[i], terms[i], reaches[i] = 0.0, 0.0, 0.0, 0.0


@inlined
def envelopes(blocks: Blocks, block: Floats, scale_radius: float, level: float) -> tuple[float, float, float]:
    """Find the multipliers' ranges, within which a loss is at least `constant + multiplier * (1 - margin)`.

    Gives the constants' sum, the sum of the points' own least losses, and how far the multipliers can move the
    objective. Those of a useful bound add up to about `level` at most, so a heavier point moves no faster for its cost.
    """
    costs, multipliers, cap, kink = block[len(block) - 2], block[len(block) - 1], blocks.cap, 1 - blocks.cap
    constant, least_loss, mobility = 0.0, 0.0, 0.0
    for i in range(len(costs)):
        low, high, cost = blocks.least_margins[i], blocks.greatest_margins[i], costs[i]
        top = min(high, 1.0)
        slope = 1.0 if (low >= kink) & (high > kink) else max(top - kink, 0.0) / (top - low + 1e-300)
        constant += cost * (cap if high <= kink else (1 - top) * (1 - slope))
        least_loss += cost * min(1 - top, cap)
        greatest = cost * slope if low < 1 else 0.0
        least = greatest if high <= 1 else 0.0
        blocks.least_multipliers[i], blocks.greatest_multipliers[i] = least, greatest
        span = min(greatest - least, level)
        multipliers[i] = min(max(multipliers[i], least), least + 2 * span, greatest)
        reach = blocks.reaches[i] + scale_radius + 1e-300
        blocks.steps[i] = _DUAL_PACE * span / reach
        mobility += span * reach
    return constant, least_loss, mobility

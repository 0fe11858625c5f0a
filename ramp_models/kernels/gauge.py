"""The gauge of Lp separation: `g(w)`, the least total violation over all offsets, with a cut that supports it.

Fill amounts `0 <= u_i <= a_i` in order of projection until they total the negatives' weight. Then
`cut = sum_negatives a_i x_i - sum u_i x_i` gives `g(w) = cut @ w`, and `g(v) >= cut @ v` for every v.
"""

from typing import NamedTuple

import numpy as np

from ramp_models.arrays import Floats
from ramp_models.kernels.jit import combine, dot, fill, inlined, kernel

_BLOCK = 1024  # points whose values stay in the first-level cache
_FEW = 24  # points that are selected from one by one


class Gauge(NamedTuple):
    blocks: Floats  # X transposed, in blocks of points, padded with weightless ones
    weights: Floats
    negative: Floats  # the weights of the negative class, and 0 elsewhere
    wanted: float
    total: float
    projections: Floats
    candidates: Floats  # the projections and the weights of the points still in the bracket
    amounts: Floats
    guess: Floats  # where the last filling ended, in deviations from the mean projection


def new_gauge(X: Floats, y: Floats, weights: Floats) -> Gauge:
    count = -(-len(y) // _BLOCK)
    size = -(-len(y) // (8 * count)) * 8
    padded = np.pad(weights, (0, count * size - len(y)))
    blocks = np.zeros((count, X.shape[1], size))
    for index, block in enumerate(blocks):
        part = X[index * size : (index + 1) * size]
        block[:, : len(part)] = part.T
    negative = padded * np.pad(y < 0, (0, count * size - len(y)))
    return with_own_memory(Gauge(blocks, padded, negative, float(negative.sum()), float(padded.sum()), *[padded] * 4))


def with_own_memory(gauge: Gauge) -> Gauge:
    """The same data, for use by another thread."""
    size = len(gauge.weights)
    amounts = np.empty(gauge.blocks.shape[2])
    return gauge._replace(
        projections=np.empty(size), candidates=np.empty((2, size + 1)), amounts=amounts, guess=np.zeros(1)
    )


@inlined
def _weight_through(projections: Floats, weights: Floats, level: float) -> float:
    total = 0.0
    for i in range(len(projections)):
        weight = weights[i]
        total += weight if projections[i] <= level else 0.0
    return total


@inlined
def _bracket(gauge: Gauge, start: float, spread: float) -> tuple[float, float, float]:
    """Levels `low < high` between which the filling ends, and the weight through `low`.

    A few Newton-like vector passes leave few points between them, where a selection would branch on every point.
    """
    low, high, before, through, level = -np.inf, np.inf, 0.0, gauge.total, start
    for attempt in range(8):
        weight = _weight_through(gauge.projections, gauge.weights, level)
        if weight >= gauge.wanted:
            high, through = level, weight
        else:
            low, before = level, weight
        if (through - before) / gauge.total < max(_FEW / len(gauge.weights), 0.002):
            break
        # Each step goes a little too far, so that the bracket closes from both sides.
        missing = (gauge.wanted - weight) * 1.1 + (1 if weight < gauge.wanted else -1) * 5e-4 * gauge.total
        slope = (high - low) / (through - before) if high - low < np.inf else 3 * 2**attempt * spread / gauge.total
        level += missing * slope
        level = level if low < level < high else (low + high) / 2
    return low, high, before


@inlined
def _last_filled(gauge: Gauge, low: float, high: float, before: float) -> tuple[float, float]:
    """The projection in (low, high] at which the filling ends, and the share of its points that is filled."""
    values, weights, count = gauge.candidates[0], gauge.candidates[1], 0
    for i in range(len(gauge.projections)):
        value = gauge.projections[i]
        if (value > low) & (value <= high):
            values[count], weights[count] = value, gauge.weights[i]
            count += 1
    pivot, share = high, 1.0
    while count:
        pivot, below, equal = values[count // 2], 0.0, 0.0
        for i in range(count):
            below, equal = below + weights[i] * (values[i] < pivot), equal + weights[i] * (values[i] == pivot)
        share = min(max((gauge.wanted - before - below) / (equal + 1e-300), 0.0), 1.0)
        lower = before + below >= gauge.wanted
        if not lower and before + below + equal >= gauge.wanted:
            break
        before, kept = before if lower else before + below + equal, 0
        for i in range(count):
            values[kept], weights[kept] = values[i], weights[i]
            kept += (values[i] < pivot) if lower else (values[i] > pivot)
        count = kept
    return pivot, share


@kernel
def support(gauge: Gauge, w: Floats, cut: Floats) -> float:
    """Write the cut at w, and give the best offset b."""
    amounts, size, mean, square = gauge.amounts, len(gauge.amounts), 0.0, 0.0
    for index in range(len(gauge.blocks)):
        part = gauge.projections[index * size : (index + 1) * size]
        combine(part, gauge.blocks[index], w)
        for i in range(size):
            mean, square = mean + part[i], square + part[i] * part[i]
    mean /= len(gauge.weights)
    spread = np.sqrt(max(square / len(gauge.weights) - mean * mean, 1e-300))
    low, high, before = _bracket(gauge, mean + gauge.guess[0] * spread, spread)
    last, share = _last_filled(gauge, low, high, before)
    gauge.guess[0] = max(min((last - mean) / spread, 5.0), -5.0)
    fill(cut, 0.0)
    for index in range(len(gauge.blocks)):
        span = slice(index * size, (index + 1) * size)
        part, weights, negative = gauge.projections[span], gauge.weights[span], gauge.negative[span]
        for i in range(size):
            amounts[i] = negative[i] - weights[i] * (1.0 if part[i] < last else (share if part[i] == last else 0.0))
        for j in range(len(w)):
            cut[j] += dot(amounts, gauge.blocks[index, j])
    return -last

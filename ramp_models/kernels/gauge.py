"""The gauge of Lp separation: `g(w)`, the least total violation over all offsets, with a cut that supports it.

Fill amounts `0 <= u_i <= a_i` in order of projection until they total the negatives' weight. Then
`cut = sum_negatives a_i x_i - sum u_i x_i` gives `g(w) = cut @ w`, and `g(v) >= cut @ v` for every v.
"""

from typing import NamedTuple

import numpy as np

from ramp_models.arrays import Floats
from ramp_models.kernels.jit import combine, dot, inlined, kernel

_SIGN = 0x7FFFFFFFFFFFFFFF


class Gauge(NamedTuple):
    columns: Floats  # X transposed
    weights: Floats
    negative: Floats  # the weights of the negative class, and 0 elsewhere
    projections: Floats
    amounts: Floats
    ends: Floats  # the two ends of the bracket, where their bits can be read as integers


def new_gauge(X: Floats, y: Floats, weights: Floats) -> Gauge:
    empty = np.zeros(len(y))
    return Gauge(np.ascontiguousarray(X.T), weights, weights * (y < 0), empty, empty.copy(), np.zeros(2))


@inlined
def _ordered(bits: int) -> int:
    """Turns a float's bits into an integer of the same order, and back. Integer extremes vectorise."""
    return bits ^ ((bits >> 63) & _SIGN)


@inlined
def _split(gauge: Gauge, level: float) -> float:
    """The weight at or below `level`. `ends` gets the nearest projection on each side of it."""
    projections, weights, bits = gauge.projections, gauge.weights, gauge.projections.view(np.int64)
    weight, below, above = 0.0, -_SIGN, _SIGN
    for i in range(len(projections)):
        low, key, amount = projections[i] <= level, _ordered(bits[i]), weights[i]
        weight += amount if low else 0.0
        below, above = max(below, key if low else -_SIGN), min(above, _SIGN if low else key)
    ends = gauge.ends.view(np.int64)
    ends[0], ends[1] = _ordered(below), _ordered(above)
    return weight


@inlined
def _last_filled(gauge: Gauge, wanted: float, total: float) -> tuple[float, float, float]:
    """The projection at which the filling ends, the weight before it, and the weight up to it.

    A secant search on the filled weight takes a few vector passes, where a selection would branch on every point.
    """
    _split(gauge, -np.inf)
    low = gauge.ends[1]
    _split(gauge, np.inf)
    high, before, through = gauge.ends[0], 0.0, total
    for attempt in range(400):
        if not low < high:
            break
        share = (wanted - before) / (through - before) if attempt % 3 < 2 else 0.5
        level = low + (high - low) * share
        weight = _split(gauge, level if level < high else low)
        if weight >= wanted:
            high, through = gauge.ends[0], weight
        else:
            low, before = gauge.ends[1], weight
    return high, before, through


@kernel
def support(gauge: Gauge, w: Floats, cut: Floats) -> float:
    """Write the cut at w, and give the best offset b."""
    projections, weights, negative, amounts = gauge.projections, gauge.weights, gauge.negative, gauge.amounts
    combine(projections, gauge.columns, w)
    wanted, total = 0.0, 0.0
    for i in range(len(weights)):
        wanted, total = wanted + negative[i], total + weights[i]
    last, before, through = _last_filled(gauge, wanted, total)
    share = (wanted - before) / (through - before)
    for i in range(len(weights)):
        filled = 1.0 if projections[i] < last else (share if projections[i] == last else 0.0)
        amounts[i] = negative[i] - filled * weights[i]
    for j in range(len(w)):
        cut[j] = dot(amounts, gauge.columns[j])
    return -last

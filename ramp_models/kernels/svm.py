"""An exact, incremental SVM for few features: a dual active-set method on an updated QR factorisation.

It minimises `|w|^2/2 + sum cap_i max(0, 1 - rows_i @ (w, b))`. A cap may be infinite, and 0 leaves its point out.
At every moment `0 <= alpha <= cap`, `sum alpha_i y_i = 0`, `w = sum alpha_i y_i x_i`, and the basis points have
margin 1. So the dual value is a lower bound wherever the method stops.
"""

import math
from typing import NamedTuple

import numpy as np

from ramp_models.arrays import Floats, Integers
from ramp_models.kernels.jit import add_scaled, combine, copy, dot, fill, inlined, internal, largest_positive

SOLVED, REACHED, STALLED = 0, 1, 2
_VIOLATION = 1e-9
_PIVOT = 1e-13


class Svm(NamedTuple):
    rows: Floats  # y_i (x_i, 1)
    columns: Floats  # the transpose, for vector passes
    state: Integers  # the memory under the next nine fields, so that one copy saves or restores them
    cap: Floats
    alpha: Floats
    urgency: Floats  # weighs a point's violation: positive at alpha = 0, negative at its cap, 0 in the basis or out
    plane: Floats
    orthogonal: Floats  # its first rows span the basis points, and the others their complement
    triangle: Floats  # triangle[k] holds basis point k in those coordinates
    basis: Integers
    size: Integers  # of the basis
    value: Floats  # the dual objective, as updated step by step
    priority: Floats  # the size of each point's urgency
    margins: Floats
    scores: Floats
    scratch: Floats
    steps: Integers  # counts the work done


def new_svm(rows: Floats) -> Svm:
    count, width = rows.shape
    sizes = [count, count, count, width, width * width, width * width, width, 1, 1]
    memory = np.zeros(sum(sizes))
    cap, alpha, urgency, plane, orthogonal, triangle, basis, size, value = np.split(memory, np.cumsum(sizes[:-1]))
    return Svm(
        np.ascontiguousarray(rows),
        np.ascontiguousarray(rows.T),
        memory.view(np.int64),
        cap,
        alpha,
        urgency,
        plane,
        orthogonal.reshape(width, width),
        triangle.reshape(width, width),
        basis.view(np.int64),
        size.view(np.int64),
        value,
        np.ones(count),
        np.zeros(count),
        np.zeros(count),
        np.zeros((3, width)),
        np.zeros(1, dtype=np.int64),
    )


@inlined
def clear(svm: Svm) -> None:
    """Leave every point out."""
    fill(svm.state, 0)
    for j in range(len(svm.plane)):
        svm.orthogonal[j, j] = 1.0


@inlined
def include(svm: Svm, point: int, cap: float) -> None:
    """Add a point that is out."""
    svm.cap[point], svm.urgency[point] = cap, svm.priority[point]


@inlined
def _project(svm: Svm, point: int, coordinates: Floats) -> None:
    row, orthogonal = svm.rows[point], svm.orthogonal
    for k in range(len(row)):
        total = 0.0
        for j in range(len(row)):
            total += orthogonal[k, j] * row[j]
        coordinates[k] = total


@inlined
def _rotate(orthogonal: Floats, k: int, upper: float, lower: float) -> tuple[float, float]:
    """Turn axes k and k + 1 so that the vector (upper, lower) lies on the first. Gives the cosine and the sine."""
    length = math.sqrt(upper * upper + lower * lower)
    if length == 0:
        return 1.0, 0.0
    cosine, sine = upper / length, lower / length
    for j in range(len(orthogonal)):
        first, second = orthogonal[k, j], orthogonal[k + 1, j]
        orthogonal[k, j], orthogonal[k + 1, j] = cosine * first + sine * second, cosine * second - sine * first
    return cosine, sine


@inlined
def _enter(svm: Svm, point: int, coordinates: Floats) -> None:
    size = svm.size[0]
    for k in range(len(coordinates) - 2, size - 1, -1):
        cosine, sine = _rotate(svm.orthogonal, k, coordinates[k], coordinates[k + 1])
        coordinates[k], coordinates[k + 1] = cosine * coordinates[k] + sine * coordinates[k + 1], 0.0
    copy(svm.triangle[size], coordinates)
    svm.basis[size], svm.size[0], svm.urgency[point] = point, size + 1, 0.0


@internal
def _leave(orthogonal: Floats, triangle: Floats, basis: Integers, size: int, position: int) -> None:
    for k in range(position, size - 1):
        basis[k] = basis[k + 1]
        copy(triangle[k], triangle[k + 1])
    for k in range(position, size - 1):
        cosine, sine = _rotate(orthogonal, k, triangle[k, k], triangle[k, k + 1])
        for later in range(k, size - 1):
            first, second = triangle[later, k], triangle[later, k + 1]
            triangle[later, k], triangle[later, k + 1] = cosine * first + sine * second, cosine * second - sine * first


@inlined
def _direction(svm: Svm, point: int) -> float:
    """How the basis multipliers and the plane change for each unit of the point's multiplier, left in `scratch`.

    Gives the rate at which the point's own margin grows: 0 if its row depends on the basis.
    """
    coordinates, multipliers, direction = svm.scratch[0], svm.scratch[1], svm.scratch[2]
    orthogonal, triangle, size, last = svm.orthogonal, svm.triangle, svm.size[0], len(svm.plane) - 1
    _project(svm, point, coordinates)
    imbalance, weight, rate, length = 0.0, 0.0, 0.0, dot(coordinates, coordinates)
    fill(direction, 0.0)
    for k in range(size, last + 1):
        imbalance += orthogonal[k, last] * coordinates[k]
        rate += coordinates[k] ** 2
        add_scaled(direction, coordinates[k], orthogonal[k])
    for k in range(size):
        weight += orthogonal[k, last] ** 2
    shift = imbalance / weight  # of b, which keeps `sum alpha_i y_i = 0`
    for k in range(size):
        multipliers[k] = -coordinates[k] - orthogonal[k, last] * shift
        add_scaled(direction, -orthogonal[k, last] * shift, orthogonal[k])
    for k in range(size - 1, -1, -1):
        multipliers[k] /= triangle[k, k]
        for earlier in range(k):
            multipliers[earlier] -= triangle[k, earlier] * multipliers[k]
    direction[last] = shift
    if rate <= _PIVOT**2 * length:
        fill(direction, 0.0)
        return 0.0
    return rate + weight * shift * shift


@inlined
def _blocking(svm: Svm, sign: float, step: float) -> tuple[float, int]:
    """The step at which a basis multiplier meets a bound, and its position, if that comes before `step`."""
    position = -1
    for k in range(svm.size[0]):
        rate, point = sign * svm.scratch[1, k], svm.basis[k]
        room = svm.cap[point] - svm.alpha[point] if rate > 0 else svm.alpha[point]
        if abs(rate) > _PIVOT and room < step * abs(rate):
            step, position = max(room, 0.0) / abs(rate), k
    return step, position


@inlined
def _rest(svm: Svm, point: int, at_cap: bool) -> None:
    svm.alpha[point] = svm.cap[point] if at_cap else 0.0
    svm.urgency[point] = -svm.priority[point] if at_cap else svm.priority[point]


@inlined
def _anchor(svm: Svm, point: int) -> None:
    """With an empty basis no multiplier can move alone, but b can: shift it until this point has margin 1."""
    last = len(svm.plane) - 1
    svm.plane[last] += (1 - dot(svm.rows[point], svm.plane)) * svm.rows[point, last]
    _project(svm, point, svm.scratch[0])
    _enter(svm, point, svm.scratch[0])


@inlined
def _counterweight(svm: Svm, point: int) -> int:
    """The point of the other class, with a positive multiplier, that has the largest margin."""
    labels, best, best_margin = svm.columns[len(svm.plane) - 1], -1, -np.inf
    for other in range(len(labels)):
        if labels[other] != labels[point] and svm.alpha[other] > 0:
            margin = dot(svm.rows[other], svm.plane)
            if margin > best_margin:
                best, best_margin = other, margin
    return best


@internal
def _move(svm: Svm, point: int, sign: float, removing: np.bool_, target: float) -> int:
    """Move one multiplier until its point has margin 1, or it meets a bound, or the value reaches `target`."""
    for _ in range(len(svm.plane) + (len(svm.alpha) if removing else 2)):
        if svm.size[0] == 0:
            anchor = _counterweight(svm, point) if removing else point
            if anchor >= 0:
                _anchor(svm, anchor)
            if anchor < 0 or not removing:
                return SOLVED
        svm.steps[0] += 1
        rate, violation = _direction(svm, point), sign * (1 - dot(svm.rows[point], svm.plane))
        room = svm.cap[point] - svm.alpha[point] if sign > 0 else svm.alpha[point]
        tight = max(violation, 0.0) / rate if rate > 0 and not removing else np.inf
        step, position = _blocking(svm, sign, min(room, tight))
        if step == np.inf:  # a ray: the points cannot be separated, so any target is within reach
            step = 2 * (target - svm.value[0]) / violation
        if not step < np.inf:
            return STALLED
        svm.alpha[point] += sign * step
        for k in range(svm.size[0]):
            svm.alpha[svm.basis[k]] += sign * step * svm.scratch[1, k]
        add_scaled(svm.plane, sign * step, svm.scratch[2])
        svm.value[0] += step * (violation - step * rate / 2)
        if svm.value[0] >= target:
            return REACHED
        if position >= 0:
            _rest(svm, svm.basis[position], sign * svm.scratch[1, position] > 0)
            _leave(svm.orthogonal, svm.triangle, svm.basis, svm.size[0], position)
            svm.size[0] -= 1
        elif tight < room:
            _enter(svm, point, svm.scratch[0])
            return SOLVED
        else:
            _rest(svm, point, sign > 0)
            return SOLVED
    return STALLED


@internal
def solve(svm: Svm, target: float, most_steps: int) -> int:
    """Optimise until SOLVED, which leaves `margins` up to date, or until the dual value has REACHED `target`."""
    margins, urgency, scores = svm.margins, svm.urgency, svm.scores
    for _ in range(most_steps):
        combine(margins, svm.columns, svm.plane)
        for i in range(len(scores)):
            scores[i] = urgency[i] * (1 - margins[i]) - abs(urgency[i]) * _VIOLATION
        point = largest_positive(scores)
        if point < 0:
            return SOLVED
        outcome = _move(svm, point, 1.0 if urgency[point] > 0 else -1.0, np.False_, target)
        if outcome != SOLVED:
            return outcome
    return STALLED


@internal
def exclude(svm: Svm, point: int) -> None:
    """Take a point out, starting from a solved state."""
    for position in range(svm.size[0]):
        if svm.basis[position] == point:
            _leave(svm.orthogonal, svm.triangle, svm.basis, svm.size[0], position)
            svm.size[0] -= 1
            break
    if svm.alpha[point] > 0:
        _move(svm, point, -1.0, np.True_, np.inf)
    svm.cap[point], svm.alpha[point], svm.urgency[point] = 0.0, 0.0, 0.0


@inlined
def _weighted_sum(svm: Svm, least: float) -> float:
    """Clip the multipliers into range, leave `alpha @ rows` in the first scratch row, and give their sum."""
    total = 0.0
    fill(svm.scratch[0], 0.0)
    for i in range(len(svm.alpha)):
        if svm.alpha[i] != 0:
            svm.alpha[i] = min(svm.alpha[i], svm.cap[i]) if svm.alpha[i] > least else 0.0
            total += svm.alpha[i]
            add_scaled(svm.scratch[0], svm.alpha[i], svm.rows[i])
    return total


@internal
def certified_value(svm: Svm, offset_reach: float) -> float:
    """A lower bound for planes with `|b| <= offset_reach`, recomputed from the multipliers alone."""
    total, last = _weighted_sum(svm, 0.0), len(svm.plane) - 1
    normal = svm.scratch[0, :last]
    return float(total * (1 - 1e-13) - dot(normal, normal) / 2 - abs(svm.scratch[0, last]) * offset_reach)


@internal
def hulls_meet(svm: Svm, resolution: float) -> bool:
    """Whether the multipliers show that their points' two convex hulls come within `resolution` of each other."""
    total = _weighted_sum(svm, 1e-15 * svm.value[0])
    return total > 0 and math.sqrt(dot(svm.scratch[0], svm.scratch[0])) <= resolution * total


@inlined
def conflict_target(resolution: float) -> float:
    """A dual value that only points whose hulls meet can reach."""
    return 8 / resolution**2

"""Added rows hold to rounding. This tells whether a plane owes some of its objective to that."""

from typing import TYPE_CHECKING

import numpy as np

from ramp_models.arrays import Floats
from ramp_models.hyperplane import Hyperplane
from ramp_models.problems.compensated import decision_values
from ramp_models.problems.feasible_set import shortest_step

if TYPE_CHECKING:
    from ramp_models.problems.margin import MarginProblem

_FELT = 1e-7  # the least change of a margin that matters
_FAINT = 1e-4  # of the terms beside it: the rows' tolerance can hide a part that matters of anything smaller
_RESOLVED = 1e8  # a step that is this much larger than a term could hide it in its own rounding
_MOST_ENTRIES = 200_000  # in the rows of the points that are checked, which are those with least to spare


def _decides_a_side(problem: "MarginProblem", plane: Hyperplane) -> bool:
    """Any positive margin is right to a count, so a row's last digits could be what makes one so."""
    if not (error := problem.feasible_set.error(plane.vector)):
        return False
    margins, terms = problem.margins(plane), abs(problem.X) @ np.abs(plane.w) + abs(plane.b)
    return bool(np.any((margins > 0) & (margins < 100 * error * terms)))


def _conditions(problem: "MarginProblem", plane: Hyperplane) -> tuple[Floats, Floats]:
    """`rows @ (w, b) >= sides` for the feasible planes that cost no more than this one."""
    margins, loss = problem.margins(plane), problem.loss
    floors = margins / 2 if loss.scale_free else np.minimum(margins, 1) - _FELT * loss.sloped
    kept = np.flatnonzero(~loss.outliers(margins))
    spare = ((margins - floors) / (abs(problem.X) @ np.ones(problem.d) + 1))[kept]
    kept = kept[np.argsort(spare)[: _MOST_ENTRIES // problem.d + 2]]
    allowed = problem.feasible_set
    return np.vstack([allowed.rows, problem.signed_rows(kept)]), np.append(allowed.sides, floors[kept])


def _hides_a_term(problem: "MarginProblem", plane: Hyperplane) -> bool:
    """Rounding can hide a weight that only a huge cell feels, or a row's side beside a huge plane.

    Then the shortfalls are worked out in twice the precision, and some step of their own size must mend them all.
    """
    allowed, vector = problem.feasible_set, plane.vector
    sizes, sided = np.abs(vector), allowed.floors != 0
    felt = sizes * np.append(np.full(problem.d, problem.largest_cell), 1) > _FELT
    floors = np.abs(allowed.floors[sided])
    least_side = np.min(floors / (np.abs(allowed.matrix[sided]) @ sizes + floors), initial=1)
    if least_side > _FAINT and not np.any(felt & (sizes < _FAINT * sizes.max())):
        return False
    rows, sides = _conditions(problem, plane)
    terms = np.abs(rows * vector)
    least = np.minimum(terms.min(axis=1, where=felt & (terms > 0), initial=np.inf), least_side * terms.sum(axis=1))
    # With this leeway, ties that decimal data only seems to break stay ties.
    needs = decision_values(np.column_stack([rows, sides]), np.append(-vector, 1), 0) - _FELT * least
    if np.any(needs > _RESOLVED * least):
        return True
    movable = np.append((plane.w != 0) | (allowed.max_features is None), True)
    return bool(needs.max() > 0) and shortest_step(rows[:, movable], needs) is None


def leans_on_rounding(problem: "MarginProblem", plane: Hyperplane) -> bool:
    return (problem.loss.scale_free and _decides_a_side(problem, plane)) or _hides_a_term(problem, plane)

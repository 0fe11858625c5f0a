"""Conflicts: infeasible subsystems, here sets of points that no hyperplane separates strictly."""

import numpy as np
from scipy import sparse

from ramp_backends.core.clock import check_time
from ramp_models.arrays import Floats, Integers, Mask
from ramp_models.kernels.basis import Svm
from ramp_models.kernels.certificates import Evidence, hulls_meet, new_evidence
from ramp_models.kernels.columns import can_factor, needed_columns
from ramp_models.kernels.jit import kernel
from ramp_models.kernels.svm import DOUBTED, REACHED, SOLVED, STALLED, clear, include, solve
from ramp_models.kernels.svm_setup import new_svm

_MOST_WORK_A_CALL = 100_000_000


def incidence(sets: list[Integers], count: int) -> sparse.csr_array:
    """A 0-1 matrix with a row for each set."""
    ends = np.cumsum([0, *map(len, sets)])
    members = np.concatenate([np.empty(0, dtype=np.int64), *sets])
    return sparse.csr_array((np.ones(ends[-1]), members, ends), shape=(len(sets), count))


@kernel
def _separate(svm: Svm, evidence: Evidence, chosen: Mask, afresh: bool, most_steps: int) -> int:
    if afresh:
        clear(svm)
        for i in range(len(chosen)):
            if chosen[i]:
                include(svm, i, np.inf)
    outcome = solve(svm, np.inf, most_steps)
    return outcome if outcome != REACHED or hulls_meet(svm, evidence) else DOUBTED


class ConflictFinder:
    """Separates chosen rows `y_i (x_i, 1)` by a plane with `constraints @ (w, b) >= 0`, or says which conflict.

    `origin` is what was subtracted from the user's cells. Points of a higher `priority` are tried first. Data that is
    too wide to factorise gives neither conflicts nor planes.
    """

    def __init__(self, rows: Floats, origin: Floats | None = None, constraints: Floats | None = None) -> None:
        count, self._width = rows.shape
        origin = np.zeros(self._width - 1) if origin is None else origin
        constraints = rows[:0] if constraints is None else constraints
        self._columns: Integers = np.arange(self._width)
        self._possible = count + len(constraints) >= self._width or can_factor(count + len(constraints), self._width)
        if count + len(constraints) < self._width:
            self._columns = needed_columns(np.vstack([rows, constraints]), origin) if self._possible else np.array([-1])
            rows = rows[:, self._columns]
            constraints = constraints[:, self._columns]
            origin = origin[self._columns[:-1]]
        self._svm = new_svm(rows, constraints, np.zeros(len(constraints)))
        self._evidence = new_evidence(self._svm, origin)
        self._random = np.random.default_rng(0)
        self.priority = self._svm.priority[:count]

    @property
    def work(self) -> int:
        """Done so far, in units of about a nanosecond."""
        return int(self._svm.steps[0]) * self._svm.step_work

    def _outcome(self, chosen: Mask) -> int:
        most_steps = 200 * len(self._columns)
        steps = min(_MOST_WORK_A_CALL // self._svm.step_work + 1, most_steps)
        outcome = STALLED
        for taken in range(0, most_steps if self._possible else 0, steps):
            if outcome != STALLED:
                break
            check_time(self._svm.step_work)
            outcome = _separate(self._svm, self._evidence, chosen, taken == 0, steps)
        return outcome

    def peel(self, chosen: Mask, most: int) -> tuple[list[Integers], Floats | None]:
        """Up to `most` disjoint conflicts, and a plane (w, b) that separates the rest if one was found."""
        chosen = chosen.copy()
        conflicts: list[Integers] = []
        outcome = self._outcome(chosen)
        while outcome == REACHED and len(conflicts) < most:
            conflicts.append(np.flatnonzero(self._svm.alpha[: len(chosen)]))
            chosen[conflicts[-1]] = False
            outcome = self._outcome(chosen)
        plane = np.zeros(self._width)
        plane[self._columns] = self._svm.plane
        return conflicts, plane if outcome == SOLVED else None

    def sample(self, chosen: Mask, most: int) -> sparse.csr_array:
        """About `most` different conflicts, from packings in random orders, as the rows of a 0-1 matrix."""
        found: dict[bytes, Integers] = {}
        for _ in range(most):
            self.priority[:] = self._random.lognormal(sigma=2, size=len(chosen))
            packing = self.peel(chosen, most - len(found))[0]
            found |= {conflict.tobytes(): conflict for conflict in packing}
            if not packing:
                break
        return incidence(list(found.values()), len(chosen))

"""Sets of points that no hyperplane separates strictly."""

import numpy as np
from scipy import sparse

from ramp_models.arrays import Floats, Integers, Mask
from ramp_models.kernels.jit import kernel
from ramp_models.kernels.svm import REACHED, SOLVED, Svm, clear, conflict_target, hulls_meet, include, new_svm, solve


@kernel
def _separate(svm: Svm, chosen: Mask, resolution: float) -> int:
    clear(svm)
    for i in range(len(chosen)):
        if chosen[i]:
            include(svm, i, np.inf)
    outcome = solve(svm, conflict_target(resolution), 200 * len(svm.plane))
    return outcome if outcome != REACHED or hulls_meet(svm, resolution) else -1


class Separator:
    """Separates chosen rows `y_i (x_i, 1)`, or says which of them conflict."""

    def __init__(self, rows: Floats, resolution: float) -> None:
        self._svm, self._resolution = new_svm(rows), resolution
        self._random = np.random.default_rng(0)

    def peel(self, chosen: Mask, most: int) -> tuple[list[Integers], Floats | None]:
        """Up to `most` disjoint conflicts, and a plane (w, b) that separates the rest if one was found."""
        chosen = chosen.copy()
        conflicts: list[Integers] = []
        while (outcome := _separate(self._svm, chosen, self._resolution)) == REACHED and len(conflicts) < most:
            conflicts.append(np.flatnonzero(self._svm.alpha))
            chosen[conflicts[-1]] = False
        return conflicts, self._svm.plane.copy() if outcome == SOLVED else None

    def sample(self, chosen: Mask, most: int) -> sparse.csr_array:
        """About `most` different conflicts, from packings in random orders, as the rows of a 0-1 matrix."""
        found: dict[bytes, Integers] = {}
        for _ in range(most):
            self._svm.priority[:] = self._random.lognormal(sigma=2, size=len(chosen))
            packing = self.peel(chosen, most - len(found))[0]
            found |= {conflict.tobytes(): conflict for conflict in packing}
            if not packing:
                break
        ends, members = np.cumsum([0, *map(len, found.values())]), np.concatenate([np.empty(0, int), *found.values()])
        return sparse.csr_array((np.ones(len(members)), members, ends), shape=(len(found), len(chosen)))

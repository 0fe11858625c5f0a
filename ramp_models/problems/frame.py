"""An equivalent problem with well-behaved numbers, and the way there and back."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ramp_models.arrays import Floats
from ramp_models.hyperplane import Hyperplane
from ramp_models.problems.base import EPSILON, Separation, dense
from ramp_models.problems.linear_separation import LinearSeparation
from ramp_models.problems.penalised import Penalised

_SAMPLE = 1000
_SMALL = 500_000  # entries up to which sparse data is faster held dense


def _power_of_two(spread: Floats) -> Floats:
    """Scaling by it is exact. Data of an ordinary size is left as it is."""
    ordinary = (spread == 0) | ((spread > 1 / 16) & (spread < 16))
    return np.asarray(2.0 ** np.round(np.log2(np.where(ordinary, 1, spread))))


@dataclass(frozen=True)
class Frame:
    """`problem` has the points `(x - centre) / scale`, and `factor` times the original's objective."""

    problem: Separation
    centre: Floats
    scale: Floats
    factor: float

    @classmethod
    def of(cls, original: Separation) -> "Frame":
        X, d = original.X, original.d
        if sparse.issparse(X) and original.n * d > max(_SMALL, 4 * X.nnz):
            return cls(original, np.zeros(d), np.ones(d), 1.0)
        X = dense(X)
        sample = X[:: max(original.n // _SAMPLE, 1)]
        # A value from the data itself subtracts without rounding, so grids stay grids.
        centre = np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2]
        centred = X - centre
        spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / original.n)
        fields: dict[str, float] = {}
        if isinstance(original, LinearSeparation):
            scale, factor = _power_of_two(spread), 1.0
        else:
            scale = np.full(d, _power_of_two(np.sqrt(np.mean(spread**2))))
            factor = 1 / scale[0]
        if isinstance(original, Penalised):
            factor = scale[0] ** 2
            fields["C"] = original.C * factor
        if np.any(scale != 1):
            centred /= scale
        fields["resolution"] = max(original.resolution, 4 * EPSILON * np.linalg.norm(centre * (spread > 0) / scale))
        return cls(original.replace(X=centred, **fields), centre, scale, float(factor))

    def inward(self, plane: Hyperplane) -> Hyperplane:
        return Hyperplane(plane.w * self.scale, plane.b + float(plane.w @ self.centre))

    def outward(self, plane: Hyperplane) -> Hyperplane:
        w = plane.w / self.scale
        return Hyperplane(w, plane.b - float(w @ self.centre))

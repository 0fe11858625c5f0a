"""Shift and stretch each feature, and carry planes between the two sets of units."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ramp_models.arrays import Floats
from ramp_models.hyperplane import Hyperplane


@dataclass(frozen=True, eq=False)
class Scaling:
    """The map from x to `(x - shift) / spread`."""

    method: str
    shift: Floats
    spread: Floats

    def apply(self, X: ArrayLike) -> Floats:
        return (np.asarray(X, dtype=np.float64) - self.shift) / self.spread

    def to_original(self, plane: Hyperplane) -> Hyperplane:
        """The plane that gives unscaled points the margins that `plane` gives scaled ones."""
        w = plane.w / self.spread
        return Hyperplane(w, plane.b - float(w @ self.shift))


def scale(X: ArrayLike, method: str = "standard") -> tuple[Floats, Scaling]:
    """The points `X` scaled, and the scaling that made them.

    The `method` "standard" gives each feature mean 0 and variance 1, "unit" maps it to 0..1, and "none" leaves it.
    The first two make a constant feature 0.
    """
    points = np.asarray(X, dtype=np.float64)
    if points.ndim != 2 or not points.size or not np.isfinite(points).all():
        raise ValueError("scaling needs a dense matrix of finite numbers, with a row for each point")
    if method == "none":
        return points, Scaling(method, np.zeros(points.shape[1]), np.ones(points.shape[1]))
    if method not in ("standard", "unit"):
        raise ValueError(f"the scaling must be 'none', 'standard' or 'unit', not {method!r}")
    low, width = points.min(axis=0), np.ptp(points, axis=0)
    scaling = Scaling(method, low, np.where(width > 0, width, 1))
    if method == "standard":  # from the unit scale, where squares neither overflow nor vanish
        unit = scaling.apply(points)
        scaling = Scaling(method, low + width * unit.mean(axis=0), np.where(width > 0, width * unit.std(axis=0), 1))
    return scaling.apply(points), scaling

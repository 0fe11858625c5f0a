"""The part of a problem that tightening leaves for an engine."""

from dataclasses import dataclass

import numpy as np

from ramp_models.algebra import Affine, BigM, Model
from ramp_models.arrays import Floats, Mask, Matrix

UNDECIDED, KEPT, OUTLIER = 0, 1, 2


@dataclass(frozen=True)
class Region:
    """A box on (w, b), a decision for each point, and any cuts on the gauge that are already known."""

    lower: Floats
    upper: Floats
    decisions: np.ndarray
    cuts: Floats | None = None

    @classmethod
    def everything(cls, n: int, d: int) -> "Region":
        return cls(np.full(d + 1, -np.inf), np.full(d + 1, np.inf), np.full(n, UNDECIDED))

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.upper - self.lower).all())

    @property
    def big_m(self) -> BigM:
        """A box gives each row a small M of its own, which relaxes better than an indicator."""
        return "derived" if self.bounded else None

    def variables(self, model: Model) -> tuple[Affine, Affine]:
        w = model.continuous("w", len(self.lower) - 1, self.lower[:-1], self.upper[:-1])
        return w, model.continuous("b", 1, self.lower[-1], self.upper[-1])

    def margin_range(self, X: Matrix, y: Floats) -> tuple[Floats, Floats]:
        """Each point's least and greatest margin over the box."""
        if not self.bounded:
            return np.full(len(y), -np.inf), np.full(len(y), np.inf)
        middle, radius = (self.upper + self.lower) / 2, (self.upper - self.lower) / 2
        centre, reach = y * (X @ middle[:-1] + middle[-1]), abs(X) @ radius[:-1] + radius[-1]
        return centre - reach, centre + reach

    def split(self, least: Floats, greatest: Floats, kink: float) -> tuple[Mask, Mask]:
        """The points that are outliers throughout, where that means a margin below `kink`, and those still open."""
        lost = (greatest < kink) | (self.decisions == OUTLIER)
        return lost, ~lost & (least < kink) & (self.decisions != KEPT)

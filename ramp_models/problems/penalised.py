"""What the ramp loss and the hard margin share: `|w|^2/2` plus C times a loss."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ramp_models.algebra import Affine, Model
from ramp_models.arrays import Floats, Mask, Matrix
from ramp_models.hyperplane import Hyperplane
from ramp_models.problems.base import Separation
from ramp_models.problems.checks import checked_penalty
from ramp_models.problems.protocol import Formulation
from ramp_models.problems.region import Region

_FEW_BINARIES, _MOST_ENTRIES, _CONFLICT_CUTS = 30, 50_000, 300


class Penalised(Separation):
    kink: float  # an outlier's margin is below this

    def __init__(self, X: Any, y: ArrayLike, C: float = 1.0, *, weights: ArrayLike | None = None) -> None:
        self.C = checked_penalty(C)
        super().__init__(X, y, weights=weights)

    @abstractmethod
    def losses(self, margins: Floats) -> Floats:
        """Each point's loss, before C and its weight."""

    def objective(self, hyperplane: Hyperplane) -> float:
        return float(hyperplane.w @ hyperplane.w / 2 + self.C * (self.weights @ self.losses(self.margins(hyperplane))))

    def outliers(self, hyperplane: Hyperplane) -> Any:
        return self.margins(hyperplane) < self.kink

    def margin_rows(self, points: Mask, w: Affine, b: Affine) -> Affine:
        X, y = (self.X, self.y) if points.all() else (self.X[points], self.y[points])
        margins: Affine = y * (X @ w + b)
        return margins

    def conflicts(self, open_: Mask) -> Matrix:
        """Sets of open points whose two hulls meet, a row each. They help only where many binaries are left."""
        count = int(open_.sum())
        if count < _FEW_BINARIES or self.d * count > _MOST_ENTRIES:
            return np.empty((0, count))
        from ramp_models.kernels.conflicts import Separator

        return Separator(self.signed_rows()[open_], self.resolution).sample(np.ones(count, bool), _CONFLICT_CUTS)

    def textbook(self) -> Formulation:
        return self.tight(Region.everything(self.n, self.d))

    def new_model(self, region: Region) -> Model:
        """Without a box, any big-M has to come from the trivial plane."""
        model = Model()
        model.anchor = None if region.bounded else self.fill_in(self.trivial_plane())
        return model

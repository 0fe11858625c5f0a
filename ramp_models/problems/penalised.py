"""What the ramp loss and the hard margin share: `|w|^2/2` plus C times a loss."""

from abc import abstractmethod
from typing import Any

from numpy.typing import ArrayLike

from ramp_models.arrays import Floats
from ramp_models.hyperplane import Hyperplane
from ramp_models.problems.base import Separation
from ramp_models.problems.checks import checked_penalty
from ramp_models.problems.protocol import Formulation
from ramp_models.problems.region import Region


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

    def textbook(self) -> Formulation:
        formulation = self.tight(Region.everything(self.n, self.d))
        formulation.model.anchor = self.fill_in(self.trivial_plane())
        return formulation

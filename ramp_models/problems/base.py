"""What the four problems share: labelled, weighted points."""

import copy
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ramp_models.algebra import BigM, Model, Values
from ramp_models.arrays import Floats, Matrix
from ramp_models.hyperplane import Hyperplane
from ramp_models.problems.checks import checked_features, checked_labels, checked_weights
from ramp_models.problems.protocol import Formulation
from ramp_models.problems.region import Region

EPSILON = float(np.finfo(np.float64).eps)


def dense(X: Matrix) -> Floats:
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


class Separation(ABC):
    """Two classes of points, to be separated by a hyperplane."""

    resolution = 1e-12  # distances below this, in units of the data's spread, are rounding

    def __init__(self, X: Any, y: ArrayLike, *, weights: ArrayLike | None = None) -> None:
        self.X: Matrix = checked_features(X)
        self.y, self.classes = checked_labels(y, self.X.shape[0])
        self.weights = checked_weights(weights, self.X.shape[0])

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def d(self) -> int:
        return int(self.X.shape[1])

    def replace(self, **fields: Any) -> Self:
        """A copy with other data or parameters, which are trusted to be clean."""
        twin = copy.copy(self)
        vars(twin).update(fields)
        return twin

    def signed_rows(self) -> Floats:
        """The rows `y_i (x_i, 1)`, whose product with (w, b) is the margins."""
        return np.asarray(np.column_stack([dense(self.X), np.ones(self.n)]) * self.y[:, None])

    def check_length(self, hyperplane: Hyperplane) -> None:
        if len(hyperplane.w) != self.d:
            raise ValueError(f"the hyperplane's w has length {len(hyperplane.w)}, but the data has {self.d} features")

    def margins(self, hyperplane: Hyperplane) -> Floats:
        """`y_i (w @ x_i + b)`."""
        self.check_length(hyperplane)
        return self.y * hyperplane.decision_function(self.X)

    def is_feasible(self, hyperplane: Hyperplane) -> bool:
        self.check_length(hyperplane)
        return True

    def trivial_plane(self) -> Hyperplane:
        """A feasible plane that takes no search: w = 0, which gives up the lighter class."""
        return Hyperplane(np.zeros(self.d), 1.0 if self.weights @ self.y >= 0 else -1.0)

    def polished(self, hyperplane: Hyperplane) -> Hyperplane:
        """The plane, mended where a solver's tolerances would spoil its true objective."""
        return hyperplane

    def rounded_bound(self, bound: float) -> float:
        """The least value at or above `bound` that the objective can take."""
        return bound

    def is_zero(self, hyperplane: Hyperplane, objective: float) -> bool:
        """Whether the plane's objective is 0, but for the rounding in computing it."""
        return objective == 0

    def formulate(self, big_m: BigM = None) -> Model:
        """The textbook model, which is safe to extend."""
        model = self.textbook().model
        return model if big_m is None else model.with_big_m(big_m)

    @abstractmethod
    def objective(self, hyperplane: Hyperplane) -> float:
        """The true cost of any plane, from the data alone."""

    @abstractmethod
    def outliers(self, hyperplane: Hyperplane) -> np.ndarray:
        """A mask of the points that the plane gives up."""

    @abstractmethod
    def fill_in(self, hyperplane: Hyperplane) -> Values:
        """The best values of all the textbook model's blocks for this plane."""

    @abstractmethod
    def textbook(self) -> Formulation:
        """The model as published."""

    @abstractmethod
    def tight(self, region: Region) -> Formulation:
        """A model of the planes within `region` only."""

    def __repr__(self) -> str:
        parameters = "".join(f", {name}={getattr(self, name):g}" for name in ("C", "p") if hasattr(self, name))
        return f"{type(self).__name__}({self.n} points, {self.d} features{parameters})"

"""The classifier that every method returns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ramp_models.arrays import Floats, Integers, Matrix


@dataclass(frozen=True, init=False, eq=False)
class Hyperplane:
    """The classifier `sign(w @ x + b)`, with a weight in `w` for each feature, and the offset `b`."""

    w: Floats
    b: float

    def __init__(self, w: ArrayLike, b: float) -> None:
        normal = np.array(w, dtype=np.float64, ndmin=1)
        if normal.ndim != 1 or np.size(b) != 1:
            raise ValueError(
                f"w must be a vector and b a number, but their shapes are {normal.shape} and {np.shape(b)}"
            )
        offset = float(np.asarray(b).item())
        if not (np.isfinite(normal).all() and np.isfinite(offset)):
            raise ValueError("a hyperplane's w and b must be finite, but they hold NaN or an infinite value")
        object.__setattr__(self, "w", normal)
        object.__setattr__(self, "b", offset)

    @classmethod
    def of(cls, vector: Floats) -> "Hyperplane":
        """From (w, b) as one vector."""
        return cls(vector[:-1], vector[-1])

    @property
    def vector(self) -> Floats:
        """(w, b) as one vector."""
        return np.append(self.w, self.b)

    def decision_function(self, X: Matrix) -> Floats:
        """`w @ x + b` for each row of X."""
        return np.asarray(X @ self.w + self.b, dtype=np.float64)

    def predict(self, X: Matrix) -> Integers:
        """1 for the rows on the positive side, and -1 for the rest."""
        return np.where(self.decision_function(X) > 0, 1, -1)

    def scaled(self, factor: float) -> "Hyperplane":
        """The same plane, with every margin multiplied by `factor`."""
        return Hyperplane(self.w * factor, self.b * factor)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hyperplane) and self.b == other.b and np.array_equal(self.w, other.w)

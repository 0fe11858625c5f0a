"""What a method can be given besides a problem, and the miniatures on which methods are warmed up."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from ramp_models.arrays import Floats, Matrix
from ramp_models.data import type_b
from ramp_models.problems.base import Separation

Points: TypeAlias = tuple[Matrix, Floats]
PAPER_GRID = tuple(2.0**k for k in range(-12, 13))


@dataclass(frozen=True)
class Split:
    """Three sets. The answer is scored by its accuracy on the last."""

    training: Points
    testing: Points
    validation: Points
    Cs: tuple[float, ...] = PAPER_GRID


@dataclass(frozen=True)
class Grid:
    """The ramp loss for several values of C. The answer is a plane for each."""

    X: Matrix
    y: Floats
    Cs: tuple[float, ...] = PAPER_GRID


def miniature(subject: object) -> Any:
    """A tiny subject of the same kind, or None for a user's own kind."""
    X, y = type_b(14, 2, seed=1)
    if sparse.issparse(getattr(subject, "X", None)):
        X = sparse.csr_array(X)
    if isinstance(subject, Split):
        return Split((X, y), (X, y), (X, y), (0.1, 1.0))
    if isinstance(subject, Grid):
        return Grid(X, y, (0.1, 1.0))
    return subject.replace(X=X, y=y, weights=np.ones(len(y))) if isinstance(subject, Separation) else None

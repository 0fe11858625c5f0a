"""Which columns add nothing to those before them."""

import numpy as np

from ramp_models.arrays import Floats, Mask
from ramp_models.problems.base import EPSILON

_TOLERANCE = 1e-7  # as in R's lm


def dependent_columns(X: Floats) -> Mask:
    """The columns that, once centred, are constant or combinations of earlier ones."""
    centred = X - X[0]
    centred -= centred.mean(axis=0)
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    noise = 4 * EPSILON * (np.abs(X[0]) * np.sqrt(len(X)) + spread)
    dependent = spread <= noise
    # The Gram matrix settles the usual case, where no column comes close, far faster than a QR factorisation.
    if not dependent.any() and np.linalg.eigvalsh(centred.T @ centred / np.outer(spread, spread))[0] > 1e-8:
        return np.asarray(dependent)
    basis = np.empty((min(X.shape), 0))
    for j, column in enumerate(np.transpose(np.linalg.qr(centred, mode="r"))):
        for _ in range(2):
            column = column - basis @ (basis.T @ column)
        dependent[j] |= (length := np.linalg.norm(column)) <= max(_TOLERANCE * spread[j], noise[j])
        if not dependent[j]:
            basis = np.column_stack([basis, column / length])
    return np.asarray(dependent)

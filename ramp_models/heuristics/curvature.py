"""Newton directions for the smoothed ramp, whose Hessian involves only the points near a kink."""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ramp_models.arrays import Floats, Integers, Matrix
from ramp_models.kernels.smoothing import add_sparse_gram

MOST_FACTORISED = 400  # features
_CHUNK = 50_000  # rows gathered at a time


class Factorised:
    """Keeps the Gram matrices of the two bands, updated by the points that change band."""

    def __init__(self, X: Matrix, weights: Floats) -> None:
        self._X, self._weights = X, weights
        size = X.shape[1] + 1
        self._bands = np.zeros(len(weights), dtype=np.int8)
        self._grams = {1: np.zeros((size, size)), -1: np.zeros((size, size))}
        self._ridge = np.append(np.ones(size - 1), 0)

    def _add(self, gram: Floats, rows: Integers, weights: Floats) -> None:
        X = self._X
        if sparse.issparse(X):
            add_sparse_gram(gram, X.indptr, X.indices, X.data, rows, weights)
            return
        for start in range(0, len(rows), _CHUNK):
            block, factors = X.take(rows[start : start + _CHUNK], axis=0), weights[start : start + _CHUNK]
            gram[:-1, :-1] += (block.T * factors) @ block
            gram[:-1, -1] += factors @ block
            gram[-1, -1] += factors.sum()

    def _update(self, bands: np.ndarray) -> None:
        for sign, gram in self._grams.items():
            inside = bands == sign
            rows = (inside != (self._bands == sign)).nonzero()[0]
            if len(rows) >= np.count_nonzero(inside):
                gram[:], rows = 0, inside.nonzero()[0]
            if len(rows):
                self._add(gram, rows, self._weights[rows] * (2 * inside[rows] - 1))
        self._bands[:] = bands

    def direction(self, gradient: Floats, bands: np.ndarray, stiffness: float) -> Floats:
        """With as much of the concave band's curvature as leaves the Hessian positive definite."""
        self._update(bands)
        convex = stiffness * self._grams[1]
        diagonal = convex.diagonal() * (1 + 1e-10) + self._ridge
        diagonal[-1] += 1e-2 * stiffness * self._weights[0]
        np.fill_diagonal(convex, diagonal)
        for share in (0.98, 0.8, 0.4, 0.0):
            hessian = convex - share * stiffness * self._grams[-1]
            _, step, failed = lapack.dposv(hessian.T, -gradient, lower=True, overwrite_a=True)
            if not failed:
                return np.asarray(step)
        return np.asarray(-gradient / np.abs(diagonal))


class Iterative:
    """Preconditioned conjugate gradients on the convex band, for many features. Nothing is made dense."""

    def __init__(self, X: Matrix, weights: Floats) -> None:
        self._X, self._weights = X, weights

    def direction(self, gradient: Floats, bands: np.ndarray, stiffness: float) -> Floats:
        from scipy.sparse.linalg import LinearOperator, cg

        band, weights = self._X[bands > 0], stiffness * self._weights[bands > 0]
        ridge = np.append(np.ones(band.shape[1]), 1e-2 * stiffness * self._weights[0])

        def times_hessian(vector: Floats) -> Floats:
            pulls = weights * (band @ vector[:-1] + vector[-1])
            return np.asarray(ridge * vector + np.append(pulls @ band, pulls.sum()))

        diagonal = ridge + np.append(weights @ (band * band), weights.sum())
        # A pure diagonal preconditioner would spread the eigenvalue 1 that all unspanned directions share.
        scaling = sparse.diags_array(1 / (0.99 * np.median(diagonal) + 0.01 * diagonal))
        hessian = LinearOperator((len(ridge), len(ridge)), times_hessian, dtype=np.float64)
        return np.asarray(cg(hessian, -gradient, rtol=0.02, maxiter=60, M=scaling)[0])

"""Newton directions for the smoothed ramp, whose Hessian involves only the points near a kink."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ramp_models.arrays import Floats, Integers, Matrix
from ramp_models.kernels.smoothing import add_sparse_gram

MOST_FACTORISED = 400  # features
_CHUNK = 50_000  # rows gathered at a time


@dataclass(frozen=True)
class Face:
    """Only the `free` entries of a step are sought, and the rest are `held`. `walls' walls` adds to the Hessian."""

    free: Integers
    held: Floats
    walls: Floats


class Factorised:
    """Keeps the Gram matrices of the two bands, updated by the points that change band."""

    def __init__(self, X: Matrix, weights: Floats) -> None:
        self._X, self._weights = X, weights
        size = X.shape[1] + 1
        self._bands, self._stiffness = np.zeros(len(weights), dtype=np.int8), 0.0
        self._grams = {1: np.zeros((size, size)), -1: np.zeros((size, size))}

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

    def update(self, bands: np.ndarray, stiffness: float) -> None:
        for sign, gram in self._grams.items():
            inside = bands == sign
            rows = (inside != (self._bands == sign)).nonzero()[0]
            if len(rows) >= np.count_nonzero(inside):
                gram[:], rows = 0, inside.nonzero()[0]
            if len(rows):
                self._add(gram, rows, self._weights[rows] * (2 * inside[rows] - 1))
        self._bands[:], self._stiffness = bands, stiffness

    def _hessians(self, ridge: Floats) -> Iterator[Floats]:
        """Upper triangles, with less and less of the concave band's curvature."""
        convex = self._stiffness * self._grams[1]
        np.fill_diagonal(convex, convex.diagonal() * (1 + 1e-10) + ridge)
        for share in (0.98, 0.8, 0.4, 0.0):
            yield convex - share * self._stiffness * self._grams[-1]

    def direction(self, gradient: Floats, ridge: Floats, face: Face | None = None) -> Floats:
        """With as much of the concave band's curvature as leaves the Hessian positive definite."""
        for hessian in self._hessians(ridge):
            pull = gradient
            if face is not None:
                hessian += face.walls.T @ face.walls
                if face.held.any():
                    upper = np.triu(hessian)
                    pull = gradient + upper @ face.held + face.held @ upper
                hessian, pull = hessian.take(face.free, axis=0).take(face.free, axis=1), pull[face.free]
            diagonal = hessian.diagonal().copy()
            _, step, failed = lapack.dposv(hessian.T, -pull, lower=True, overwrite_a=True)
            if not failed:
                return np.asarray(step)
        return np.asarray(-pull / np.abs(diagonal))


class Iterative:
    """Preconditioned conjugate gradients on the convex band, for many features. Nothing is made dense."""

    def __init__(self, X: Matrix, weights: Floats) -> None:
        self._X, self._weights = X, weights
        self._band, self._band_weights = X[:0], weights[:0]

    def update(self, bands: np.ndarray, stiffness: float) -> None:
        self._band, self._band_weights = self._X[bands > 0], stiffness * self._weights[bands > 0]

    def direction(self, gradient: Floats, ridge: Floats, face: Face | None = None) -> Floats:
        from scipy.sparse.linalg import LinearOperator, cg

        band, weights, walls, offset = self._band, self._band_weights, np.empty((0, len(ridge))), 1.0

        def times_hessian(vector: Floats) -> Floats:
            pulls = weights * (band @ vector[:-1] + offset * vector[-1])
            product = ridge * vector + np.append(pulls @ band, offset * pulls.sum())
            return np.asarray(product + (walls @ vector) @ walls if len(walls) else product)

        count = len(gradient)
        if face is not None:  # b keeps its place as the last entry, with no effect if it is held
            walls, count, last = face.walls, len(face.free), len(ridge) - 1
            gradient = gradient + times_hessian(face.held) if face.held.any() else gradient
            kept, offset = np.union1d(face.free, [last]), float(face.free[-1] == last)
            band, ridge, walls, gradient = band[:, kept[:-1]], ridge[kept], walls[:, kept], gradient[kept]
            walls[:, -1] *= offset
            gradient[-1] *= offset
        squares = weights @ (band * band) if sparse.issparse(band) else np.einsum("i,ij,ij->j", weights, band, band)
        diagonal = ridge + np.append(squares, weights.sum())
        # A pure diagonal preconditioner would spread the eigenvalue 1 that all unspanned directions share.
        scaling = sparse.diags_array(1 / (0.99 * np.median(diagonal) + 0.01 * diagonal))
        hessian = LinearOperator((len(ridge), len(ridge)), times_hessian, dtype=np.float64)
        steps = int(np.clip(3e8 / (band.size + 1), 5, 60))  # so that the clock is seen every few tenths of a second
        return np.asarray(cg(hessian, -gradient, rtol=0.02, maxiter=steps, M=scaling)[0][:count])

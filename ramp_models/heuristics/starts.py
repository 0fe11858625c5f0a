"""Starting planes that outliers cannot capture."""

import numpy as np

from ramp_models.arrays import Floats, Matrix
from ramp_models.problems.base import dense

_MOST_ENTRIES = 2_000_000  # made dense at a time


class Bisectors:
    """Planes halfway between the two classes' medians, in coordinates where each feature has the same spread."""

    def __init__(self, X: Matrix, y: Floats, random: np.random.Generator) -> None:
        most = max(min(300, _MOST_ENTRIES // X.shape[1]), 1)
        self._classes = [dense(X[random.permutation(np.flatnonzero(y == label))[:most]]) for label in (-1, 1)]
        both = np.concatenate(self._classes)
        spread = np.abs(both - _median(both)).mean(axis=0)
        self._metric = np.divide(1, spread**2, out=np.zeros_like(spread), where=spread > 1e-100)
        self._random = random

    def draw(self, size: int | None = None) -> Floats:
        """From `size` random points of each class, or from all that were sampled."""
        low, high = (
            _median(points if size is None else points[self._random.integers(len(points), size=size)])
            for points in self._classes
        )
        w = (high - low) * self._metric
        w *= 2 / (w @ (high - low) or 1)
        return np.append(w, -w @ (high + low) / 2)


def _median(points: Floats) -> Floats:
    return np.asarray(np.sort(points, axis=0)[len(points) // 2])

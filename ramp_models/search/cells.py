"""The cells of box search: boxes of (u, s), which stand for the planes `axes @ u / s`.

They lie on the faces of a cube, so a cell far from the origin is a thin cone rather than a cube. That matters when C
is large, where a plane's length hardly changes its loss. LSP has s = 0. A node is its bound, the box's lower and
upper corners, and whatever its kernel adds.
"""

from dataclasses import dataclass

import numpy as np

from ramp_models.arrays import Floats
from ramp_models.kernels.jit import inlined, macro
from ramp_models.search.points import COUNT, Points

_SAMPLE = 2000
_FLATTEST = 1e-5  # directions with less of the spread are not stretched in full, as that would stretch rounding too


@macro
def corners(node: Floats, size: int) -> tuple[Floats, Floats]:
    return node[1 : 1 + size], node[1 + size : 1 + 2 * size]


@inlined
def widest(lower: Floats, upper: Floats, influence: Floats) -> tuple[int, float, float]:
    """The side that moves the margins the most, by how much, and how much all the sides move them."""
    side, most, total = 0, -1.0, 0.0
    for j in range(len(influence)):
        effect = (upper[j] - lower[j]) * influence[j]
        total += effect
        if effect > most:
            side, most = j, effect
    return side, most, total


def _whitening(features: Floats) -> tuple[Floats, Floats, Floats]:
    """A centre, orthogonal directions and their spreads, with far points weighed down so that they do not decide."""
    sample = features[:: max(len(features) // _SAMPLE, 1)]
    weights = np.ones(len(sample))
    for _ in range(3):
        weights /= weights.sum()
        centre = weights @ sample
        triangle = np.linalg.qr((sample - centre) * np.sqrt(weights)[:, None], mode="r")
        _, values, directions = np.linalg.svd(triangle)
        spreads = np.maximum(np.pad(values, (0, len(directions) - len(values))), _FLATTEST * (values[0] or 1))
        weights = 1 / (1 + (((sample - centre) @ directions.T / spreads) ** 2).sum(axis=1))
    return centre, directions.T, spreads


@dataclass(frozen=True)
class Cells:
    axes: Floats
    rows: Floats  # margins are `rows @ u / s`
    penalties: Floats  # `|w|^2 = penalties @ (u / s)**2`
    limits: Floats  # on `|u / s|`, at some optimum

    @classmethod
    def of(cls, points: Points) -> "Cells":
        features = points.rows[:, :-1] * points.rows[:, -1:]
        centre, directions, spreads = _whitening(features)
        extents = np.abs((features - centre) @ directions).max(axis=0)
        used = extents > (points.resolution if points.kind == COUNT else 1e-13 / points.radius)
        normals = directions[:, used] / spreads[used]
        axes = np.block([[normals, np.zeros((len(centre), 1))], [-centre @ normals, 1.0]])
        offset = 1 + points.radius * np.linalg.norm(features - centre, axis=1).max(initial=1e-300)
        penalties = np.append(spreads[used] ** -2, 0) * (points.kind != COUNT)
        return cls(axes, points.rows @ axes, penalties, np.append(points.radius * spreads[used], offset))

    def faces(self, constant: float) -> Floats:
        """The root nodes."""
        scale_free = not np.isfinite(self.limits[-1])
        upper = np.append(np.minimum(self.limits, 1), 0 if scale_free else 1)
        faces = [] if scale_free else [np.concatenate([[constant], -upper[:-1], [1], upper])]
        for side in np.flatnonzero(self.limits > 1):
            for sign in (-1, 1):
                face = np.concatenate([[constant], -upper[:-1], [1 / self.limits[side]], upper])
                face[1 + side] = face[1 + len(upper) + side] = sign
                faces.append(face)
        return np.array(faces)

    def box(self, nodes: Floats) -> tuple[Floats, Floats]:
        """The least box of (w, b) around the cells."""
        size = len(self.limits) + 1
        lower, upper = nodes[:, 1 : 1 + size], nodes[:, 1 + size : 1 + 2 * size]
        middle, radius = (upper + lower)[:, :-1] / 2 @ self.axes.T, (upper - lower)[:, :-1] / 2 @ np.abs(self.axes.T)
        ends = np.array([(middle + sign * radius) / s[:, -1:] for sign in (-1, 1) for s in (lower, upper)])
        return ends.min(axis=(0, 1)), ends.max(axis=(0, 1))

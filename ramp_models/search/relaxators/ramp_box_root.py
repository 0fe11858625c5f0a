"""Root domain reduction for the ramp's box search: the directions of w that the count relaxation leaves to it.

A node of the count's box search is sixty times cheaper than the ramp's, so it rules out the far directions first.
"""

from dataclasses import dataclass, field
from functools import partial
from itertools import compress

import numpy as np

from ramp_backends.core.workers import AtHome
from ramp_models.arrays import Floats, Mask
from ramp_models.search.relaxators.box import BoxRelaxator
from ramp_models.search.relaxators.box_kernel import new_leaves
from ramp_models.search.relaxators.nodes import BOUND
from ramp_models.search.relaxators.plunge import Plunge, PlungeResult, Stack, within_limits

_SIZES = 0.5 * 0.78 ** np.arange(9)  # of the boxes, round by round
_LAST = len(_SIZES) - 1
_RIM = 0.12  # of the hull of all boxes: a round splits only those that reach into it
_CHUNK = 1024  # boxes that a stand-in starts with
_NOTHING = np.array([np.inf, -np.inf])  # a box that holds no other


def _within(lower: Floats, upper: Floats, box: Floats) -> Mask:
    return np.asarray(np.all((lower >= box[0]) & (upper <= box[1]), axis=1))


def _on_faces(lower: Floats, upper: Floats) -> Floats:
    """For each face of the cube, by side and sign: a box around the multiples of these boxes' points that lie on it."""
    d = lower.shape[1]
    shortest = np.maximum(lower, -upper).max(axis=1, initial=1e-100)
    hulls = np.empty((d, 2, 2, d))
    for side in range(d):
        for positive, (near, far) in enumerate([(-upper[:, side], -lower[:, side]), (lower[:, side], upper[:, side])]):
            reached = np.flatnonzero(shortest <= far)
            lengths = np.maximum(near[reached], shortest[reached]), far[reached]
            ratios = np.array([ends[reached] / length[:, None] for ends in (lower, upper) for length in lengths])
            hulls[side, positive, 0] = ratios.min(axis=(0, 1), initial=np.inf) - 1e-12
            hulls[side, positive, 1] = ratios.max(axis=(0, 1), initial=-np.inf) + 1e-12
    return hulls


@dataclass(frozen=True)
class _Leaves:
    """Some of a round's. Those of the last round are most of all, and only their hull is needed."""

    boxes: Floats
    hull: Floats  # their least and greatest w, and in the last round as from `_on_faces`


@dataclass
class _Round(AtHome):
    number: int = 0
    waiting: int = 1  # stand-ins
    leaves: list[_Leaves] = field(default_factory=list)


class RootReduction:
    """Until it has narrowed the `roots`, they have stand-ins in the tree: nodes that each span them all.

    A stand-in carries some of a round's boxes. The joins collect their leaves, and the last starts the next round.
    """

    def __init__(self, roots: Stack, count: BoxRelaxator) -> None:
        self._roots = roots
        self._count = count
        self._round = _Round()
        faces = roots.nodes
        self._span = faces.max(axis=0, keepdims=True)
        self._span[:, BOUND] = faces[:, BOUND].min()
        lower, _ = count.boxes.corners(self._span)
        lower[:] = count.boxes.corners(faces)[0].min(axis=0)

    def first_stand_in(self) -> Stack:
        return self._stand_in(self._count.faces(), 0, _NOTHING)

    def _stand_in(self, boxes: Floats, number: int, inside: Floats) -> Stack:
        """For the round of that number. Boxes whose w lie `inside` are left as they are."""
        return Stack(partial(self._explore, boxes, number, inside), self._span.copy())

    def _directions(self, nodes: Floats) -> tuple[Floats, Floats]:
        """The corners without b and s, as views."""
        lower, upper = self._count.boxes.corners(nodes)
        return lower[:, :-2], upper[:, :-2]

    def _narrowed_roots(self, hulls: Floats) -> Stack:
        """Cut down to the directions of w in these hulls."""
        least = hulls[..., 0, :].min(axis=0)
        greatest = hulls[..., 1, :].max(axis=0)
        # The faces of b and of s hold every shorter multiple, down to w = 0.
        around = least.min(axis=(0, 1), initial=0), greatest.max(axis=(0, 1), initial=0)
        faces = self._roots.nodes.copy()
        lowers, uppers = self._directions(faces)
        for lower, upper in zip(lowers, uppers, strict=True):
            fixed = np.flatnonzero((lower == upper) & (np.abs(lower) == 1))
            box = around
            if len(fixed):
                face = fixed[0], int(lower[fixed[0]] > 0)
                box = least[face], greatest[face]
            np.maximum(lower, box[0], out=lower)
            np.minimum(upper, box[1], out=upper)
        return Stack(self._roots.explore, faces[np.all(lowers <= uppers, axis=1)])

    def _as_leaves(self, boxes: Floats, number: int) -> _Leaves:
        lower, upper = self._directions(boxes)
        if number == _LAST:
            return _Leaves(boxes[:0].copy(), _on_faces(lower, upper))
        return _Leaves(boxes, np.array([lower.min(axis=0), upper.max(axis=0)]))

    def _explore(
        self, boxes: Floats, number: int, inside: Floats, slot: int, nodes: Floats, plunge: Plunge
    ) -> PlungeResult:
        is_inside = _within(*self._directions(boxes), inside)
        parts = [boxes[is_inside]]
        boxes = boxes[~is_inside]
        leaves = new_leaves(_SIZES[number], 4096, boxes.shape[1])
        while len(boxes):
            boxes = self._count.divide(slot, boxes, plunge, leaves)
            parts.append(leaves.nodes[: leaves.filled[0]].copy())
            plunge.work += 20_000
            if not within_limits(plunge):
                break
        children = [self._stand_in(part, number, _NOTHING) for part in np.array_split(boxes, 2) if len(part)]
        kept = np.concatenate(parts)
        found = [self._as_leaves(kept[start : start + _CHUNK], number) for start in range(0, len(kept), _CHUNK)]
        return PlungeResult(children, joins=[partial(self._collect, found, len(children))])

    def _collect(self, found: list[_Leaves], children: int) -> list[Stack]:
        """After the last round, the narrowed roots. No box is read here, as the main thread must keep up."""
        ending = self._round
        ending.leaves += found
        ending.waiting += children - 1
        if ending.waiting:
            return []
        if not ending.leaves:
            return [self._narrowed_roots(_on_faces(*self._directions(self._span[:0]))[None])]
        hulls = np.array([leaves.hull for leaves in ending.leaves])
        if ending.number == _LAST:
            return [self._narrowed_roots(hulls)]
        least = hulls[:, 0].min(axis=0)
        greatest = hulls[:, 1].max(axis=0)
        rim = _RIM * (greatest - least)
        inside = np.array([least + rim, greatest - rim])
        rests = _within(hulls[:, 0], hulls[:, 1], inside)
        number = _LAST if rests.all() else ending.number + 1
        rests &= number < _LAST
        self._round = _Round(number, int(np.count_nonzero(~rests)), list(compress(ending.leaves, rests)))
        return [self._stand_in(leaves.boxes, number, inside) for leaves in compress(ending.leaves, ~rests)]

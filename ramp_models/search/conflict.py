"""Conflict search, for few outliers among any number of features."""

from collections import defaultdict
from functools import partial

import numpy as np

from ramp_models.arrays import Floats
from ramp_models.incumbent import FramedIncumbent
from ramp_models.kernels.svm import new_svm
from ramp_models.problems.region import UNDECIDED, Region
from ramp_models.search import conflict_kernel
from ramp_models.search.dive import Batch, Harvest, Tally, loaded
from ramp_models.search.points import Points


class ConflictSearch:
    name = "conflict search"

    def __init__(self, points: Points, incumbent: FramedIncumbent) -> None:
        self._points, self._incumbent = points, incumbent
        self._workspaces: dict[int, conflict_kernel.Conflicts] = defaultdict(self._workspace)
        self.node_width = 1 + -(-len(points.rows) // 8)
        # With fewer points than features, w lies in the points' span, so the search works in a basis of it.
        features = points.rows[:, :-1]
        self._span = np.linalg.qr(features.T)[0] if len(features) < features.shape[1] else None

    def _workspace(self) -> conflict_kernel.Conflicts:
        points, rows = self._points, self._points.rows
        if self._span is not None:
            rows = np.column_stack([rows[:, :-1] @ self._span, rows[:, -1]])
        svm = new_svm(rows)
        return conflict_kernel.Conflicts(
            svm,
            points.kind,
            points.costs,
            points.constant,
            points.offset_reach,
            points.resolution,
            np.ones(len(rows)),
            np.zeros((96, self.node_width)),
            svm.state.copy(),
            np.zeros(len(rows)),
            np.zeros(len(rows), dtype=bool),
            np.zeros(rows.shape[1]),
        )

    def explore(self, slot: int, nodes: Floats, tally: Tally) -> Harvest:
        workspace = self._workspaces[slot]
        untouched = loaded(workspace.stack, nodes, tally)
        conflict_kernel.explore(workspace, tally)
        plane = workspace.plane.copy()
        if self._span is not None:
            plane = np.append(self._span @ plane[:-1], plane[-1])
        left = np.concatenate([untouched, workspace.stack[: tally.top]])
        return Harvest(
            [Batch(self.explore, left)], partial(self._incumbent.offer_vector, plane) if tally.found else None
        )

    def roots(self) -> list[Batch]:
        root = np.zeros((1, self.node_width))
        root[0, 0] = self._points.constant
        return [Batch(self.explore, root)]

    def hull(self, batches: list[Batch]) -> Region:
        """The decisions on which all the nodes agree."""
        points = self._points
        decisions = np.concatenate([batch.nodes for batch in batches])[:, 1:].copy().view(np.int8)
        agreed = np.where(decisions.min(axis=0) == decisions.max(axis=0), decisions[0], UNDECIDED)
        reach = np.append(np.full(points.rows.shape[1] - 1, points.radius), points.offset_reach)
        return Region(-reach, reach, np.where(points.index >= 0, agreed[points.index], UNDECIDED))

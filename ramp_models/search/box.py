"""Box search, for few features and any number of points."""

import math
from collections import defaultdict
from functools import cached_property, partial

import numpy as np

from ramp_models.arrays import Floats
from ramp_models.incumbent import FramedIncumbent
from ramp_models.problems.region import UNDECIDED, Region
from ramp_models.search import counting_kernel, ramp_kernel
from ramp_models.search.cells import Cells
from ramp_models.search.conflict import ConflictSearch
from ramp_models.search.dive import Batch, Harvest, Tally, loaded
from ramp_models.search.points import COUNT, Points


class _BoxSearch:
    name = "box search"

    def __init__(self, points: Points, incumbent: FramedIncumbent) -> None:
        self._points, self._incumbent = points, incumbent

    @cached_property
    def _cells(self) -> Cells:
        return Cells.of(self._points)

    def hull(self, batches: list[Batch]) -> Region:
        box = self._cells.box(np.concatenate([batch.nodes for batch in batches]))
        return Region(*box, np.full(len(self._points.index), UNDECIDED))


class RampBoxSearch(_BoxSearch):
    def __init__(self, points: Points, incumbent: FramedIncumbent) -> None:
        super().__init__(points, incumbent)
        self._workspaces: dict[int, ramp_kernel.Ramps] = defaultdict(self._workspace)

    def _workspace(self) -> ramp_kernel.Ramps:
        rows, costs = self._cells.rows, self._points.costs
        count, width = rows.shape
        size, depths = -(-count // 8) * 8, int(math.log(count + 8, 1 / ramp_kernel.SHRINKAGE)) + 2
        lengths = np.linalg.norm(rows, axis=1)
        least, most, steps, values, reaches = np.zeros((5, size))
        workspace = ramp_kernel.Ramps(
            np.zeros(int((width + 2) * size / (1 - ramp_kernel.SHRINKAGE)) + 1),
            np.zeros(depths, dtype=np.int64),
            np.full(depths, size),
            np.zeros((depths, width + 1)),
            self._cells.penalties,
            np.append((costs / lengths) @ np.abs(rows), 1.3 * costs @ (1 / lengths)) / costs.sum(),
            np.zeros((192, 3 * width + 5)),
            least,
            most,
            steps,
            values,
            reaches,
            np.zeros((2, width + 1)),
            np.zeros(width),
        )
        workspace.blocks[: (width + 2) * size].reshape(-1, size)[:-1, :count] = np.vstack([rows.T, costs])
        workspace.folded[0, -1] = self._points.constant
        return workspace

    def explore(self, slot: int, nodes: Floats, tally: Tally) -> Harvest:
        workspace = self._workspaces[slot]
        untouched = loaded(workspace.stack, nodes, tally)
        ramp_kernel.explore(workspace, tally)
        left = np.concatenate([untouched, workspace.stack[: tally.top]])
        left[:, -1] = 0  # the next dive has only the first block
        offer = partial(self._incumbent.offer_vector, self._cells.axes @ workspace.plane) if tally.found else None
        return Harvest([Batch(self.explore, left)], offer)

    def roots(self) -> list[Batch]:
        faces = self._cells.faces(self._points.constant)
        middles = faces[:, 1:].reshape(len(faces), 2, -1).mean(axis=1)
        return [Batch(self.explore, np.column_stack([faces, middles, np.zeros(len(faces))]))]


class CountingBoxSearch(_BoxSearch):
    def __init__(self, points: Points, incumbent: FramedIncumbent) -> None:
        super().__init__(points, incumbent)
        self._conflicts = ConflictSearch(points, incumbent)
        self._workspaces: dict[int, counting_kernel.Counting] = defaultdict(self._workspace)

    def _workspace(self) -> counting_kernel.Counting:
        points, rows = self._points, self._cells.rows
        count, width = rows.shape
        exact = np.column_stack([rows, np.full(count, 0.0 if points.kind == COUNT else -1.0)])
        exact /= np.linalg.norm(exact, axis=1)[:, None]
        size, depth = -(-count // 16) * 16, int(np.clip(20_000_000 // count, 24, 192))
        unit = points.costs.min() / 2.0 ** math.floor(math.log2(2**23 * points.costs.min() / points.costs.sum()))
        return counting_kernel.Counting(
            exact,
            np.pad(np.ascontiguousarray(exact.T, dtype=np.float32), [(0, 0), (0, size - count)]),
            np.pad(np.floor(points.costs / unit * (1 + 1e-15)).astype(np.float32), (0, size - count)),
            unit,
            points.constant,
            self._cells.penalties,
            np.abs(exact).mean(axis=0) + 1e-300,
            points.costs.sum(),
            max(0.15 * width / count, 2e-4),
            np.zeros((depth, 2 * width + 3)),
            np.empty((depth, size), dtype=np.float32),
            np.arange(depth),
            np.zeros(depth),
            np.zeros(depth, dtype=bool),
            np.zeros((min(max(200_000 // size, 1), 32), self._conflicts.node_width)),
            np.zeros(1, dtype=np.int64),
        )

    def explore(self, slot: int, nodes: Floats, tally: Tally) -> Harvest:
        workspace = self._workspaces[slot]
        untouched = loaded(workspace.stack, nodes, tally)
        counting_kernel.explore(workspace, tally)
        left = np.concatenate([untouched, workspace.stack[: tally.top]])
        leaves = workspace.leaves[: workspace.leaf_count[0]]
        # Neighbouring cells often decide the same points. Of equal ones, the weakest bound is kept.
        distinct = {leaves[k, 1:].tobytes(): k for k in np.argsort(-leaves[:, 0])}
        if not distinct:
            return Harvest([Batch(self.explore, left)])
        # Planes come only from the leaves, so they are settled at once, with a fresh allowance of work.
        tally.work_limit += tally.work
        settled = self._conflicts.explore(slot, leaves[list(distinct.values())], tally)
        return Harvest([Batch(self.explore, left), *settled.batches], settled.offer)

    def roots(self) -> list[Batch]:
        return [Batch(self.explore, self._cells.faces(self._points.constant))]

    def hull(self, batches: list[Batch]) -> Region:
        """Nodes of conflict search have no cell, so the box shrinks only if none of them is open."""
        if self._points.kind == COUNT or any(batch.explore != self.explore for batch in batches):
            return self._conflicts.hull(self._conflicts.roots())
        return super().hull(batches)

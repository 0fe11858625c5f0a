"""Direction search, for Lp separation with any p."""

from functools import partial

import numpy as np

from ramp_backends.adapter import Settings
from ramp_models.arrays import Floats
from ramp_models.heuristics.direction_space import REACH, DirectionSpace
from ramp_models.incumbent import FramedIncumbent
from ramp_models.problems.region import UNDECIDED, Region
from ramp_models.search import direction_kernel
from ramp_models.search.dive import Batch, Harvest, Tally, loaded


class DirectionSearch:
    name = "direction search"

    def __init__(self, incumbent: FramedIncumbent, settings: Settings) -> None:
        self._incumbent, self._settings = incumbent, settings
        self._workspaces: dict[int, direction_kernel.Directions] = {}
        self._root: Floats | None = None
        while self._root is None or (self.space.outgrown and not incumbent.ledger.proved):
            self.space = DirectionSpace.settled(incumbent)
            if self.space.problem.p == 2 and not incumbent.ledger.proved:
                self.space = DirectionSpace(incumbent, turned=True)
            self._root = self._bounding_box()

    def _bounding_box(self) -> Floats:
        """The root node. For p = 1 its longest side is the answer, so the sides that matter are found exactly."""
        space, incumbent, exact = self.space, self._incumbent, self.space.problem.p == 1
        gap = self._settings.gap / 2
        sides = np.full((2, space.width), REACH)
        for column in np.argsort(-np.abs(space.best_direction())):
            for row, sign in enumerate((-1, 1)):
                if incumbent.ledger.out_of_time or space.outgrown or incumbent.ledger.proved:
                    break
                enough = space.level / incumbent.level * (1 + gap) if exact else 0.0
                extent = space.extent(sign * np.eye(space.width)[column], gap / 2 if exact else 0.05, enough)
                sides[row, column] = min(max(extent, 0) * (1 + 1e-9), REACH)
                space.lp.lower[:], space.lp.upper[:] = -sides[0] / space.units, sides[1] / space.units
        longest = space.problem.norm(sides.max(axis=0))
        bound = space.level / longest if 0 < longest < REACH else 0.0
        return np.concatenate([[bound], -sides[0] / space.units, sides[1] / space.units])

    def explore(self, slot: int, nodes: Floats, tally: Tally) -> Harvest:
        space = self.space
        # For p = 1 the root is the whole search. Beyond the artificial box nothing can be proved.
        if space.problem.p == 1 or space.level >= REACH * tally.cutoff:
            tally.floor = nodes[:, 0].min()
            return Harvest()
        if slot not in self._workspaces:
            stack, lp = np.zeros((192, nodes.shape[1])), space.new_polytope(like=space.lp)
            self._workspaces[slot] = direction_kernel.Directions(
                lp, space.problem.q, space.level, REACH, stack, np.zeros(space.width)
            )
        workspace = self._workspaces[slot]
        untouched = loaded(workspace.stack, nodes, tally)
        direction_kernel.explore(workspace, tally)
        left = np.concatenate([untouched, workspace.stack[: tally.top]])
        return Harvest([Batch(self.explore, left)], partial(space.offer, workspace.lp) if tally.found else None)

    def roots(self) -> list[Batch]:
        assert self._root is not None
        return [Batch(self.explore, self._root[None, :])]

    def hull(self, batches: list[Batch]) -> Region:
        """On the unit sphere. A better plane's point has a norm of 1 or more, so scaling brings it towards 0."""
        space, nodes = self.space, np.concatenate([batch.nodes for batch in batches])
        lower, upper = np.split(nodes[:, 1:] * np.tile(space.units, 2), 2, axis=1)
        middle, radius = (upper + lower) / 2 @ space.axes.T, (upper - lower) / 2 @ np.abs(space.axes.T)
        ends = (middle - radius).min(axis=0, initial=0), (middle + radius).max(axis=0, initial=0)
        return Region(np.append(ends[0], -np.inf), np.append(ends[1], np.inf), np.full(space.problem.n, UNDECIDED))

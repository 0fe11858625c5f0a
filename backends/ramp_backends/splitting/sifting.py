"""Splits cells by the batch, for as long as the sieve's bounds can settle them."""

import math
from dataclasses import replace

import numpy as np

from ramp_backends.program import Floats
from ramp_backends.splitting.cells import Cell
from ramp_backends.splitting.descent import Descent
from ramp_backends.splitting.nodes import SIFTED_FOR_AN_LP, Harvest, Node, Order
from ramp_backends.splitting.sieve import Sieve, Sifted

_ENTRIES, _MOST_CELLS = 40_000, 128  # of a batch: cells times terms, and cells
_FEW_CELLS = 16  # with fewer, each is halved again, as a batch has a cost of its own
_NARROW, _NARROWEST = 1e-2, 1e-4
_FEW_TROUBLED = 2


class Sifter:
    """`effects` are those of the terms' leading rows."""

    def __init__(self, sieve: Sieve, effects: Floats, descent: Descent) -> None:
        self._sieve, self._effects, self._descent = sieve, effects, descent
        self._size = int(np.clip(_ENTRIES // len(effects), 2, _MOST_CELLS))
        self._tried = math.inf  # the least value from which a completion has started

    def _batch(self, stack: list[Node], size: float, cutoff: float) -> list[Node]:
        batch: list[Node] = []
        while stack and not stack[-1].sifted and len(batch) < size:
            if (node := stack.pop()).bound < cutoff:
                batch.append(node)
        return batch

    def _complete(self, sifted: Sifted, cutoff: float, harvest: Harvest) -> float:
        """Look for a feasible point at the best of the LPs' points, and give the cutoff that is then likely."""
        values = np.nan_to_num(sifted.values, nan=np.inf)
        if values[best := np.argmin(values)] < min(cutoff, self._tried):
            self._tried = values[best]
            point = self._descent.completed(self._sieve.point(sifted.points[best]))
            if point is not None and (value := self._descent.relaxation.structure.program.objective(point)) < cutoff:
                harvest.points.append(point)
                return value - 1e-6 * abs(value)
        return cutoff

    def _stuck(self, cells: Cell, sifted: Sifted, cutoff: float) -> np.ndarray:
        """Where smaller cells would not help, or would help too slowly."""
        missed = sifted.errors.sum(axis=1)
        troubled = (sifted.errors > 1e-3 * missed[:, None]).sum(axis=1)
        narrow = cells.width < np.where(troubled <= _FEW_TROUBLED, _NARROW, _NARROWEST)
        return np.asarray(narrow | ~(sifted.values >= cutoff) | ~(missed > 0.02 * (cutoff - sifted.bounds)))

    def _parts(self, cells: Cell, errors: Floats, waiting: int) -> tuple[Cell, np.ndarray]:
        """The cells halved where that helps most, and the cell that each part came from."""
        parents = np.arange(len(errors))
        for _ in range(3):
            cells = Cell.joined(cells.halves(cells.scores(self._effects, errors[parents]).argmax(axis=1)))
            parents = np.tile(parents, 2)
            if waiting + len(parents) >= min(_FEW_CELLS, self._size):
                break
        return cells, parents

    def advance(self, harvest: Harvest, order: Order) -> None:
        """Replace a batch from the top of the open nodes by what is left of it."""
        stack, cutoff = harvest.open, order.cutoff
        if not (batch := self._batch(stack, min(self._size, order.nodes - harvest.nodes), cutoff)):
            return
        harvest.nodes, harvest.work = harvest.nodes + len(batch), harvest.work + 1 + len(batch) / SIFTED_FOR_AN_LP
        cells = Cell(np.array([node.cell.lower for node in batch]), np.array([node.cell.upper for node in batch]))
        near = np.array([self._sieve.first_point if node.near is None else node.near for node in batch])
        sifted = self._sieve.sift(cells, near)
        bounds = np.maximum(sifted.bounds, [node.bound for node in batch])
        stuck, alive = self._stuck(cells, sifted, self._complete(sifted, cutoff, harvest)), bounds < cutoff
        if len(split := np.flatnonzero(alive & ~stuck)):
            prices, room = sifted.prices[split], cutoff - sifted.bounds[split, None]
            shrunk = cells[split].shrunk(prices[:, :-2], prices[:, -2:-1] - prices[:, -1:], room)
            parts, parents = self._parts(shrunk, sifted.errors[split], len(stack))
            parents = split[parents]
            for part in np.argsort(-bounds[parents], kind="stable"):
                stack.append(Node(float(bounds[parents[part]]), parts[part], near=sifted.points[parents[part]]))
        # After a new point these wait for its cutoff, which may be all that they need.
        handed = [
            replace(batch[i], bound=float(bounds[i]), sifted=not harvest.points) for i in np.flatnonzero(alive & stuck)
        ]
        stack += handed

"""A dive: one thread's depth-first stint on a stack of nodes.

A node is a row of floats whose first entry is its bound. Work is counted, not timed, so that runs repeat; a unit is
about a nanosecond.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from typing import Any, Protocol

import numpy as np

from ramp_models.arrays import Floats
from ramp_models.kernels.jit import inlined
from ramp_models.problems.region import Region

Offer = Callable[[Floats], bool]  # takes a plane (w, b), and says whether it is the best so far
Tally = Any  # a record with these fields, which a kernel updates in place
_FIELDS = np.dtype(
    [
        ("top", np.int64),  # nodes on the stack
        ("work", np.int64),
        ("work_limit", np.int64),
        ("nodes", np.int64),
        ("node_limit", np.int64),
        ("found", np.int64),  # 1 once a plane seems to beat `level`
        ("level", np.float64),  # the incumbent's objective
        ("cutoff", np.float64),  # nodes whose bound reaches this are pruned
        ("floor", np.float64),  # the least bound of the nodes that had to be left unsettled
    ]
)


def _assign(name: str, tally: Tally, value: float) -> None:
    tally[name] = value


# The fields as attributes, as kernels have them. numpy's own `record` is ten times as slow.
_ATTRIBUTES = {name: property(itemgetter(name), partial(_assign, name)) for name in _FIELDS.names or ()}
_TALLY = np.dtype((type("Tally", (np.void,), _ATTRIBUTES), _FIELDS))


def new_tally(level: float, cutoff: float, work_limit: int, node_limit: int) -> Tally:
    return np.array([(0, 0, work_limit, 0, node_limit, 0, level, cutoff, np.inf)], dtype=_TALLY)[0]


@inlined
def going(tally: Tally, capacity: int) -> bool:
    within_limits = tally.work < tally.work_limit and tally.nodes < tally.node_limit
    return bool(0 < tally.top < capacity - 1 and within_limits and not tally.found)


@dataclass(frozen=True)
class Batch:
    """Open nodes, with the function that explores them on a given thread's workspace."""

    explore: Callable[[int, Floats, Tally], "Harvest"]
    nodes: Floats


@dataclass(frozen=True)
class Harvest:
    """What a dive leaves: its open nodes, and a step for the main thread that offers the plane it found."""

    batches: list[Batch] = field(default_factory=list)
    offer: Callable[[], bool] | None = None


class Search(Protocol):
    name: str

    @property
    def foreseen(self) -> float:
        """Its own guess at the work of the whole proof, or infinity if it makes none."""

    def favour(self, level: float) -> float:
        """A guess at how well it suits, with an incumbent at `level`. Above 1, it should beat the other searches."""

    def roots(self) -> list[Batch]:
        """Nodes that between them hold an optimum."""

    def hull(self, batches: list[Batch]) -> Region:
        """A region that holds these open nodes."""


def loaded(stack: Floats, nodes: Floats, tally: Tally) -> Floats:
    """Put as many of the last nodes on the stack as leave room to dive, and give back the others."""
    tally.top = min(len(nodes), max(len(stack) // 3, 1))
    stack[: tally.top] = nodes[len(nodes) - tally.top :]
    return nodes[: len(nodes) - tally.top]

"""What passes between the tree of splitting and its dives."""

from dataclasses import dataclass, field

from ramp_backends.program import Floats
from ramp_backends.splitting.cells import Cell

SIFTED_FOR_AN_LP = 8  # cells that the sieve bounds in about the time of one LP of the whole program

Fixing = tuple[int, float, float]  # a column, and its bounds


@dataclass(frozen=True)
class Node:
    bound: float
    cell: Cell
    fixings: tuple[Fixing, ...] = ()
    offered: bool = False  # its LP's point was whole, and went to the caller
    sifted: bool = False  # the sieve can do no more for it
    near: Floats | None = None  # the sieve's point in the cell that it came from


@dataclass(frozen=True)
class Leaf:
    """A node for the engine's branch and bound, with the bounds and the M that hold in it."""

    node: Node
    lower: Floats
    upper: Floats
    big_m: Floats


@dataclass(frozen=True)
class Order:
    """What one dive is to do."""

    cutoff: float
    work: float
    nodes: float
    polish: bool


@dataclass
class Harvest:
    open: list[Node] = field(default_factory=list)
    leaves: list[Leaf] = field(default_factory=list)
    points: list[Floats] = field(default_factory=list)  # that may be feasible, and better than the level
    nodes: int = 0
    work: float = 0  # in LPs of the whole program

"""A plunge: one thread's depth-first work on a stack of nodes. This is how the compiled loops sit in a tree."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from ramp_backends.core.task import Budget, Effort
from ramp_backends.core.tree import Batch, NodeResult, Relaxator
from ramp_models.arrays import Floats
from ramp_models.kernels.jit import inlined
from ramp_models.problems.region import Region
from ramp_models.search.relaxators.nodes import BOUND
from ramp_models.states.plane import PlaneState

DEPTH = 192  # of a kernel's stack
_PYTHON_WORK = 50_000  # around each plunge
_MOST_BATCHES = 32  # in a job

Offer = Callable[[], bool]
Plunge = Any  # a record with these limits and counters, which a kernel updates in place
_FIELDS = np.dtype(
    [
        ("top", np.int64),  # nodes on the stack
        ("work", np.int64),
        ("work_limit", np.int64),
        ("nodes", np.int64),
        ("node_limit", np.int64),
        ("found", np.int64),  # 1 once a plane seems to beat `level`
        ("level", np.float64),  # the primal bound
        ("cutoff", np.float64),  # nodes whose bound reaches this are pruned
        ("dropped", np.float64),  # the least bound of the nodes that had to be given up
    ]
)


def _assign(name: str, plunge: Plunge, value: float) -> None:
    plunge[name] = value


# The fields as attributes, as kernels have them. numpy's own `record` is ten times as slow.
_ATTRIBUTES = {name: property(itemgetter(name), partial(_assign, name)) for name in _FIELDS.names or ()}
_RECORD = np.dtype((type("Plunge", (np.void,), _ATTRIBUTES), _FIELDS))


def new_plunge(level: float, cutoff: float, work_limit: int, node_limit: int) -> Plunge:
    return np.array([(0, 0, work_limit, 0, node_limit, 0, level, cutoff, np.inf)], dtype=_RECORD)[0]


def within_limits(plunge: Plunge) -> bool:
    return bool(plunge.work < plunge.work_limit and plunge.nodes < plunge.node_limit and not plunge.found)


_within_limits = inlined(within_limits)


@inlined
def going(plunge: Plunge, capacity: int) -> bool:
    return bool(0 < plunge.top < capacity - 1 and _within_limits(plunge))


def run_kernel(explore: Callable[[Any, Plunge], None], workspace: Any, nodes: Floats, plunge: Plunge) -> Floats:
    """On as many of the last nodes as leave room on the workspace's stack. Gives all the nodes that are then open."""
    stack = workspace.stack
    plunge.top = min(len(nodes), max(len(stack) // 3, 1))
    untouched = len(nodes) - plunge.top
    stack[: plunge.top] = nodes[untouched:]
    explore(workspace, plunge)
    return np.concatenate([nodes[:untouched], stack[: plunge.top]])


@dataclass(frozen=True)
class Stack:
    """Open nodes, with the function that explores them on a slot's workspace."""

    explore: Callable[[int, Floats, Plunge], "PlungeResult"]
    nodes: Floats


Join = Callable[[], list[Stack]]  # puts together what several jobs found, and gives the nodes that follow from it


@dataclass(frozen=True)
class PlungeResult:
    open: list[Stack] = field(default_factory=list)
    offer: Offer | None = None  # for the main thread, where a plane was found
    joins: list[Join] = field(default_factory=list)  # for the main thread too


def _batches(stacks: list[Stack]) -> list[Batch[Stack]]:
    """The bottom of a stack has the largest subtrees, so it is split the finest."""
    batches = []
    for stack in stacks:
        start = 0
        while start < len(stack.nodes):
            end = 3 * start + 1
            nodes = stack.nodes[start:end].copy()
            batches.append(Batch(Stack(stack.explore, nodes), float(nodes[:, BOUND].min()), nodes.nbytes))
            start = end
    return batches


JobOutput = tuple[NodeResult[Stack], Offer | None, list[Join]]


class PlungeRelaxator(Relaxator[Stack, JobOutput]):
    travels = True

    def __init__(self, state: PlaneState) -> None:
        self.state = state

    @abstractmethod
    def root_stack(self) -> Stack:
        """Nodes that between them hold an optimum."""

    @abstractmethod
    def hull(self, stacks: list[Stack]) -> Region:
        """A region that holds these open nodes."""

    def roots(self) -> list[Batch[Stack]]:
        return _batches([self.root_stack()])

    def offer(self, plane: Floats) -> bool:
        return self.state.offer_vector(plane)

    def batches_wanted(self, first: Batch[Stack], waiting: int, budget: Budget) -> float:
        """Most subtrees are far smaller than a job."""
        return min(1 + waiting // (2 * budget.workers), _MOST_BATCHES)

    def process(self, batches: list[Batch[Stack]], cutoff: float, budget: Budget) -> JobOutput:
        """Whole subtrees, one after another, until the budget is spent or a plane is found."""
        untouched = batches[::-1]
        begun: list[Stack] = []
        joins: list[Join] = []
        work = nodes = 0
        dropped = np.inf
        while True:
            stack = begun.pop() if begun else untouched.pop().nodes
            plunge = new_plunge(self.state.level, cutoff, budget.work - work, budget.nodes - nodes)
            result = stack.explore(budget.slot, stack.nodes, plunge)
            begun += [left for left in result.open if len(left.nodes)]
            joins += result.joins
            work += int(plunge.work) + _PYTHON_WORK
            nodes += int(plunge.nodes)
            dropped = min(dropped, float(plunge.dropped))
            spent = work >= budget.work or nodes >= budget.nodes
            if spent or result.offer or not (begun or untouched):
                return NodeResult([*untouched, *_batches(begun)], Effort(work, nodes), dropped), result.offer, joins

    def commit(self, output: JobOutput) -> NodeResult[Stack]:
        result, offer, joins = output
        if offer is not None:
            offer()
        joined = [stack for join in joins for stack in join()]
        return replace(result, open=[*result.open, *_batches(joined)])

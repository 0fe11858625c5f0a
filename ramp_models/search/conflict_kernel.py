"""Conflict search: branch on whether a point is an outlier, and bound by packing disjoint groups of points.

A node is its bound, then one byte for each point's decision.
"""

from typing import NamedTuple

import numpy as np

from ramp_models.arrays import Floats, Integers, Mask
from ramp_models.kernels.annealing import true_cost
from ramp_models.kernels.jit import copy, dot, inlined, internal, kernel, largest_positive
from ramp_models.kernels.svm import (
    REACHED,
    SOLVED,
    Svm,
    certified_value,
    clear,
    conflict_target,
    hulls_meet,
    include,
    solve,
)
from ramp_models.problems.region import KEPT, OUTLIER, UNDECIDED
from ramp_models.search.dive import Tally, going
from ramp_models.search.points import COUNT, RAMP

_KEPT_FIRST = 1e3  # kept points are satisfied before a group grows, which keeps groups small
_MOST_WORK_A_NODE = 100_000_000


class Conflicts(NamedTuple):
    svm: Svm
    kind: int
    costs: Floats
    constant: float
    offset_reach: float
    resolution: float
    lengths: Floats  # the rows' priorities
    stack: Floats
    saved: Integers  # the kept points' SVM
    violations: Floats  # at its plane
    grouped: Mask
    plane: Floats


@inlined
def _step_work(svm: Svm) -> int:
    width = len(svm.plane)
    return 60 + width * (len(svm.cap) + 24 * width) // 12


@inlined
def _outlier_cost(search: Conflicts, point: int) -> float:
    return float(search.costs[point] * (2 if search.kind == RAMP else 1))


@internal
def _reaches(search: Conflicts, target: float) -> int:
    """Solve towards `target`, and give REACHED only on a certificate. LSP's target is that the hulls meet."""
    svm = search.svm
    most_steps = min(20 * len(svm.cap) + 100, _MOST_WORK_A_NODE // _step_work(svm) + 20)
    goal = conflict_target(search.resolution) if search.kind == COUNT else target * (1 + 1e-7)
    outcome = solve(svm, goal, most_steps)
    if outcome != REACHED:
        return outcome
    if search.kind == COUNT:
        return REACHED if hulls_meet(svm, search.resolution) else -1
    return REACHED if certified_value(svm, search.offset_reach) >= target else -1


@internal
def _pack(search: Conflicts, decisions: np.ndarray, value: float, room: float) -> float:
    """What the undecided points must add to the kept points' `value`, up to `room - value`.

    A group of the hard margin or LSP holds an outlier, or else the SVM alone uses up the room that the earlier
    groups leave. Under the ramp, a group that fills the room at k times its cost adds at least a k-th of the rest.
    """
    svm, grouped, ramp = search.svm, search.grouped, search.kind == RAMP
    cheapest, added, budget = np.inf, 0.0, svm.steps[0] + _MOST_WORK_A_NODE // _step_work(svm)
    for i in range(len(grouped)):
        if decisions[i] == UNDECIDED:
            cheapest = min(cheapest, search.costs[i])
    multiple = max(1.0, (room - value) / (2 * cheapest))
    for i in range(len(grouped)):
        if decisions[i] == UNDECIDED:
            include(svm, i, multiple * search.costs[i] if ramp else np.inf)
    copy(search.saved, svm.state)
    saved_urgency = search.saved[2 * len(grouped) : 3 * len(grouped)]
    while value + added < room and svm.steps[0] < budget:
        if _reaches(search, room if ramp else room - added) != REACHED:
            break
        least = np.inf
        for i in range(len(grouped)):
            if svm.alpha[i] > 0 and decisions[i] == UNDECIDED:
                grouped[i], saved_urgency[i], least = True, 0, min(least, search.costs[i])
        added += (room - value) / multiple * (1 + 1e-15) if ramp else least
        copy(svm.state, search.saved)
    return added


@inlined
def _notice_plane(search: Conflicts, tally: Tally) -> None:
    svm = search.svm
    value = search.constant
    if search.kind == COUNT:
        for i in range(len(search.costs)):
            value += search.costs[i] * (svm.margins[i] < 1e-3)
    else:
        value += dot(svm.plane[:-1], svm.plane[:-1]) / 2 + true_cost(svm, search.costs, search.kind == RAMP)
    if value < tally.level * (1 - 1e-7):
        tally.level, tally.found = value, 1
        copy(search.plane, svm.plane)


@inlined
def _load(search: Conflicts, decisions: np.ndarray) -> float:
    """Put the kept points in the SVM, and give what the outliers cost."""
    svm, spent = search.svm, search.constant
    clear(svm)
    for i in range(len(search.costs)):
        svm.priority[i] = search.lengths[i] * (_KEPT_FIRST if decisions[i] == KEPT else 1.0)
        if decisions[i] == KEPT:
            include(svm, i, search.costs[i] if search.kind == RAMP else np.inf)
        elif decisions[i] == OUTLIER:
            spent += _outlier_cost(search, i)
    return spent


@inlined
def _examine(search: Conflicts, node: Floats, tally: Tally) -> int:
    """Raise the node's bound. Gives the point to branch on, -1 if the node is done with, or -2 to look again."""
    svm, decisions, violations = search.svm, node[1:].view(np.int8), search.violations
    spent = _load(search, decisions)
    room = tally.cutoff - spent
    outcome = _reaches(search, room) if room > 0 else REACHED
    if outcome == REACHED:
        return -1
    value = 0.0 if search.kind == COUNT else certified_value(svm, search.offset_reach)
    value = value if value > 0 else 0.0
    node[0] = max(node[0], spent + value)
    if outcome == SOLVED:
        _notice_plane(search, tally)
    for i in range(len(violations)):
        violation = 1 - 1e-8 - svm.margins[i] if outcome == SOLVED else 1.0
        violations[i], search.grouped[i] = violation * search.lengths[i] if decisions[i] == UNDECIDED else 0.0, False
    point = largest_positive(violations)
    if point < 0:
        tally.floor = min(tally.floor, node[0])
    if point < 0 or outcome != SOLVED:
        return point
    packed = spent + value + _pack(search, decisions, value, room)
    node[0] = max(node[0], packed)
    if node[0] >= tally.cutoff:
        return -1
    for i in range(len(violations)):  # one more outlier, outside the groups, would use up the room
        if decisions[i] == UNDECIDED and not search.grouped[i] and packed + _outlier_cost(search, i) >= tally.cutoff:
            decisions[i] = KEPT
            point = -2 if violations[i] > 0 else point
    return point


@kernel
def explore(search: Conflicts, tally: Tally) -> None:
    stack = search.stack
    while going(tally, len(stack)):
        node, steps = stack[tally.top - 1], search.svm.steps[0]
        point = _examine(search, node, tally) if node[0] < tally.cutoff else -1
        tally.nodes += 1
        tally.work += (search.svm.steps[0] - steps + 4) * _step_work(search.svm)
        if point == -1:
            tally.top -= 1
        elif point >= 0:
            copy(stack[tally.top].view(np.int64), node.view(np.int64))
            node[1:].view(np.int8)[point] = KEPT
            stack[tally.top][1:].view(np.int8)[point] = OUTLIER
            tally.top += 1

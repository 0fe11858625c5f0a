"""Box search for ramps and hinges, with any steps among them. Its bound is in `ramp_box_kernel.py`."""

import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ramp_backends.core.workers import Workspaces
from ramp_backends.program import EPSILON
from ramp_models.arrays import Floats
from ramp_models.search.relaxators import ramp_box_kernel
from ramp_models.search.relaxators.box import BoxRelaxator, aligned_zeros
from ramp_models.search.relaxators.box_kernel import Leaves, new_leaves
from ramp_models.search.relaxators.count_box import CountBoxRelaxator
from ramp_models.search.relaxators.nodes import BLOCK, BOUND, ramp_nodes, ramp_width
from ramp_models.search.relaxators.plunge import DEPTH, Plunge, PlungeResult, Stack, run_kernel
from ramp_models.search.relaxators.ramp_box_blocks import COSTS, KINKS, SHRINKAGE, SIDES, PointBlocks
from ramp_models.search.relaxators.ramp_box_kernel import RampWorkspace
from ramp_models.search.relaxators.ramp_box_overestimator import new_overestimator
from ramp_models.search.relaxators.ramp_box_root import RootReduction

# These affect only speed.
_LEAST_AGGREGATED = 40  # points across a kink, for one overestimator of their concave parts
_AGGREGATED_FEATURES = range(3, 11)
_LIGHT = 0.05  # of the level: a heavier point keeps its own chord
_REDUCED_FEATURES = range(4, 7)  # with fewer the proof is quick, and with more too far off, for reducing the root
_LEAST_REDUCED = 700  # points
_FINEST = 1e-14  # of a box
_JUMP_LEAF = 1e-1  # times the size of a count's leaves, as conflict search costs more among ramps
_RAMP_LEAF = 1e-3

_STEP_RUN = 1e-12  # a step is at least the ramp that rises over this much of a margin


class RampBoxRelaxator(BoxRelaxator):
    @cached_property
    def _workspaces(self) -> dict[int, RampWorkspace]:
        return Workspaces(self._workspace)

    def _blocks(self) -> PointBlocks:
        points = self.points
        boxes = self.boxes
        count, width = boxes.rows.shape
        height = width + len(points.quotas) + 4
        size = -(-count // 8) * 8
        depths = int(math.log(count + 8, 1 / SHRINKAGE)) + 2
        memory = aligned_zeros(int(height * size / (1 - SHRINKAGE)) + 1)
        spare = aligned_zeros(8, size)
        first = memory[: height * size].reshape(-1, size)[:, :count]
        first[:width] = boxes.rows.T
        first[width:SIDES] = points.quotas
        first[SIDES] = boxes.sides
        first[KINKS] = boxes.sides - points.caps * boxes.factors
        first[COSTS] = points.costs / boxes.factors
        steps = np.flatnonzero(points.caps == 0)
        first[KINKS, steps] -= _STEP_RUN
        first[COSTS, steps] = points.costs[steps] / (first[SIDES, steps] - first[KINKS, steps])
        sloped = np.zeros((depths, width + 1))
        sloped_errors = np.zeros((depths, width + 1))
        if points.linear.any():
            sloped[0] = boxes.geometry.linear
            sloped_errors[0] = boxes.geometry.linear_errors
        return PointBlocks(
            light=_LIGHT,
            rounding=(count + width + 16) * EPSILON,
            memory=memory,
            starts=np.zeros(depths, dtype=np.int64),
            sizes=np.full(depths, size),
            lost=np.full(depths, self.points.constant),
            sloped=sloped,
            sloped_errors=sloped_errors,
            rooms=np.tile(points.quota_limits * (1 + 1e-9), (depths, 1)),
            ranges=spare[:4],
            least_margins=spare[0],
            greatest_margins=spare[1],
            term_sizes=spare[2],
            reaches=spare[3],
            least_multipliers=spare[4],
            greatest_multipliers=spare[5],
            steps=spare[6],
            breakpoints=spare[7],
            chosen=np.zeros(size + 1, dtype=np.uint32),
        )

    def _new_leaves(self, width: int) -> Leaves:
        """The envelopes close on ramps, but a step or a quota stays open in a box however small."""
        if self.has_labels:
            return new_leaves(_FINEST, 64, width)
        leaves = super()._new_leaves(width)
        has_jumps = len(self.points.quotas) or not self.points.caps.all()
        return leaves._replace(smallest=leaves.smallest * (_JUMP_LEAF if has_jumps else _RAMP_LEAF))

    def _workspace(self) -> RampWorkspace:
        points = self.points
        geometry = self.boxes.geometry
        blocks = self._blocks()
        padded = len(blocks.steps)
        size = self.boxes.size
        width = ramp_width(size)
        least_stake = 0.0
        if points.linear.any():
            least_stake = abs(self._level - geometry.linear[-1]) + np.abs(geometry.linear[:-1]).sum()
        aggregates = size - 2 in _AGGREGATED_FEATURES and points.prices.min() < _LIGHT * max(self._level, least_stake)
        # The kinks are on both sides of 0, which gives s more to do than a count does.
        influence = np.append(geometry.influence[:-1], (1.6 if aggregates else 1.3) * geometry.influence[-1])
        return RampWorkspace(
            geometry=geometry._replace(influence=influence),
            blocks=blocks,
            overestimator=new_overestimator(padded if aggregates else 0, size),
            least_aggregated=_LEAST_AGGREGATED if aggregates else padded + 1,
            least_stake=float(least_stake),
            leaves=self._new_leaves(width),
            stack=np.empty((DEPTH, width)),
            duals=np.zeros(len(geometry.constraints)),
            gradient=np.zeros(size),
            signs=np.zeros(size),
            step_sizes=np.zeros(size),
            ahead=np.zeros(size),
            values=aligned_zeros(padded),
            plane=np.zeros(size),
        )

    def divide(self, slot: int, nodes: Floats, plunge: Plunge, leaves: Leaves) -> Floats:
        left = run_kernel(ramp_box_kernel.explore, self._workspaces[slot]._replace(leaves=leaves), nodes, plunge)
        # The next plunge has only the first block.
        left[:, BLOCK] = 0
        leaves.nodes[: leaves.filled[0], BLOCK] = 0
        return left

    def explore(self, slot: int, nodes: Floats, plunge: Plunge) -> PlungeResult:
        workspace = self._workspaces[slot]
        leaves = self._fenced(workspace.leaves)
        left = self.divide(slot, nodes, plunge, leaves)
        offer = None
        if plunge.found:
            offer = partial(self.offer, self.points.lifted(self.boxes.chart @ workspace.plane))
        if self.has_labels:
            plunge.dropped = leaves.nodes[: leaves.filled[0], BOUND].min(initial=plunge.dropped)
            return PlungeResult([Stack(self.explore, left)], offer)
        settled = self._settled(slot, left, leaves, plunge)  # which only opens its nodes, once a plane is found
        return replace(settled, offer=offer or settled.offer)

    @cached_property
    def _count(self) -> CountBoxRelaxator:
        """For the count relaxation, on the same axes."""
        geometry = self.boxes.geometry
        free = geometry._replace(penalties=0 * geometry.penalties, constraints=geometry.constraints[:0])
        count = CountBoxRelaxator(self.state, self.points.count_relaxation(), self._level)
        count.boxes = replace(self.boxes, limits=np.inf * self.boxes.limits, geometry=free, scale_free=True)
        return count

    def faces(self) -> Floats:
        return ramp_nodes(super().faces(), self.boxes.size)

    def root_stack(self) -> Stack:
        roots = super().root_stack()
        if self.has_labels and self.points.d in _REDUCED_FEATURES and len(self.points.rows) >= _LEAST_REDUCED:
            return RootReduction(roots, self._count).first_stand_in()
        return roots

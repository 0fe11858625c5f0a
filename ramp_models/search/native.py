"""Runs the searches' dives on all the threads allowed, sharing one incumbent and one bound."""

import math
import os
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace

import numpy as np

from ramp_backends.adapter import Settings, Stop
from ramp_models.blas import one_blas_thread
from ramp_models.incumbent import FramedIncumbent
from ramp_models.problems import LinearSeparation
from ramp_models.problems.region import UNDECIDED, Region
from ramp_models.search import portfolio
from ramp_models.search.companion import Companion
from ramp_models.search.dive import Harvest, Tally, new_tally
from ramp_models.search.neighbourhood import neighbourhood
from ramp_models.search.tree import Tree

LEAST_DIVE, _MOST_DIVE = 300_000, 20_000_000  # work: dives lengthen as the search goes on
_ALONE = 2_000_000  # work before other threads are worth waking
_MOST_CUTS = 300  # handed to an engine, which keeps the model within the free licences
WORK_LIMIT = "work limit"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class NativeSearch:
    """With `heuristic`, descent gives the start. `only` names a single search."""

    def __init__(self, incumbent: FramedIncumbent, settings: Settings, heuristic: bool, only: str | None) -> None:
        self._incumbent, self._ledger, self._settings, self._only = incumbent, incumbent.ledger, settings, only
        self._companion = Companion(incumbent, settings.seed, heuristic)
        portfolio.check_choice(incumbent.problem, only)
        self._portfolio: portfolio.Portfolio | None = None
        self._trees: list[Tree] = []
        self._work = self._promised_nodes = 0
        self._whole_counts = isinstance(problem := incumbent.problem, LinearSeparation) and problem.counts_whole_points

    def _cutoff(self) -> float:
        level, given = self._incumbent.level, self._settings.cutoff
        # Half of the gap is kept back, so that the answer is well within it.
        own = min(level * (1 - self._settings.gap / 2), level - 1 + 1e-3 if self._whole_counts else level)
        return own if given is None else min(own, given + 1e-6 * abs(given))

    @property
    def bound(self) -> float:
        return max((min(tree.bound, self._cutoff()) for tree in self._trees), default=0.0)

    def _begin(self) -> None:
        incumbent, ledger = self._incumbent, self._ledger
        self._companion.start(in_full=self._settings.node_limit is not None or not portfolio.within_reach(incumbent))
        if not ledger.out_of_time and self._settings.node_limit != 0:
            self._companion.ensure_plane()
            if portfolio.within_reach(incumbent) and not ledger.proved:
                with ledger.timing("search"):
                    self._portfolio = portfolio.Portfolio(incumbent, self._settings, self._only)
                self._trees = self._portfolio.trees

    def _stop(self, most_work: float) -> str | None:
        settings, nodes = self._settings, self._ledger.stats.search_nodes
        settled = self._incumbent.problem.rounded_bound(self.bound) >= self._cutoff()
        if self._ledger.proved or (self._trees and settled):
            beyond = settled and settings.cutoff is not None and settings.cutoff <= self.bound
            return Stop.CUTOFF if beyond else Stop.GAP
        if self._ledger.out_of_time:
            return Stop.TIME_LIMIT
        if settings.node_limit is not None and nodes >= settings.node_limit:
            return Stop.NODE_LIMIT
        if not self._trees:
            self._ledger.reason = "the data is too large for an exact search"
            return Stop.PRECISION
        # A search that ends unsettled met the limit of precision. The other gets as much work again, and some.
        unsettled = [tree.work for tree in self._trees if tree.finished]
        if len(unsettled) == len(self._trees) or (unsettled and self._work > 2 * max(unsettled) + 2e9):
            return Stop.PRECISION
        return WORK_LIMIT if self._work >= most_work else None

    def _new_tally(self) -> Tally:
        limit = self._settings.node_limit
        nodes = 2**40 if limit is None else limit - self._ledger.stats.search_nodes - self._promised_nodes
        tally = new_tally(
            self._incumbent.level, self._cutoff(), int(np.clip(self._work / 8, LEAST_DIVE, _MOST_DIVE)), nodes
        )
        self._promised_nodes += 0 if limit is None else nodes
        return tally

    def _collect(self, tree: Tree, slot: int, tally: Tally, harvest: Harvest) -> None:
        tree.floor = min(tree.floor, tally.floor)
        tree.give_back(slot, harvest.batches)
        work = tally.work + 50_000  # a dive's share of Python
        tree.work, self._work = tree.work + work, self._work + work
        self._ledger.stats.search_nodes += int(tally.nodes)
        self._promised_nodes -= 0 if self._settings.node_limit is None else tally.node_limit
        if harvest.offer is not None and harvest.offer():
            self._companion.refit()
        self._companion.keep_up(self._work)

    def _dive(self, pool: ThreadPoolExecutor, threads: int, report_bound: bool, most_work: float) -> str:
        running: dict[Future[Harvest], tuple[Tree, int, Tally]] = {}
        idle = list(range(threads))[::-1]
        while (stop := self._stop(most_work)) is None or running:
            while stop is None and idle and self._portfolio and (tree := self._portfolio.next_tree()):
                if (tally := self._new_tally()).node_limit <= 0:
                    break
                batch = tree.take(slot := idle[-1])
                if threads == 1 or self._work < _ALONE:
                    self._collect(tree, slot, tally, batch.explore(slot, batch.nodes, tally))
                    break
                running[pool.submit(batch.explore, idle.pop(), batch.nodes, tally)] = tree, slot, tally
            for future in wait(running, return_when=FIRST_COMPLETED).done if running else ():
                tree, slot, tally = running.pop(future)
                self._collect(tree, slot, tally, future.result())
                idle.append(slot)
            if report_bound:
                self._incumbent.set_bound(self.bound)
        return stop

    @one_blas_thread()
    def run(self, report_bound: bool, most_work: float = math.inf) -> str:
        """Search until proof or a limit, and say which."""
        self._begin()
        threads = self._settings.threads or _cores()
        with self._ledger.timing("search"), ThreadPoolExecutor(threads) as pool:
            stop = self._dive(pool, threads, report_bound, most_work)
            self._ledger.steps += [tree.search.name for tree in self._trees if tree.begun]
            bound = self.bound
            if self._portfolio and self._portfolio.directions:
                self._portfolio.directions.space.refit()
            if report_bound:
                self._incumbent.set_bound(bound)
        return stop

    def remainder(self) -> tuple[Region, float, float]:
        """A region for an engine, a bound on the planes inside it, and one on the planes outside."""
        incumbent, problem = self._incumbent, self._incumbent.problem
        if not self._trees:
            if self._ledger.proved:
                return neighbourhood(incumbent), 0.0, math.inf
            return Region.everything(problem.n, problem.d), 0.0, math.inf
        tree, cutoff = max(self._trees, key=lambda tree: tree.bound), self._cutoff()
        region, inside = neighbourhood(incumbent), 0.0
        batches = [batch for batch in tree.open_batches() if batch.nodes[:, 0].min() < cutoff]
        if problem.rounded_bound(tree.floor) < cutoff:  # unsettled nodes were dropped, so the engine gets everything
            batches = tree.search.roots()
        if batches:
            hull, inside = tree.search.hull(batches), tree.bound
            lost = problem.outliers(incumbent.plane or problem.trivial_plane())
            decisions = np.where(hull.decisions == 1 + lost, hull.decisions, UNDECIDED)
            region = Region(np.minimum(region.lower, hull.lower), np.maximum(region.upper, hull.upper), decisions)
        if self._portfolio and (directions := self._portfolio.directions):
            region = replace(region, cuts=directions.space.cuts(_MOST_CUTS if batches else 6 * problem.d))
        return region, inside, cutoff

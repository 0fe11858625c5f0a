"""The debug solution survives each source of bounds, and is lost once that source is made to lie."""

from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest

import ramp_models as rm
from campaign.problems import as_if_large
from ramp_backends.core.debug import DebugSolutionLost, debug_solution
from ramp_models import search
from ramp_models.search import native
from ramp_models.search.bounds import count, decomposition_batch, deepening
from ramp_models.search.relaxators import (
    conflict,
    count_box,
    cover,
    direction,
    ramp_box,
    ramp_box_root,
    supports_supersets,
)

DATA = rm.data.type_b(24, 2, outliers=0, seed=1)
RAMP = rm.RampLoss(*DATA)
STEP = rm.HardMargin(*DATA, C=10)
SPARSE = rm.RampLoss(*rm.data.type_b(24, 4, outliers=0, seed=1), max_features=2)
NORM = rm.NormSeparation(*DATA)


def after(owner, name, change):
    """A mutant that changes what a function returns."""

    def mutate(monkeypatch):
        honest = getattr(owner, name)
        if isinstance(honest, property):
            monkeypatch.setattr(owner, name, property(lambda self: change(honest.fget(self))))
        else:
            monkeypatch.setattr(owner, name, lambda *arguments: change(honest(*arguments)))

    return mutate


def pruning_early(module, share=0.98):
    """A mutant whose kernel prunes a little below the cutoff."""

    def mutate(monkeypatch):
        honest = module.run_kernel

        def run_kernel(explore, workspace, nodes, plunge):
            cutoff = plunge.cutoff
            plunge.cutoff = share * cutoff
            left = honest(explore, workspace, nodes, plunge)
            plunge.cutoff = cutoff
            plunge.dropped = max(plunge.dropped, cutoff)
            return left

        monkeypatch.setattr(module, "run_kernel", run_kernel)

    return mutate


def overloading_points(monkeypatch):
    monkeypatch.setattr(cover.CoverRelaxator, "_capacities", np.full(STEP.n, 3.0))


def natively(problem, name, solve=rm.solve, nodes=3000):
    def run():
        solve(problem, backend="native", options={"search": name}, start=None, threads=1, node_limit=nodes)

    return problem, run


def tightened(problem):
    """After one short job, so that most of the proof is left."""

    def run():
        with patch.object(native, "_ON_THREADS", replace(native._ON_THREADS, least_job=6000)):
            rm.solve(problem, backend="highs", start=None, threads=1, node_limit=20)

    return problem, run


def raised_ranks(ranks):
    return [rank._replace(weight=rank.weight + 3) for rank in ranks]


MUTANTS = {
    "ramp box": (natively(RAMP, "box"), pruning_early(ramp_box)),
    "root reduction": (natively(RAMP, "box", as_if_large, 20_000), after(ramp_box_root, "_on_faces", np.zeros_like)),
    "count box": (natively(STEP, "box"), pruning_early(count_box, 0.7)),
    "conflict": (natively(RAMP, "conflict"), pruning_early(conflict)),
    "direction": (natively(NORM, "direction"), pruning_early(direction)),
    "supersets": (natively(SPARSE, "trees"), pruning_early(supports_supersets, 0.1)),
    "deepening": (natively(RAMP, "ladder"), after(deepening.Deepening, "bound", lambda bound: 1.5 * bound)),
    "groups": (natively(RAMP, "groups"), after(decomposition_batch._Subproblem, "counted", lambda bound: 2 * bound)),
    "counts": (natively(RAMP, "counts"), after(count.OnTheCount, "_errors", lambda errors: 2 * errors)),
    "cover": (natively(STEP, "cover", nodes=10), overloading_points),
    "rank cuts": (tightened(STEP), after(count.OnTheCount, "ranks", raised_ranks)),
    "region": (tightened(RAMP), after(native, "engine_region", lambda box: replace(box, upper=box.lower + 1e-3))),
}


@pytest.fixture(autouse=True)
def _brief_tightening(monkeypatch):
    monkeypatch.setattr("ramp_models.exact.problems.TIGHTENING_WORK", 1)
    monkeypatch.setattr("ramp_models.exact.routing._RELAXATION_WORK", 1)


def survives_only_the_truth(best, point, run, mutate, monkeypatch):
    with debug_solution(best.objective, 1e-6 * best.objective, point):
        run()
        mutate(monkeypatch)
        with pytest.raises(DebugSolutionLost):
            run()


@pytest.mark.parametrize("source", MUTANTS)
def test_a_false_bound_is_caught(source, monkeypatch):
    (problem, run), mutate = MUTANTS[source]
    best = rm.solve(problem, gap=1e-8)
    survives_only_the_truth(best, best.hyperplane, run, mutate, monkeypatch)


def test_a_false_enclosure_is_caught(monkeypatch):
    model = RAMP.formulate()
    model.require(model["z"][::2] == model["z"][1::2])
    best = rm.solve(model, backend="highs", gap=1e-8)
    run = partial(rm.solve, model, backend="highs", threads=1, node_limit=20, cutoff=2 * best.objective)
    collapsed = after(search, "enclosure", lambda box: np.array([box[0], box[0]]))
    survives_only_the_truth(best, best.values, run, collapsed, monkeypatch)

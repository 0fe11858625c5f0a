"""Each task's own bound and ranks against enumeration, after every job. A result would hide them behind its plane."""

import math

import numpy as np
import pytest

import ramp_models as rm
from awkward import HUGE, SHAPES, awkward_data, extreme_weights, with_huge_cells
from oracles import assert_proved, assert_true, optimum
from ramp_backends.core.task import Budget
from ramp_backends.core.tree import Tree
from ramp_models.search.plugins import BOUNDS, SolveContext
from ramp_models.search.relaxators.choice import relaxators
from ramp_models.search.relaxators.cover import cover_tree
from ramp_models.states.original import OriginalState
from ramp_models.states.plane import PlaneState

FORCED = ["ladder", "groups", "counts", "cover"]


def varied_problem(case):
    random = np.random.default_rng(case)
    kind, d = case % 3, int(random.integers(1, 3))
    X, y = awkward_data(random, SHAPES[case % len(SHAPES)], 9 if kind == 0 else 14, d)
    X = with_huge_cells(random, X, random.choice(HUGE)) if random.random() < 0.25 else X
    weights = [None, random.integers(1, 4, len(y)), random.lognormal(size=len(y)), extreme_weights(random, len(y))]
    variant = {"weights": weights[random.integers(4)], "max_features": random.choice([None, None, 1])}
    variant |= {"C": random.choice([0.1, 1, 100]), "penalty": random.choice(["l1", "l2", "l2"])} if kind < 2 else {}
    variant |= {"cap": random.choice([0.5, 1.5, 2, 2, 4])} if kind == 0 else {}
    problem = (rm.RampLoss, rm.HardMargin, rm.LinearSeparation)[kind](X, y, **variant)
    return problem.with_signs(random.choice([-1, 0, 1], d)) if random.random() < 0.25 else problem


def least_errors(problem, points):
    """The fewest errors on these points, by weight, among the planes that ranks must hold for."""
    if np.ptp(problem.y[points]) == 0:
        return 0
    part = problem.replace(X=problem.X[points], y=problem.y[points], weights=problem.weights[points])
    if isinstance(problem, rm.LinearSeparation):
        return optimum(part)
    return optimum(rm.LinearSeparation(part.X, part.y, weights=part.weights, max_features=part.max_features))


def one_job(task, budget):
    job = task.next_job(budget)
    if job is not None:
        job.finish(job.run())


def test_no_task_ever_passes_the_optimum(case):
    problem = varied_problem(case)
    best, state = optimum(problem), PlaneState(problem, OriginalState("native"))
    state.offer_start(problem.trivial_plane())
    trees = [Tree(relaxator, state) for relaxator in relaxators(state)]
    context = SolveContext(state, case, trees)
    bounds = [task for name in BOUNDS for task in context.forced_bounds(name)]
    for task in [*bounds[::-1], *trees]:  # the trees come last, so the others have a poor incumbent to prune at
        for _ in range(16):
            one_job(task, Budget(0, 100_000, 1000, 3e7 if case % 2 else math.inf))
            assert state.outward(task.bound) <= best * (1 + 1e-7), task.name
    for points, rank in [rank for task in context.rank_sources() for rank in task.ranks()][:8]:
        assert rank <= least_errors(problem, points) * (1 + 1e-7)


@pytest.mark.parametrize("name", FORCED)
@pytest.mark.parametrize("kind", [rm.RampLoss, rm.HardMargin, rm.LinearSeparation])
def test_a_forced_method_gives_a_bound_and_then_leaves_the_proof_to_the_trees(kind, name):
    problem = kind(*rm.data.type_b(120, 3, seed=1))
    best, options = rm.solve(problem).objective, {"search": name}
    short = rm.solve(problem, options=options, node_limit=3000 if name == "ladder" else 400, threads=1)
    assert_true(short, problem, best)
    assert short.bound > 0.1 * best
    small = kind(*rm.data.type_b(12, 2, seed=1))
    assert_proved(rm.solve(small, options=options, threads=2), small, rm.solve(small).objective)


@pytest.mark.parametrize("seed", range(12))
def test_overlapping_conflicts_close_in_on_the_optimum_from_below(seed):
    """Without an incumbent near it, so that only its own tree over penalties and points holds the bound down."""
    random = np.random.default_rng(seed)
    X, y = random.integers(0, 2 + seed % 2, (20, 4)), random.permutation(20) % 2
    weights = [None, random.integers(1, 4, 20), random.lognormal(sigma=0.5, size=20)][seed % 3]
    problem = rm.HardMargin(
        X, y, C=[1, 4, 100][seed // 2 % 3], penalty="l1" if seed % 4 == 1 else "l2", weights=weights
    )
    problem = rm.LinearSeparation(X, y, weights=weights) if seed >= 9 else problem
    best, state = rm.solve(problem, options={"search": "trees"}), PlaneState(problem, OriginalState("native"))
    state.offer_start(problem.trivial_plane())
    cover = cover_tree(state, seed)
    for _ in range(40):
        one_job(cover, Budget(0, 0, 1))
        assert state.outward(cover.bound) <= best.objective * (1 + 1e-7)
    assert state.outward(cover.bound) >= 0.7 * best.objective


def test_the_count_of_errors_takes_a_budget_of_no_feature():
    problem = rm.RampLoss(*rm.data.type_a(12, 2), max_features=1).replace(max_features=0)
    context = SolveContext(PlaneState(problem, OriginalState("native", None)), 0, [])
    assert 0 < context.count.state.level < math.inf

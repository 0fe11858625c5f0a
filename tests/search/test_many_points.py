"""The parts of box search that only large instances get."""

from functools import wraps

import numpy as np
import pytest

import ramp_models as rm
from campaign.cluster import in_parcels
from campaign.problems import as_if_large
from oracles import optimum
from ramp_backends.core.debug import debug_solution
from ramp_backends.core.state import SolveState
from ramp_backends.core.task import Budget
from ramp_backends.core.tree import Tree
from ramp_models.bench.yardstick.models import maximum_score
from ramp_models.cluster.parcels import pack, unpack
from ramp_models.search.points import Points
from ramp_models.search.relaxators import box_geometry, ramp_box
from ramp_models.search.relaxators.box_kernel import new_leaves
from ramp_models.search.relaxators.choice import relaxators
from ramp_models.search.relaxators.plunge import new_plunge
from ramp_models.search.relaxators.ramp_box_root import RootReduction
from ramp_models.states.plane import PlaneState

BOX = {"backend": "native", "options": {"search": "box"}, "start": None, "threads": 1}


@pytest.mark.parametrize("variant", [{}, {"penalty": "l1"}, {"cap": 0.5}, {"cap": 4, "C": 30}])
def test_the_overestimator_and_root_reduction_keep_the_optimum_of_enumeration(case, variant):
    random = np.random.default_rng(case)
    X, y = random.integers(-3, 4, (9, 2)) / random.choice([1, 0.7]), np.resize([1, -1], 9)
    problem = rm.RampLoss(X, y, weights=random.integers(1, 4, 9), **variant)
    result, best = as_if_large(problem, **BOX), optimum(problem)
    assert result.status == "optimal"
    assert result.bound <= best * (1 + 1e-9) <= result.objective * (1 + 2e-9)


@pytest.mark.parametrize("d", [3, 6, 10])
@pytest.mark.parametrize("variant", [{}, {"penalty": "l1", "cap": 0.7}, {"cap": 3}])
def test_no_box_loses_a_plane_that_is_just_below_the_cutoff(variant, d):
    problem = rm.RampLoss(*rm.data.type_b(6000 // d, d), **variant)
    random = np.random.default_rng(0)
    for plane in random.normal(size=(12, d + 1)) * random.choice([0.3, 2, 10], (12, 1)):
        level = problem.objective(rm.Hyperplane.of(plane)) * (1 + 1e-9)
        relaxator = ramp_box.RampBoxRelaxator(PlaneState(problem, SolveState()), Points.of(problem), level)
        point = np.append(np.linalg.solve(relaxator.boxes.chart[:, :-1], plane), 1)
        point /= np.abs(point).max()
        nodes = relaxator.faces()
        for _ in range(20 * d):
            lower, upper = relaxator.boxes.corners(nodes)
            nodes = nodes[np.all((lower <= point) & (point <= upper), axis=1)][:1]
            assert len(nodes)
            nodes = relaxator.divide(0, nodes, new_plunge(0.0, level, 10**9, 1), new_leaves(0.0, 1, nodes.shape[1]))


def test_the_overestimator_proves_the_same_optimum_in_far_fewer_nodes(monkeypatch):
    problem = rm.RampLoss(*rm.data.type_b(1000, 3, seed=7))
    aggregated = rm.solve(problem, **BOX)
    monkeypatch.setattr(ramp_box, "_LEAST_AGGREGATED", 10**9)
    chords = rm.solve(problem, **BOX)
    assert (aggregated.status, aggregated.objective) == ("optimal", pytest.approx(chords.objective, rel=1e-4))
    assert aggregated.stats.search_nodes < 0.7 * chords.stats.search_nodes


@pytest.mark.parametrize("threads", [1, 2])
def test_root_reduction_keeps_the_optimum_of_unbalanced_classes(monkeypatch, threads):
    X, y = rm.data.type_a(3000, 4, seed=3)
    kept = (y > 0) | (np.arange(3000) % 2 == 0)
    problem = rm.RampLoss(X[kept], y[kept])
    narrow = RootReduction._narrowed_roots
    faces = []

    def watched(reduction, hulls):
        roots = narrow(reduction, hulls)
        faces.append([np.subtract(*reduction._directions(one.nodes)).sum() for one in (roots, reduction._roots)])
        return roots

    monkeypatch.setattr(RootReduction, "_narrowed_roots", watched)
    # No direction can be ruled out unless the start beats giving up a class.
    start = rm.heuristic(rm.RampLoss(X, y)).hyperplane
    narrowed = rm.solve(problem, **BOX | {"threads": threads, "start": start})
    assert faces[0][0] / faces[0][1] < 0.9  # the total length of the sides
    monkeypatch.setattr(ramp_box, "_REDUCED_FEATURES", ())
    whole = rm.solve(problem, **BOX)
    assert (narrowed.status, narrowed.objective) == ("optimal", pytest.approx(whole.objective, rel=1e-4))
    assert narrowed.bound <= whole.objective


@pytest.mark.parametrize("variant", [{}, {"max_features": 3}])
@pytest.mark.parametrize("seed", range(3))
def test_root_reduction_goes_to_a_clusters_workers(monkeypatch, variant, seed):
    problem = rm.RampLoss(*rm.data.type_b(150, 4, seed=seed), **variant)
    best = rm.solve(problem, threads=1)
    explore = RootReduction._explore
    collect = RootReduction._collect
    explored = []
    collected = []
    monkeypatch.setattr(RootReduction, "_explore", wraps(explore)(lambda *a: explored.append(a[0]) or explore(*a)))
    monkeypatch.setattr(RootReduction, "_collect", wraps(collect)(lambda *a: collected.append(a[0]) or collect(*a)))
    monkeypatch.setattr(ramp_box, "_REDUCED_FEATURES", (3, 4))
    monkeypatch.setattr(ramp_box, "_LEAST_REDUCED", 0)
    result = in_parcels(rm.solve, 3, 30_000, problem, **BOX)
    assert (result.status, result.objective) == ("optimal", pytest.approx(best.objective, rel=2e-4))
    assert collected
    assert set(explored) - set(collected)  # copies
    with debug_solution(best.objective, 1e-6 * best.objective, best.hyperplane):
        in_parcels(rm.solve, 3, 30_000, problem, time_limit=1.5, **BOX)


@pytest.mark.parametrize("jobs", [10, 25, 60])
def test_a_search_that_a_worker_began_comes_home_whole(monkeypatch, jobs):
    """As a group's does, perhaps in the middle of a round of root reduction."""
    monkeypatch.setattr(ramp_box, "_LEAST_REDUCED", 0)
    problem = rm.RampLoss(*rm.data.type_b(150, 4, seed=0))
    best = rm.solve(problem)
    state = PlaneState(problem, SolveState())
    state.offer(state.inward(rm.Hyperplane.of(0.55 * best.hyperplane.vector)))
    tree = Tree(relaxators(state, "box")[0], state)
    for _ in range(jobs):
        job = tree.next_job(Budget(0, 300_000, 2**40))
        job.finish(job.run())
    before = {batch.nodes.explore.func.__self__ for batch in tree.open_batches()}.pop()
    tree, after = unpack(pack((tree, before), [], outward=False)[0], [])[0]
    held = [sum(len(leaves.boxes) for leaves in one._round.leaves) for one in (before, after)]
    assert held[0] == held[1] > 0
    while job := tree.next_job(Budget(0, 20_000_000, 2**40)):
        job.finish(job.run())
    assert tree.state.outward(tree.bound) == pytest.approx(best.objective, rel=2e-4)


def test_sheared_axes_prove_the_same_count_in_fewer_nodes(monkeypatch):
    problems = [rm.LinearSeparation(*rm.data.type_b(120, 6, seed=seed)) for seed in range(6)]
    sheared = [rm.solve(problem, **BOX) for problem in problems]
    monkeypatch.setattr(box_geometry, "_LEAST_SHEARED", 100)
    whitened = [rm.solve(problem, **BOX) for problem in problems]
    assert [(one.status, one.objective) for one in sheared] == [("optimal", one.objective) for one in whitened]
    assert sum(one.stats.search_nodes for one in sheared) < sum(one.stats.search_nodes for one in whitened)


@pytest.mark.parametrize("seed", range(3))
def test_columns_that_most_rows_hardly_feel_do_not_stall_the_boxes(seed):
    random = np.random.default_rng(seed)
    rare = np.where(random.random((800, 2)) < 0.2, random.integers(1, 4, (800, 2)), 1e-3 * random.normal(size=(800, 2)))
    X = np.column_stack([random.normal(size=(800, 2)), rare])
    y = np.sign(X @ [1, 0.7, 0.2, -0.2] + 0.7 * random.normal(size=800))
    result = rm.solve(maximum_score(X, y, 3, quadratic=False), node_limit=500_000, **BOX)
    assert result.status == "optimal"

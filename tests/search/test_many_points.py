"""The parts of box search that only large instances get."""

import numpy as np
import pytest

import ramp_models as rm
from campaign.problems import as_if_large
from oracles import optimum
from ramp_models.search import box, cells
from ramp_models.search.cell_kernel import new_leaves
from ramp_models.search.dive import new_tally
from ramp_models.search.points import Points

BOX = {"backend": "native", "options": {"search": "box"}, "start": None, "threads": 1}


@pytest.mark.parametrize("variant", [{}, {"penalty": "l1"}, {"cap": 0.5}, {"cap": 4, "C": 30}])
def test_bends_and_bearings_keep_the_optimum_of_enumeration(case, variant):
    random = np.random.default_rng(case)
    X, y = random.integers(-3, 4, (9, 2)) / random.choice([1, 0.7]), np.resize([1, -1], 9)
    problem = rm.RampLoss(X, y, weights=random.integers(1, 4, 9), **variant)
    result, best = as_if_large(problem, **BOX), optimum(problem)
    assert result.status == "optimal"
    assert result.bound <= best * (1 + 1e-9) <= result.objective * (1 + 2e-9)


@pytest.mark.parametrize("variant", [{}, {"penalty": "l1", "cap": 0.7}, {"cap": 3}])
def test_no_cell_loses_a_plane_that_is_just_below_the_cutoff(variant):
    problem, random = rm.RampLoss(*rm.data.type_b(2000, 3), **variant), np.random.default_rng(0)
    for plane in random.normal(size=(12, 4)) * random.choice([0.3, 2, 10], (12, 1)):
        level = problem.objective(rm.Hyperplane.of(plane)) * (1 + 1e-9)
        search = box.RampBoxSearch(Points.of(problem), level, lambda _: False)
        point = np.append(np.linalg.solve(search.cells.axes, plane), 1)
        point, nodes = point / np.abs(point).max(), search.faces()
        for _ in range(60):
            nodes = nodes[np.all((nodes[:, 1:6] <= point) & (point <= nodes[:, 6:11]), axis=1)][:1]
            assert len(nodes)
            nodes = search.divide(0, nodes, new_tally(0.0, level, 10**9, 1), new_leaves(0.0, 1, nodes.shape[1]))


def test_bends_prove_the_same_optimum_in_far_fewer_nodes(monkeypatch):
    problem = rm.RampLoss(*rm.data.type_b(1000, 3, seed=7))
    bent = rm.solve(problem, **BOX)
    monkeypatch.setattr(box, "_LEAST_BENT", 10**9)
    chords = rm.solve(problem, **BOX)
    assert (bent.status, bent.objective) == ("optimal", pytest.approx(chords.objective, rel=1e-4))
    assert bent.stats.search_nodes < 0.7 * chords.stats.search_nodes


@pytest.mark.parametrize("threads", [1, 2])
def test_bearings_keep_the_optimum_of_unbalanced_classes(monkeypatch, threads):
    X, y = rm.data.type_a(3000, 4, seed=3)
    kept = (y > 0) | (np.arange(3000) % 5 == 0)
    problem = rm.RampLoss(X[kept], y[kept])
    narrowed = rm.solve(problem, **BOX | {"threads": threads})
    monkeypatch.setattr(box, "_LEAST_POINTS_FOR_BEARINGS", {})
    whole = rm.solve(problem, **BOX)
    assert (narrowed.status, narrowed.objective) == ("optimal", pytest.approx(whole.objective, rel=1e-4))
    assert narrowed.bound <= whole.objective


def test_sheared_axes_prove_the_same_count_in_fewer_nodes(monkeypatch):
    problem = rm.LinearSeparation(*rm.data.type_b(120, 6, seed=5))
    sheared = rm.solve(problem, **BOX)
    monkeypatch.setattr(cells, "_LEAST_SHEARED", 100)
    whitened = rm.solve(problem, **BOX)
    assert (sheared.status, sheared.objective) == ("optimal", whitened.objective)
    assert sheared.stats.search_nodes < whitened.stats.search_nodes

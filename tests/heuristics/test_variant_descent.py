import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

import ramp_models as rm
from mixes import mixed_problem
from oracles import PROBLEMS, instance, optimum
from ramp_models.data import type_b


def test_any_mix_gives_a_feasible_plane_near_the_optimum():
    excess = []
    for seed in range(30):
        problem = mixed_problem(seed, n=8)
        result, best = rm.heuristic(problem), optimum(problem)
        if best < np.inf:
            assert problem.is_feasible(result.hyperplane)
            assert result.objective == problem.objective(result.hyperplane) >= best * (1 - 1e-6)
            excess.append((result.objective - best) / max(best, 1))
    assert np.mean(np.array(excess) < 1e-4) >= 0.9


def test_rows_that_no_plane_meets_give_no_solution():
    problem = rm.RampLoss(*instance(0, d=3), max_features=2).restricted([[1, 1, 0, 0], [-1, -1, 0, 0]], [1, 0])
    assert rm.heuristic(problem).status == rm.heuristic(problem.replace(max_features=None)).status == "no_solution"


@pytest.mark.parametrize("shape", [(900, 30), (150, 200), (100, 600)])
def test_with_a_cap_out_of_reach_the_one_norm_matches_a_linear_program(shape):
    n, d = shape
    random = np.random.default_rng(0)
    X = random.normal(size=shape)
    y = np.sign(X[:, :4].sum(axis=1) + random.normal(size=n))
    row = np.append([-1.0, -1.0], np.zeros(d - 1))
    problem = rm.RampLoss(X, y, 10 / n, penalty="l1", cap=1000).with_signs(np.ones(d)).restricted([row], -0.5)
    rows = np.vstack([np.hstack([problem.signed_rows(), np.eye(n)]), np.append(row, np.zeros(n))])
    bounds = [(0, None)] * d + [(None, None)] + [(0, None)] * n
    exact = linprog(np.r_[np.ones(d), 0, problem.costs], -rows, -np.append(np.ones(n), -0.5), bounds=bounds)
    result = rm.heuristic(problem)
    assert result.objective == pytest.approx(exact.fun, rel=3e-3)
    assert np.count_nonzero(result.hyperplane.w) <= np.count_nonzero(exact.x[:d]) + 3 * (d > 150)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["ramp", "hard-margin", "lsp"])
def test_a_budget_finds_the_features_that_matter(name, form):
    random = np.random.default_rng(0)
    X = random.normal(size=(1200, 450)) * (random.random((1200, 450)) < 0.2)
    X[:, [5, 77, 300]] = random.normal(size=(1200, 3))
    y = (X[:, [5, 77, 300]].sum(axis=1) > 0) ^ (random.random(1200) < 0.05)
    plane = rm.heuristic(PROBLEMS[name](form(X), y, max_features=3), effort="quick").hyperplane
    assert np.flatnonzero(plane.w).tolist() == [5, 77, 300]


@pytest.mark.parametrize("variant", [{"penalty": "l1"}, {"cap": 0.5}, {"cap": 4, "max_features": 2}])
def test_the_path_matches_separate_fits_of_a_variant(variant):
    (X, y), signs, Cs = type_b(150, 4), [1, -1, 0, 0], [8, 0.1, 1]
    for C, result in zip(Cs, rm.ramp_path(X, y, Cs, signs=signs, **variant), strict=True):
        problem = rm.RampLoss(X, y, C, **variant).with_signs(signs)
        assert problem.is_feasible(result.hyperplane)
        assert result.objective == problem.objective(result.hyperplane) <= 1.03 * rm.heuristic(problem).objective


@pytest.mark.parametrize("variant", [{}, {"max_features": 2}])
def test_a_start_is_never_made_worse(variant):
    problem = rm.HardMargin(*type_b(60, 4), **variant)
    start = rm.heuristic(problem).hyperplane
    assert rm.heuristic(problem, start=start, time_limit=0).objective <= problem.objective(start)
    assert rm.heuristic(problem, start=start.scaled(0.7)).objective < problem.objective(start.scaled(0.7))


@pytest.mark.parametrize("n", [120, 2000])
@pytest.mark.parametrize("name", ["ramp", "hard-margin", "lsp"])
def test_huge_cells_and_extreme_weights_do_not_drag_the_plane(name, n):
    X, y = type_b(n, 3)
    clean = rm.heuristic(PROBLEMS[name](X, y), effort="quick").hyperplane
    weights, coded = np.ones(n), X.copy()
    weights[np.argsort(PROBLEMS[name](X, y).margins(clean))[-n // 4]], weights[0] = 1e15, 1e-15
    coded[[1, 2, 3, 4], [0, 0, 1, 1]] = 1e18, -1e18, 1e9, 1e9
    for problem in (PROBLEMS[name](coded, y), PROBLEMS[name](X, y, weights=weights)):
        assert rm.heuristic(problem).objective <= 1.01 * problem.objective(clean)

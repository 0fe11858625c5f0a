"""Optima of tiny instances by enumeration. Nothing here uses the library's solvers."""

import itertools
import math

import numpy as np
from scipy.optimize import linprog

import ramp_models as rm


def instance(seed, n=10, d=2, shift=0.8):
    y = np.where(np.arange(n) % 2, 1, -1)
    return np.random.default_rng(seed).normal(size=(n, d)) + y[:, None] * shift / math.sqrt(d), y


def _rows(problem):
    return np.column_stack([problem.X - problem.X[0], np.ones(problem.n)]) * problem.y[:, None]


def _subsets(items, sizes):
    return itertools.chain.from_iterable(itertools.combinations(items, size) for size in sizes)


def _stationary_planes(rows, support, pulls):
    """For each pull, the plane that minimises `|w|^2/2 - pull @ (w, b)` with margin 1 on the support."""
    width, held = rows.shape[1], rows[list(support)]
    if np.linalg.matrix_rank(held) < len(held):
        return np.empty((0, width))
    # The pulls act only within the support's null space, which keeps a large C from drowning the margins.
    null = np.linalg.svd(held)[2][len(held) :]
    base = np.linalg.lstsq(held, np.ones(len(held)))[0]
    moves = np.linalg.solve(null[:, :-1] @ null[:, :-1].T, null @ (pulls - np.append(base[:-1], 0)).T)
    return base + moves.T @ null


def _penalised(problem):
    """An optimum is the SVM of its kept points: some have margin 1, and for the ramp some others pull at it."""
    rows, costs, best = _rows(problem), problem.C * problem.weights, math.inf
    ramp = isinstance(problem, rm.RampLoss)
    pulls = np.array(list(itertools.product([0, 1], repeat=problem.n))) * costs @ rows if ramp else 0 * rows[:1]
    for support in _subsets(range(problem.n), range(1, problem.d + 2)):
        planes = _stationary_planes(rows, support, pulls)
        margins = planes @ rows.T + 1e-10
        losses = np.clip(1 - margins, 0, 2) if ramp else margins < 1
        best = min(best, ((planes[:, :-1] ** 2).sum(axis=1) / 2 + losses @ costs).min(initial=math.inf))
    return best


def _linear(problem):
    rows = _rows(problem)
    rows /= np.maximum(np.abs(rows).max(axis=0), 1e-300)
    for dropped in sorted(_subsets(range(problem.n), range(problem.n)), key=lambda s: problem.weights[list(s)].sum()):
        kept = np.delete(rows, dropped, axis=0)
        if linprog(np.zeros(rows.shape[1]), -kept, -np.ones(len(kept)), bounds=(None, None)).status == 0:
            return problem.weights[list(dropped)].sum()
    raise AssertionError("one point is always separable")


def _norm(problem):
    """Some optimal plane passes through d affinely independent points (Plastria and Carrizosa)."""
    X = np.delete(problem.X - problem.X[0], problem.dropped_columns, axis=1)
    scale, d, best = np.abs(X).max(axis=0), X.shape[1], math.inf
    for through in itertools.combinations(range(problem.n), d):
        w = np.linalg.svd((X[list(through)] - X[through[0]]) / scale)[2][-1] / scale
        margins = problem.y * ((X - X[through[0]]) @ w) / np.linalg.norm(w, problem.q)
        best = min(best, *(problem.weights @ np.maximum(sign * margins, 0) for sign in (1, -1)))
    return best


def optimum(problem):
    if isinstance(problem, rm.NormSeparation):
        return _norm(problem)
    return _linear(problem) if isinstance(problem, rm.LinearSeparation) else _penalised(problem)


PROBLEMS = {
    "ramp": lambda X, y, **extra: rm.RampLoss(X, y, C=2, **extra),
    "hard-margin": lambda X, y, **extra: rm.HardMargin(X, y, C=3, **extra),
    "lsp": rm.LinearSeparation,
    "p=1": lambda X, y, **extra: rm.NormSeparation(X, y, p=1, **extra),
    "p=2": lambda X, y, **extra: rm.NormSeparation(X, y, p=2, **extra),
    "p=inf": lambda X, y, **extra: rm.NormSeparation(X, y, p=math.inf, **extra),
}
ENGINES = ["cbc", "scip", "highs", "gurobi", "cplex", "cvxpy"]


def assert_true(result, problem, best):
    """Nothing that the result says is false."""
    slack = 1e-6 * best + 1e-9
    assert result.bound <= best + slack
    if result.hyperplane is not None:
        assert result.objective == problem.objective(result.hyperplane)
        assert result.objective >= best - slack
    if result.status == "optimal":
        assert result.objective <= best * (1 + 1.01e-4) + slack


def assert_proved(result, problem, best):
    assert result.status == "optimal", result
    assert_true(result, problem, best)

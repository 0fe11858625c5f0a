"""Optima of tiny instances by enumeration, in exact arithmetic. Nothing here uses the library's solvers."""

import itertools
import math
from fractions import Fraction

import numpy as np
from scipy import sparse

import ramp_models as rm
from rational import fractions, normals, stationary, subsets, whole


def instance(seed, n=10, d=2, shift=0.8):
    y = np.where(np.arange(n) % 2, 1, -1)
    return np.random.default_rng(seed).normal(size=(n, d)) + y[:, None] * shift / math.sqrt(d), y


def _signed_rows(problem):
    X = problem.X.toarray() if sparse.issparse(problem.X) else problem.X
    return np.column_stack([X, np.ones(problem.n)]) * problem.y[:, None]


class _MarginProblem:
    """A plane is integers `(w, b, D)` with D > 0, which stand for `(w, b) / D`. A row's product with it is its slack.

    For a fixed set of outliers and of nonzero weights the problem is convex, and made of pieces that meet on the
    `walls`. So an optimum is a vertex of the walls, or for the 2-norm a stationary point on some of them.
    """

    def __init__(self, problem, most_outliers=None):
        self.n, self.d, self.most_outliers = problem.n, problem.d, most_outliers
        self.penalty, self.budget = problem.penalty, problem.max_features
        self.cap = Fraction(problem.cap) if isinstance(problem, rm.RampLoss) else None
        self.costs, self.cost_unit = whole(Fraction(problem.C) * fractions(problem.weights))
        self.points, self.unit = whole(np.column_stack([_signed_rows(problem), -np.ones(self.n)]))
        self.rows = whole(np.column_stack([problem.feasible_set.rows, -problem.feasible_set.sides]))[0]
        self.kinks = self.points.copy()
        if self.cap:
            self.kinks *= self.cap.denominator
            self.kinks[:, -1] += self.cap.numerator * self.unit

    def walls(self):
        axes = np.eye(self.d, self.d + 2, dtype=object)[: self.d if self.penalty != "l2" or self.budget else 0]
        kinks = self.kinks[: self.n if self.cap and self.most_outliers is not None else 0]
        return np.vstack([self.points, kinks, self.rows, axes])

    def penalties(self, planes):
        """Times `2 D**2`."""
        w = planes[:, : self.d]
        return (
            (w * w).sum(axis=1) if self.penalty == "l2" else 2 * abs(w * bool(self.penalty)).sum(axis=1) * planes[:, -1]
        )

    def least(self, planes, best):
        """The lesser of `best` and the value of the best feasible plane."""
        if best < math.inf:
            planes = planes[self.penalties(planes) * best.denominator < 2 * planes[:, -1] ** 2 * best.numerator]
        planes = planes[((planes[:, : self.d] != 0).sum(axis=1) <= (self.budget or self.d))]
        planes = planes[(planes @ self.rows.T >= 0).all(axis=1)]
        if self.most_outliers is not None:
            planes = planes[(planes @ self.kinks.T < 0).sum(axis=1) <= self.most_outliers]
        return min(best, self.least_value(planes)) if len(planes) else best

    def least_value(self, planes):
        shortfalls, scale = -(planes @ self.points.T), planes[:, -1]
        if self.cap:
            unit, most = self.unit * self.cap.denominator, self.cap.numerator * self.unit * scale[:, None]
            losses = np.clip(shortfalls * self.cap.denominator, 0, most) @ self.costs
        else:
            unit, losses = 1, (shortfalls > 0).astype(object) @ self.costs * scale
        above = self.penalties(planes) * unit * self.cost_unit + 2 * scale * losses
        below = 2 * scale**2 * unit * self.cost_unit
        chosen = np.argmin((above << 400) // below)
        return Fraction(above[chosen], below[chosen])

    def vertices(self):
        planes = normals(self.walls())
        planes = planes[planes[:, -1] != 0]
        return np.array_split(planes * np.sign(planes[:, -1:]), len(planes) // 500 + 1)

    def stationary_planes(self):
        """On each set of walls, with each set of the other points pulling, as those on the ramp's slope do."""
        walls, unit = self.walls(), self.unit * self.cost_unit
        hessian = np.diag(np.array([unit] * self.d + [0], dtype=object))
        for held in subsets(len(walls), range(1, self.d + 2)):
            free = [i for i in range(self.n) if i not in held] if self.cap and len(held) <= self.d else []
            pulls = np.column_stack([0 * hessian[0], self.points[free, :-1].T * self.costs[free]])
            sides = np.column_stack([-walls[held, -1], np.zeros((len(held), len(free)), dtype=object)])
            if solution := stationary(hessian, pulls, walls[held, :-1], sides):
                planes = solution[0][:1]
                for move in solution[0][1:]:
                    planes = np.vstack([planes, planes + move])
                yield np.column_stack([planes, np.full(len(planes), solution[1], dtype=object)])

    def with_whole_weights(self, largest):
        """Planes with whole weights up to this size, and an offset on some wall."""
        walls = self.walls()
        walls = walls[walls[:, -2] != 0]
        walls = walls * np.sign(walls[:, -2:-1])
        for w in itertools.product(range(-largest, largest + 1), repeat=self.d):
            w = np.array(w, dtype=object)
            yield np.column_stack([np.outer(walls[:, -2], w), -walls[:, :-2] @ w - walls[:, -1], walls[:, -2]])


def _norm_values(problem, rows, unit, planes):
    largest = abs(planes[:, :-1]).max(axis=1)
    violations = (np.maximum(-(planes @ rows.T), 0) / (unit * largest[:, None])).astype(float) @ problem.weights
    return violations / np.linalg.norm((planes[:, :-1] / largest[:, None]).astype(float), problem.q, axis=1)


def _norm_optimum(problem):
    """Some optimal plane passes through d affinely independent points (Plastria and Carrizosa)."""
    rows, unit = whole(np.delete(_signed_rows(problem), problem.dropped_columns, axis=1))
    planes = normals(rows)
    planes = planes[(planes[:, :-1] != 0).any(axis=1)]
    return _norm_values(problem, rows, unit, np.vstack([planes, -planes])).min()


def optimum(problem, *, most_outliers=None, whole_weights_up_to=None):
    """Infinite if no plane is feasible. The keywords restrict a margin problem further."""
    if isinstance(problem, rm.NormSeparation):
        return float(_norm_optimum(problem))
    exact, best = _MarginProblem(problem, most_outliers), math.inf
    if whole_weights_up_to is not None:
        candidates = exact.with_whole_weights(whole_weights_up_to)
    else:
        candidates = exact.stationary_planes() if problem.penalty == "l2" else exact.vertices()
    for planes in candidates:
        best = exact.least(planes, best)
    return float(best)


def true_value(problem, hyperplane):
    """The plane's objective without rounding, whether it is feasible or not."""
    plane = whole(np.append(hyperplane.w, [hyperplane.b, 1]))[0]
    rows, unit = whole(_signed_rows(problem))
    if isinstance(problem, rm.NormSeparation):
        return float(_norm_values(problem, rows, unit, plane[None, :-1])[0])
    if isinstance(problem, rm.LinearSeparation):
        return float(problem.weights @ (rows @ plane[:-1] <= 0))
    return float(_MarginProblem(problem).least_value(plane[None, :]))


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
    if best == math.inf:
        assert result.status in ("infeasible", "no_solution")
        return
    slack = 1e-6 * best + 1e-9
    assert result.bound <= best + slack
    if result.hyperplane is not None:
        assert result.objective == problem.objective(result.hyperplane)
        assert result.objective >= best - slack
    if result.status == "optimal":
        assert result.objective <= best * (1 + 1.01e-4) + slack


def assert_proved(result, problem, best):
    assert result.status == ("optimal" if best < math.inf else "infeasible"), result
    assert_true(result, problem, best)

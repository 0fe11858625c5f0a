"""Lp separation in rational arithmetic, which no huge cell or weight can mislead."""

import itertools
from fractions import Fraction

import numpy as np

import ramp_models as rm

HUGE_KINDS = ["one cell", "one column", "scattered", "one row", "timestamps", "heavy", "light", "heavy and far"]
_exact = np.vectorize(Fraction, otypes=[object])


def _determinant(rows):
    if not len(rows):
        return Fraction(1)
    return sum((-1) ** j * rows[0, j] * _determinant(np.delete(rows[1:], j, axis=1)) for j in range(len(rows)))


def _length(w, q):
    largest = max(abs(w))
    return largest * Fraction(np.linalg.norm((w / largest).astype(float), q))


def exact_objective(problem, plane):
    w = _exact(plane.w)
    margins = (_exact(problem.X) @ w + Fraction(plane.b)) * problem.y.astype(int)
    return float(_exact(problem.weights) @ np.maximum(-margins, 0) / _length(w, problem.q))


def exact_optimum(problem):
    """Some optimal plane passes through d affinely independent points. No column may depend on the others."""
    X, weights, values = _exact(problem.X), _exact(problem.weights), []
    for first, *others in itertools.combinations(range(problem.n), problem.d):
        edges = X[others] - X[first]
        w = np.array([(-1) ** j * _determinant(np.delete(edges, j, axis=1)) for j in range(problem.d)])
        if any(w):
            margins = (X - X[first]) @ w * problem.y.astype(int)
            values += [float(weights @ np.maximum(s * margins, 0) / _length(w, problem.q)) for s in (1, -1)]
    return min(values)


def huge_problem(seed, n=12, d=None):
    random, kind = np.random.default_rng(seed), HUGE_KINDS[seed % len(HUGE_KINDS)]
    d, y, weights = d or int(random.integers(2, 4)), np.where(np.arange(n) % 2, 1, -1), np.ones(n)
    X = random.normal(size=(n, d)) + 0.2 * y[:, None]
    X = np.round(3 * X) if random.random() < 0.3 else X
    code = random.choice([-1, 1]) * 10.0 ** random.integers(9, 19)
    rows = random.choice(n, random.integers(2, 5), replace=False)
    if kind in ("one cell", "heavy and far"):
        X[rows[0], random.integers(d)] = code
    elif kind == "one column":
        X[rows, random.integers(d)] = code
    elif kind == "scattered":
        X[rows, random.integers(d, size=len(rows))] = code
    elif kind == "one row":
        X[rows[0]] = code
    elif kind == "timestamps":
        X[:, 0] = 1.7e18 + np.round(X[:, 0] * 1e15)
    if kind in ("heavy", "light", "heavy and far"):
        weights[rows] = abs(code) ** (-1 if kind == "light" else 1)
    return rm.NormSeparation(X, y, random.choice([1, 1.5, 2, 2, np.inf]), weights=weights)

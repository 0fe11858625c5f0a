"""Seeded instances of the kinds that break exact searches."""

import math

import numpy as np

import ramp_models as rm

SHAPES = ["plain", "grid", "duplicates", "collinear", "separable", "offset", "scaled", "constant", "one-hot", "lonely"]


def awkward_data(random, shape, n, d):
    y = random.permutation(np.where(np.arange(n) % 2, 1, -1))
    X = random.normal(size=(n, d)) + y[:, None] * random.uniform(0, 0.8)
    if shape == "grid":
        X = np.round(X)
    elif shape == "duplicates":
        X = X[random.integers(n // 2 + 1, size=n)]
    elif shape == "collinear":
        X[2:] = np.outer(random.integers(-4, 5, n - 2), random.integers(1, 4, d)) / 4
    elif shape == "separable":
        X[:, 0] = y * (np.abs(X[:, 0]) + 0.01)
    elif shape == "offset":
        X = np.round(X * 16) / 16 + 1e6
    elif shape == "scaled":
        X *= 10.0 ** random.integers(-2, 4, d)
    elif shape == "constant":
        X[:, -1] = 3 if d > 1 else X[:, -1]
    elif shape == "one-hot" and d > 1:
        X[:, 0] = np.arange(n) % 3 == 0
        X[:, 1] = 1 - X[:, 0]
    elif shape == "lonely":
        y = np.where(np.arange(n) == 0, 1, -1)
    X[0, 0] += np.ptp(X) == 0 or not np.ptp(X, axis=0).any()
    return X, y


def awkward_problem(kind, seed, n=None):
    random = np.random.default_rng([seed, len(kind)])
    X, y = awkward_data(
        random, SHAPES[seed % len(SHAPES)], n or int(random.integers(4, 11)), int(random.integers(1, 4))
    )
    weights = [None, random.integers(1, 4, len(y)), random.lognormal(size=len(y))][random.integers(3)]
    if kind == "lsp":
        return rm.LinearSeparation(X, y, weights=weights)
    if kind == "norm":
        return rm.NormSeparation(X, y, random.choice([1, 1.01, 1.5, 2, 2, 3, 40, math.inf]), weights=weights)
    C = 2.0 ** random.choice([-12, -6, -2, 0, 0, 2, 6, 12])
    return (rm.RampLoss if kind == "ramp" else rm.HardMargin)(X, y, C, weights=weights)


HUGE = ["one cell", "codes", "a row of codes", "timestamps", "timestamps with a gap"]


def with_huge_cells(random, X, kind):
    """As real files have them: codes for missing values, and times in nanoseconds."""
    X, (n, d) = X.copy(), X.shape
    code, column = random.choice([-1, 1]) * (10.0 ** random.integers(9, 19) - random.integers(2)), random.integers(d)
    if kind == "one cell":
        X[random.integers(n), column] = code
    elif kind == "codes":
        X[random.integers(n, size=3), random.choice([column, column, random.integers(d)], 3)] = code
    elif kind == "a row of codes":
        X[random.integers(n)] = code
    else:
        spread = X[:, column] - X[0, column]
        X[:, column] = 1.7e18 + np.round(1000 * spread / (np.abs(spread).max() or 1)) * 2.0 ** random.integers(30, 45)
        if kind == "timestamps with a gap":
            X[random.integers(n), column] = 0
    return X


def extreme_weights(random, n):
    if random.random() < 0.5:
        return 10.0 ** random.uniform(-6, 6, n)
    return np.where(np.arange(n) == random.integers(n), 10.0 ** random.choice([-12, -8, 8, 12]), 1.0)

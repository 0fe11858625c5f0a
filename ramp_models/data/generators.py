"""Seeded synthetic instances: Brooks' Type A and Type B, and Musicant's normally distributed clusters."""

import numpy as np

from ramp_models.arrays import Floats

NDC_DRAWS = 1000


def type_a(n: int, d: int, *, seed: int = 0, outliers: float = 0.1) -> tuple[Floats, Floats]:
    """Two Gaussian classes, and a tight cluster labelled +1 far behind class -1.

    `seed` draws `n` points of `d` features. `outliers` is the share of those, the last rows; 0 gives a testing set.
    """
    rng = np.random.default_rng(seed)
    X, y, first = _two_gaussians(n, d, outliers, rng)
    X[first:] = rng.normal(10 / np.sqrt(d), 0.1, (n - first, d))
    y[first:] = 1
    return X, y


def type_b(n: int, d: int, *, seed: int = 0, outliers: float = 0.1) -> tuple[Floats, Floats]:
    """Two Gaussian classes, and outliers from both with ten times the spread.

    `seed` draws `n` points of `d` features. `outliers` is the share of those, the last rows; 0 gives a testing set.
    """
    rng = np.random.default_rng(seed)
    X, y, first = _two_gaussians(n, d, outliers, rng)
    y[first:] = np.resize([1, -1], n - first)
    X[first:] = rng.normal(_class_means(y[first:], d), 10, (n - first, d))
    return X, y


def ndc(n: int, d: int, *, seed: int = 0, centres: int = 20, expansion: float = 10) -> tuple[Floats, Floats]:
    """Integer points in Gaussian clusters, each labelled by the side of a random plane that its centre is on.

    `seed` draws `n` points of `d` features around `centres` centres. A larger `expansion` makes them overlap more.
    """
    _check_size(n, d)
    if centres < 2 or not 0 <= expansion < np.inf:
        raise ValueError(f"ndc needs centres >= 2 and a finite expansion >= 0, but got {centres} and {expansion}")
    rng = np.random.default_rng(seed)
    for _ in range(NDC_DRAWS):
        means = rng.integers(-50, 50, (centres, d), endpoint=True)
        weights = rng.uniform(size=centres)
        cluster = rng.choice(centres, n, p=weights / weights.sum())
        y = np.where(means @ rng.uniform(-2, 2, d) > rng.uniform(-5, 5), 1.0, -1.0)[cluster]
        if y.min() < y.max():
            break
    else:
        raise ValueError(f"{NDC_DRAWS} draws each gave one class only; ask for more points or centres")
    X = rng.standard_normal((n, d))
    for index, mean in enumerate(means):
        members = cluster == index
        X[members] = mean + X[members] @ rng.uniform(0, 2 * expansion, (d, d))
    return X.round(), y


def _two_gaussians(n: int, d: int, outliers: float, rng: np.random.Generator) -> tuple[Floats, Floats, int]:
    """Clean points with balanced classes, and the first row that the caller is to replace with an outlier."""
    _check_size(n, d)
    if not 0 <= outliers < 1:
        raise ValueError(f"outliers is a share of the rows, at least 0 and below 1, but got {outliers}")
    clean = max(2, n - round(outliers * n))
    y = np.resize([1.0, -1.0], n)
    rng.shuffle(y[:clean])
    return rng.normal(_class_means(y, d), 1, (n, d)), y, clean


def _class_means(y: Floats, d: int) -> Floats:
    return np.where(y > 0, 0.0, 2 / np.sqrt(d))[:, None]


def _check_size(n: int, d: int) -> None:
    if n < 2 or d < 1:
        raise ValueError(f"an instance needs n >= 2 points and d >= 1 features, but got n={n} and d={d}")

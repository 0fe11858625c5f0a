"""Wide and sparse data under a time limit. The clock is the processor's, which other programs do not advance."""

import time
from functools import cache, partial

import numpy as np
import pytest
from scipy import sparse

import ramp_models as rm
from ramp_models.kernels import compile_seconds

LIMIT = 0.1


@cache
def points(n, d, density):
    random = np.random.default_rng(0)
    X = sparse.random_array((n, d), density=density, format="csr", rng=random) if density else random.random((n, d))
    scores = X @ random.normal(size=d) + 3 * random.normal(size=n)
    return X, scores > np.median(scores)


def signed_one_norm(X, y):
    return rm.HardMargin(X, y, penalty="l1").with_signs(np.arange(X.shape[1]) % 2)


@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (rm.NormSeparation, (5000, 1000, None)),
        (rm.LinearSeparation, (5000, 1000, None)),
        (signed_one_norm, (20_000, 140, None)),
        (rm.RampLoss, (1000, 40_000, 1e-3)),
        (signed_one_norm, (20_000, 50_000, 5e-4)),
        (partial(rm.RampLoss, max_features=20), (20_000, 50_000, 5e-4)),
    ],
)
def test_building_and_running_end_soon_after_the_limit(build, shape):
    X, y = points(*shape)
    for run in (rm.heuristic, partial(rm.solve, threads=1)):
        began = time.thread_time() - compile_seconds()
        assert run(build(X, y), time_limit=LIMIT).hyperplane is not None
        assert time.thread_time() - compile_seconds() - began < LIMIT + 1.5


def test_lp_separation_refuses_what_it_cannot_hold():
    with pytest.raises(ValueError, match="20,000 x 50,000 is too large"):
        rm.NormSeparation(*points(20_000, 50_000, 5e-4))

"""A first good plane for Lp separation."""

from typing import cast

import numpy as np

from ramp_models.arrays import Floats
from ramp_models.heuristics.newton import NO_FLOOR, Newton
from ramp_models.incumbent import FramedIncumbent
from ramp_models.kernels.conflicts import Separator
from ramp_models.problems import NormSeparation
from ramp_models.problems.base import dense

_FEW_FEATURES = 50  # up to here cutting planes converge fast enough by themselves


def _separating_or_least_squares(problem: NormSeparation) -> Floats:
    rows = problem.signed_rows()[:, np.append(problem.usable, True)]
    scale = np.sqrt(np.einsum("ij,ij->j", rows, rows) / problem.n)
    rows /= scale
    sample = rows[:: max(problem.n // (200 * problem.d), 1)]
    found = Separator(sample, problem.resolution).peel(np.ones(len(sample), dtype=bool), 0)[1]
    if found is not None and len(sample) < len(rows):
        found = Separator(rows, problem.resolution).peel(np.ones(len(rows), dtype=bool), 0)[1]
    return np.asarray((np.linalg.lstsq(sample, np.ones(len(sample)))[0] if found is None else found) / scale)


def _inverse_iteration(incumbent: FramedIncumbent) -> None:
    """Repeat `w <- argmin |w - tangent|^2/2 + C g(w)`, which lowers `g(w) / |w|_q` for C just below its inverse."""
    problem, ledger = cast(NormSeparation, incumbent.problem), incumbent.ledger
    kept = np.append(problem.usable, True)
    X = problem.X if problem.usable.all() else dense(problem.X)[:, problem.usable]
    newton, smoothing = Newton(X, problem.y, problem.weights, ledger, kink=0.0), 0.3
    for _ in range(60):
        if smoothing < 1e-3 or ledger.proved or ledger.out_of_time:
            break
        plane, level = incumbent.vector[kept], incumbent.level
        newton.centre = problem.tangent(plane[:-1])
        plane *= 0.2 * (newton.centre @ plane[:-1]) / (plane[:-1] @ plane[:-1])
        width = smoothing * problem.weights @ np.abs(newton.margins(plane)) / problem.weights.sum()
        full = np.zeros(len(kept))
        full[kept] = newton.descend(plane, 0.8 / level, [width], NO_FLOOR, 1e-6)
        incumbent.offer_vector(full)
        smoothing /= 1 if incumbent.level < level * (1 - 2e-3) else 4


def offer_first_plane(incumbent: FramedIncumbent) -> None:
    problem = cast(NormSeparation, incumbent.problem)
    incumbent.offer(problem.trivial_plane())
    plane = np.zeros(problem.d + 1)
    plane[np.append(problem.usable, True)] = _separating_or_least_squares(problem)
    incumbent.offer_vector(plane)
    if problem.usable.sum() > _FEW_FEATURES:
        _inverse_iteration(incumbent)

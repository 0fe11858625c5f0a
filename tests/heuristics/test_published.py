import numpy as np
import pytest
from sklearn.svm import SVC

import ramp_models as rm
from oracles import instance, optimum
from ramp_models.data import ndc
from ramp_models.fitting import matheuristics
from ramp_models.heuristics.vns import direction, shaken


@pytest.mark.parametrize("big_m", [10, 100])
def test_the_relaxation_gives_the_hinge_svms_plane(engine, big_m):
    X, y = instance(0, n=40)
    result = rm.heuristic(rm.RampLoss(X, y, C=20), "relaxation", backend=engine, big_m=big_m)
    assert result.hyperplane.w == pytest.approx(
        SVC(kernel="linear", C=40 / big_m, tol=1e-9).fit(X, y).coef_[0], abs=0.01
    )


@pytest.mark.parametrize("method", ["reduced-svm", "truncated"])
def test_given_time_the_truncated_methods_reach_the_optimum(engine, method):
    problem = rm.RampLoss(*instance(1, shift=0.4))
    result = rm.heuristic(problem, method, backend=engine, time_limit=120)
    assert result.objective == pytest.approx(optimum(problem), rel=2e-4)
    assert (result.start is None) == (method == "truncated")


def test_the_reduced_svm_starts_from_the_svm_of_the_kept_points():
    X, y = instance(0, n=60, shift=1.5)
    problem, kept = rm.RampLoss(X, y, C=16), y * X.sum(axis=1) > 0.2
    svm = SVC(kernel="linear", C=16, tol=1e-9).fit(X[kept], y[kept])
    start = rm.heuristic(problem, "reduced-svm", kept=kept, time_limit=0.5).start
    assert start.objective == pytest.approx(problem.objective(rm.Hyperplane(svm.coef_[0], svm.intercept_[0])), rel=1e-3)


def test_the_truncated_method_may_find_nothing():
    assert rm.heuristic(rm.RampLoss(*instance(0, n=300)), "truncated", time_limit=0).status == "no_solution"


def test_one_lsp_serves_the_whole_grid(monkeypatch):
    calls, real = [], matheuristics.separable_points
    monkeypatch.setattr(matheuristics, "separable_points", lambda *given: calls.append(1) or real(*given))
    tuning = rm.tune(instance(0), instance(1), instance(2), "reduced-svm", Cs=[0.1, 1, 10], time_limit=20)
    assert len(calls) == 1
    assert np.isfinite(tuning.testing_accuracies).all()


@pytest.mark.parametrize("d", [1, 2, 4])
@pytest.mark.parametrize("p", [1, 2.5, np.inf])
def test_vns_reaches_the_optimum_in_few_dimensions(p, d):
    problem = rm.NormSeparation(*ndc(200, d, seed=1), p)
    assert rm.heuristic(problem, "vns").objective == pytest.approx(rm.solve(problem).objective, rel=2e-3)


def test_shaking_lands_in_the_shell_and_angles_give_unit_vectors():
    random = np.random.default_rng(0)
    for shell in range(1, 6):
        angles = shaken(np.zeros(3), shell, 5, random)
        assert shell - 1 <= np.abs(angles / [np.pi / 2, np.pi / 2, np.pi]).max() * 5 <= shell
        assert np.linalg.norm(direction(angles)) == pytest.approx(1)


def test_an_unsuited_method_is_refused_with_those_that_suit():
    with pytest.raises(ValueError, match="'vns' does not suit RampLoss: choose from descent, relaxation, reduced-svm"):
        rm.heuristic(rm.RampLoss(*instance(0)), "vns")
    with pytest.raises(ValueError, match=r"is unknown for NormSeparation: choose from descent, vns$"):
        rm.heuristic(rm.NormSeparation(*instance(0)), "magic")

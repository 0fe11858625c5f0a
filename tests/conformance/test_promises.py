"""What a result promises, in the order of docs/results.md. The first two are also in every `assert_true`."""

import pickle
import time

import numpy as np
import pytest

import ramp_models as rm
from oracles import assert_true, instance, optimum
from ramp_backends import Feature, find_engine
from ramp_models.data import type_a

pytestmark = pytest.mark.needs(Feature.INTEGERS)
LATE = 1.5  # seconds after a limit or Ctrl-C


def hard_problem(engine):
    """Far from provable in seconds, and within the free licences."""
    return rm.RampLoss(*type_a(85 if find_engine(engine).licence_cap else 4000, 10, seed=1))


def test_the_objective_is_recomputed_from_the_plane(engine):
    X, y = instance(0)
    result = rm.solve(rm.RampLoss(X, y, C=3), backend=engine, formulation="textbook", start=None)
    w, b = result.hyperplane.w, result.hyperplane.b
    assert result.objective == pytest.approx(w @ w / 2 + 3 * np.clip(1 - y * (X @ w + b), 0, 2).sum(), rel=1e-14)


@pytest.mark.parametrize("big_m", [0.5, 2.5, 1e5, 1e7])
@pytest.mark.parametrize("kind", [rm.RampLoss, rm.HardMargin, rm.LinearSeparation])
def test_a_bad_big_m_gives_no_false_optimum_and_no_false_bound(engine, kind, big_m):
    X, y = instance(4, n=12)
    X[0] = 12  # an outlier whose violation is far above the small values of M
    problem = kind(X, y)
    best = optimum(problem)
    result = rm.solve(problem, backend=engine, formulation="textbook", start=None, big_m=big_m, time_limit=20)
    assert_true(result, problem, best)
    assert result.status == "optimal" or result.reason
    assert result.hyperplane is not None or (big_m < 1 and kind is not rm.RampLoss)  # that M leaves the engine no point
    as_model = rm.solve(problem.formulate(big_m), backend=engine, time_limit=20)
    assert as_model.bound <= best * (1 + 1e-6)
    assert as_model.objective >= best * (1 - 1e-4)


def test_a_big_m_that_is_large_enough_is_used_as_given_and_proves(engine):
    problem = rm.RampLoss(*instance(0))
    result = rm.solve(problem, backend=engine, formulation="textbook", big_m=np.linspace(60, 70, 10))
    assert (result.status, result.stats.big_m) == ("optimal", 70)


def test_the_result_is_never_worse_than_the_start(engine):
    problem = hard_problem(engine)
    start = rm.heuristic(problem).hyperplane
    result = rm.solve(problem, backend=engine, formulation="textbook", start=start, time_limit=0)
    assert result.objective <= result.start.objective == problem.objective(start)


def test_an_infeasible_start_is_reported(engine):
    problem = rm.NormSeparation(*instance(0), p=1)
    result = rm.solve(problem, backend=engine, start=rm.Hyperplane([0, 0], 1))
    assert (result.status, result.start.feasible) == ("optimal", False)
    assert "infeasible" in str(result)


@pytest.mark.parametrize("formulation", ["textbook", "tight"])
def test_the_time_limit_covers_the_whole_call(engine, formulation):
    problem = hard_problem(engine)
    rm.solve(problem, time_limit=0.2)  # loads the kernels
    began = time.monotonic()
    result = rm.solve(problem, backend=engine, formulation=formulation, time_limit=1)
    assert time.monotonic() - began - result.timings.get("compile", 0) < 1 + LATE
    assert (result.status, result.stopped_by) == ("feasible", "time limit")


def test_ctrl_c_raises_with_the_best_result_so_far(engine, ctrl_c):
    problem = hard_problem(engine)
    start = rm.heuristic(problem).hyperplane
    ctrl_c(1)
    with pytest.raises(KeyboardInterrupt) as caught:
        rm.solve(problem, backend=engine, formulation="textbook", start=start, time_limit=60)
    result = caught.value.result
    assert (result.status, result.stopped_by) == ("feasible", "interrupt")
    assert result.objective <= problem.objective(start)
    assert result.seconds < 1 + LATE
    assert rm.solve(rm.RampLoss(*instance(0)), backend=engine).status == "optimal"


def test_the_same_seed_and_one_thread_give_the_same_result(engine):
    problem = rm.RampLoss(*instance(0, n=30))
    arguments = {"backend": engine, "formulation": "textbook", "start": None, "node_limit": 30, "threads": 1, "seed": 7}
    first, second = (rm.solve(problem, **arguments) for _ in range(2))
    assert (first.hyperplane, first.bound, first.stats) == (second.hyperplane, second.bound, second.stats)


def test_nothing_is_printed_unless_asked_for_and_results_pickle(engine, capfd):
    problem = rm.RampLoss(*instance(0))
    result = rm.solve(problem, backend=engine, formulation="textbook")
    assert capfd.readouterr() == ("", "")
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.hyperplane, str(copy)) == (result.hyperplane, str(result))
    rm.solve(problem, backend=engine, formulation="textbook", verbose=True)
    assert len([line for line in capfd.readouterr().out.splitlines() if " s  objective" not in line]) > 5


def test_rewrites_are_listed(engine):
    X, y = instance(0, shift=0.2)
    steps = {
        kind.__name__: " ".join(rm.solve(kind(X, y), backend=engine, formulation="textbook", start=None).steps)
        for kind in (rm.RampLoss, rm.LinearSeparation, rm.NormSeparation)
    }
    features = find_engine(engine).features
    no_indicators = Feature.INDICATORS not in features
    assert ("derived big-M" in steps["RampLoss"]) == no_indicators
    assert ("outer approximation" in steps["RampLoss"]) == (
        not features & {Feature.QUADRATIC_OBJECTIVE, Feature.CONVEX_ROWS}
    )
    assert ("LSP without a big-M" in steps["LinearSeparation"]) == no_indicators
    assert ("piecewise-linear sphere" in steps["NormSeparation"]) == (Feature.QUADRATIC_ROWS not in features)


def test_what_cannot_be_done_is_refused_by_name(engine):
    X, y = instance(0, shift=0.2)
    with pytest.raises(rm.Unsupported, match="no_such_option"):
        rm.solve(rm.RampLoss(X, y), backend=engine, options={"no_such_option": 1})
    with pytest.raises(rm.Unsupported, match="native"):
        rm.solve(rm.NormSeparation(X, y, p=3), backend=engine)
    with pytest.raises(rm.Unsupported, match="no valid big-M"):
        rm.solve(rm.LinearSeparation(X, y), backend=engine, big_m="derived")
    if Feature.INDICATORS not in find_engine(engine).features:
        with pytest.raises(rm.Unsupported, match="no indicator"):
            rm.solve(rm.RampLoss(X, y), backend=engine, big_m="indicator")

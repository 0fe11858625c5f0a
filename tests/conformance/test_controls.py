"""Starts, limits, cutoffs and observers."""

import pytest

import ramp_models as rm
from oracles import PROBLEMS, assert_proved, assert_true, instance, optimum
from ramp_backends import Feature

pytestmark = pytest.mark.needs(Feature.INTEGERS)


@pytest.mark.needs(Feature.START)
@pytest.mark.parametrize("name", PROBLEMS)
def test_any_plane_becomes_a_complete_start(engine, name):
    problem = PROBLEMS[name](*instance(1, n=30, d=3, shift=0.3))
    start = rm.Hyperplane([0.9, -0.1, 0.4], 0.2)
    result = rm.solve(problem, backend=engine, formulation="textbook", start=start, node_limit=2)
    assert result.start.objective == problem.objective(start)
    assert result.start.accepted or (result.start.accepted is None and name == "lsp")


def test_cold_and_warm_runs_get_the_same_textbook_model(engine):
    problem = rm.RampLoss(*instance(0, n=30))
    runs = [{"start": None}, {"start": "auto"}]
    stats = [rm.solve(problem, backend=engine, formulation="textbook", node_limit=1, **run).stats for run in runs]
    assert len({(one.columns, one.rows, one.big_m) for one in stats}) == 1


def test_the_node_limit_stops_the_search_with_a_valid_bound(engine):
    problem = rm.RampLoss(*instance(0, n=60, d=3))
    result = rm.solve(problem, backend=engine, formulation="textbook", node_limit=5, threads=1)
    assert (result.status, result.stopped_by) == ("feasible", "node limit")
    assert_true(result, problem, rm.solve(problem).objective)


def test_a_wide_gap_stops_early(engine):
    problem = rm.RampLoss(*instance(0, n=22, shift=0.3))
    rough, exact = (
        rm.solve(problem, backend=engine, formulation="textbook", gap=gap, threads=1) for gap in (0.9, 1e-4)
    )
    assert rough.status == exact.status == "optimal"
    assert rough.bound < 0.99 * exact.bound


@pytest.mark.parametrize("formulation", ["textbook", "tight"])
def test_a_cutoff_bounds_without_a_plane(engine, formulation):
    problem = rm.RampLoss(*instance(2, shift=0.3))
    best, arguments = optimum(problem), {"backend": engine, "formulation": formulation, "start": None}
    below = rm.solve(problem, cutoff=0.9 * best, **arguments)
    assert below.status != "optimal"
    assert (below.stopped_by, below.bound) == ("cutoff", pytest.approx(0.9 * best, rel=1e-5))
    assert_proved(rm.solve(problem, cutoff=best, **arguments), problem, best)


def test_the_observer_sees_true_and_improving_incumbents(engine):
    problem, seen = rm.RampLoss(*instance(0, n=14, shift=0.3)), []
    result = rm.solve(problem, backend=engine, formulation="textbook", start=None, on_incumbent=seen.append)
    objectives = [progress.objective for progress in seen]
    assert objectives == [problem.objective(progress.hyperplane) for progress in seen]
    assert objectives == sorted(set(objectives), reverse=True)
    assert objectives[-1] == result.objective == result.trace[-1].objective


def test_an_observer_that_raises_ends_the_solve(engine):
    with pytest.raises(ZeroDivisionError):
        rm.solve(
            rm.RampLoss(*instance(0)), backend=engine, formulation="textbook", start=None, on_incumbent=lambda _: 1 / 0
        )


def test_thread_counts_may_change_between_solves(engine):
    problem = rm.RampLoss(*instance(0))
    for threads in (2, 1, 2):
        assert rm.solve(problem, backend=engine, formulation="textbook", threads=threads).status == "optimal"


@pytest.mark.parametrize("name", PROBLEMS)
def test_no_time_and_no_start_is_no_error(engine, name):
    problem = PROBLEMS[name](*instance(0, shift=0.3))
    result = rm.solve(problem, backend=engine, start=None, time_limit=0)
    assert_true(result, problem, optimum(problem))
    assert result.status == "optimal" or result.stopped_by == "time limit"

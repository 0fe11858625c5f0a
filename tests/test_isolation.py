"""The worker process, with small adapters that misbehave as real engines do."""

import os
import time

import pytest

import ramp_backends
import ramp_models as rm
from awkward import awkward_problem
from oracles import assert_true, instance, optimum


@pytest.fixture
def solve_with(monkeypatch):
    def solve(adapter, **arguments):
        engine = ramp_backends.Engine("odd", adapter, "numpy", frozenset(ramp_backends.Feature))
        monkeypatch.setitem(ramp_backends.registry._ENGINES, "odd", engine)
        return rm.solve(rm.RampLoss(*instance(0)), backend="odd", formulation="textbook", **arguments)

    return solve


def test_an_engine_that_ignores_its_time_limit_is_stopped(solve_with):
    result = solve_with(lambda *_: time.sleep(600), time_limit=0.2)
    assert (result.status, result.stopped_by) == ("feasible", "time limit")


def test_a_crash_is_an_error_and_the_next_solve_works(solve_with):
    with pytest.raises(rm.EngineFailure, match="crashed with exit status 3") as caught:
        solve_with(lambda *_: os._exit(3))
    assert caught.value.result.status == "feasible"
    assert rm.solve(rm.RampLoss(*instance(0)), backend="highs").status == "optimal"


def test_a_bound_above_a_known_solution_is_not_believed(solve_with):
    from ramp_backends.adapter import Outcome, Stop

    result = solve_with(lambda *_: Outcome(Stop.GAP, "optimal", bound=1e3))
    assert (result.status, result.bound, result.stats.unverified_bound) == ("feasible", 0, 1e3)
    assert "above the value of a known solution" in result.reason


def test_an_earlier_solves_garbage_cannot_speak_during_a_later_one(solve_with):
    def leave_garbage(program, settings, monitor):
        import gc

        from ramp_backends.adapter import Outcome, Stop

        class Talkative:
            def __del__(self):
                monitor.bound(1.0, 0)

        gc.collect()
        cycle = Talkative()
        cycle.itself = cycle
        return Outcome(Stop.TIME_LIMIT, "time limit")

    assert [solve_with(leave_garbage).bound for _ in range(3)] == [0, 0, 0]


def test_scip_survives_a_numerical_error_after_cvxpy_has_used_it():
    problem = awkward_problem("ramp", 336)
    for backend in ("cvxpy", "scip"):
        assert_true(rm.solve(problem, backend=backend, threads=1, time_limit=20), problem, optimum(problem))

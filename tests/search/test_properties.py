"""Each search against enumeration and against an engine. `--cases 1000` makes this a long campaign."""

import numpy as np
import pytest

import ramp_models as rm
from awkward import awkward_problem
from oracles import assert_proved, assert_true, optimum

KINDS = ["ramp", "hard-margin", "lsp", "norm"]


def searches(kind):
    return [{"search": name} for name in (["direction"] if kind == "norm" else ["box", "conflict"])]


@pytest.mark.parametrize("kind", KINDS)
def test_each_search_finds_the_enumerated_optimum_and_never_overstates_its_bound(kind, case):
    problem = awkward_problem(kind, case)
    best = optimum(problem)
    assert_proved(rm.solve(problem, time_limit=60), problem, best)
    for options in searches(kind):
        arguments = {"backend": "native", "options": options, "start": None, "threads": 1}
        assert_proved(rm.solve(problem, time_limit=60, **arguments), problem, best)
        for limit in (0, 1, 3, 10, 40):
            result = rm.solve(problem, node_limit=limit, **arguments)
            assert result.stats.search_nodes <= limit
            assert_true(result, problem, best)


@pytest.mark.parametrize("kind", KINDS)
def test_the_searches_agree_with_a_textbook_model_beyond_enumeration(kind, case):
    problem = awkward_problem(kind, case + 1000, n=18)
    if kind == "norm" and problem.p not in (1, 2):
        problem = rm.NormSeparation(problem.X, problem.y, np.inf, weights=problem.weights)
    engine = rm.solve(problem, backend="gurobi", formulation="textbook", start=None, time_limit=60, threads=1)
    for options in searches(kind):
        native = rm.solve(problem, backend="native", options=options, start=None, time_limit=60, threads=2)
        assert native.status == "optimal"
        assert native.bound <= engine.objective * (1 + 1e-6) + 1e-9
        assert engine.bound <= native.objective * (1 + 1e-5) + 1e-9

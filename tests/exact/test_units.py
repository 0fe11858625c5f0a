"""An answer does not depend on a model's units, its origin or its idle rows."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import ramp_models as rm
from ramp_backends import Feature, find_engine
from ramp_backends.core.program_state import ProgramState
from ramp_backends.core.state import SolveState
from ramp_backends.plugins.relax_engine import ENGINE
from ramp_backends.plugins.verify import verify
from ramp_backends.presolve.door import _is_ordinary, scaling_for
from ramp_backends.presolve.indicators import with_indicators
from ramp_backends.presolve.scaling import ProgramScaling

NOW = 1.7e9


def assert_proved(result, value, error=0.0):
    assert (result.status, result.objective) == ("optimal", pytest.approx(value, rel=2e-4, abs=error)), result


def schedule(start, lengths, due):
    first, second = np.array(list(itertools.combinations(range(len(due)), 2))).T
    model = rm.Model()
    begin = model.continuous("begin", len(due), start, start + lengths.sum())
    late = model.continuous("late", len(due), 0)
    order = model.binary("order", len(first))
    model.require(begin[second] - begin[first] >= lengths[first], unless=order)
    model.require(begin[first] - begin[second] >= lengths[second], unless=1 - order)
    model.require(begin + lengths - (start + due) <= late)
    model.minimize(late.sum())
    return model


@pytest.mark.parametrize("leeway", [0, 30])
def test_a_schedule_in_unix_seconds(engine, leeway):
    lengths, due = np.array([4.0, 2, 6, 3]), np.array([5.0, 3, 9, 7]) + leeway
    orders = map(list, itertools.permutations(range(4)))
    best = min(np.maximum(np.cumsum(lengths[order]) - due[order], 0).sum() for order in orders)
    assert_proved(rm.solve(schedule(NOW, lengths, due), backend=engine), best, 1e-6)


def test_a_run_cut_short_near_zero_claims_no_proof():
    lengths = np.arange(1.0, 13)
    order = np.random.default_rng(3).permutation(12)
    due = np.cumsum(lengths[order])[np.argsort(order)]
    result = rm.solve(schedule(NOW, lengths, due), backend="scip", formulation="textbook", start=None, node_limit=1)
    assert result.bound == 0
    assert result.status != "optimal" or result.objective < 1e-5


@pytest.mark.parametrize("unit", [1e-8, 3e4, 1e8])
def test_value_at_risk_in_any_currency(unit):
    profits = np.random.default_rng(5).normal(1, 1, (12, 2))
    # With two assets, the best share is at an end or where two scenarios cross.
    slopes = profits[:, 0] - profits[:, 1]
    crossings = [(profits[j, 1] - profits[i, 1]) / (slopes[i] - slopes[j]) for i in range(12) for j in range(i)]
    best = max(np.sort(profits[:, 1] + share * slopes)[2] for share in np.clip([0, 1, *crossings], 0, 1))
    model = rm.Model()
    shares, value, bad = model.continuous("shares", 2, 0), model.continuous("value"), model.binary("bad", 12)
    model.require(shares.sum() == 1)
    model.require(unit * profits @ shares >= value, unless=bad)
    model.require(bad.sum() <= 2)
    model.maximize(value)
    assert_proved(rm.solve(model), unit * best)


@pytest.mark.parametrize(("unit", "origin"), [(1e-7, 0), (1e5, 0), (1, NOW), (1e-5, 48.8)])
def test_least_squares_in_any_units_and_at_any_origin(engine, unit, origin):
    random = np.random.default_rng(0)
    A, noise = np.c_[np.ones(15), random.normal(size=15)], random.normal(size=15)
    model = rm.Model()
    model.minimize(rm.sum_squares(A @ model.continuous("x", 2) - (origin + unit * noise)))
    assert_proved(rm.solve(model, backend=engine), unit**2 * np.linalg.lstsq(A, noise)[1][0])


def test_a_feature_of_timestamps_beside_an_intercept(engine):
    seconds, noise = np.arange(10.0), np.random.default_rng(1).normal(size=10)
    model = rm.Model()
    slope, intercept = model.continuous("slope"), model.continuous("intercept")
    model.minimize(rm.sum_squares((NOW + seconds) * slope + intercept - noise))
    assert_proved(rm.solve(model, backend=engine), np.linalg.lstsq(np.c_[np.ones(10), seconds], noise)[1][0])


@pytest.mark.parametrize("others", [0, 6])
def test_a_tiny_side_is_not_lost_in_the_tolerance(engine, others):
    """Other sides of an ordinary size keep the units from following it."""
    model = rm.Model()
    x, y, apart = model.continuous("x", 1, 0, 10), model.continuous("y", 1, 0, 10), model.binary("apart")
    model.require(x - y >= 1e-6, unless=1 - apart)
    model.require(x <= y)
    for side in range(others):
        model.require(x + y >= 1 + side)
    model.maximize(apart)
    result = rm.solve(model, backend=engine)
    assert result.bound >= 0
    assert result.objective in (0, None)


def test_duals_and_ranges_are_in_the_users_units():
    model = rm.Model()
    x, y = model.continuous("x", 1, NOW, NOW + 8), model.continuous("y", 1, 0, 5e-7)
    need = model.require(1e-4 * (x + 1e7 * y) >= 1e-4 * (NOW + 7))
    model.minimize(3e9 * (x - NOW) + 2e16 * y)
    result = rm.solve(model)
    assert_proved(result, 1.6e10)
    assert result.dual(need) == pytest.approx([3e13])
    assert result.reduced_costs["y"] == pytest.approx([-1e16])
    least, greatest = rm.ranges(model, x - NOW, cutoff=1.9e10)
    assert [*least, *greatest] == pytest.approx([2, 5], abs=1e-4)


def test_infeasibility_is_not_taken_from_an_uncertified_side_solve():
    model = rm.Model()
    far, near, off = model.continuous("far", lower=0), model.continuous("near", 4, 0, 1), model.binary("off")
    model.require(1e-14 * far + near[0] >= 3)
    model.require(far >= near)
    model.require(model.continuous("free", 2).sum() >= 1, unless=off)
    model.minimize(near[0] + off)
    result = rm.solve(model, backend="highs")
    assert result.status != "infeasible"
    assert result.bound <= 1e-9


@pytest.mark.parametrize("idle", [0, 80])
def test_a_badly_scaled_model_is_checked_at_any_size(idle):
    model = rm.Model()
    x, z = model.continuous("x", 3, 0, 5), model.binary("z", 2)
    model.require(x.sum() + np.array([3e5, 3e5 + 2]) @ z >= 3e5 + 1)
    model.require(x.sum() >= np.arange(1.0, 6))
    if idle:
        model.require(np.ones((idle, idle)) @ model.continuous("idle", idle, 0, 1) <= idle)
    model.minimize(x.sum() + z.sum())
    result = rm.solve(model, backend="highs")
    assert_proved(result, 6)
    assert any(step.startswith("bound checked by scip") for step in result.steps)


def test_a_bound_that_cannot_be_checked_is_withheld(monkeypatch):
    monkeypatch.setattr("ramp_backends.plugins.verify._searches", lambda *_: False)
    model = rm.Model()
    z = model.binary("z", 2)
    model.require(z.sum() >= 1)
    model.minimize(np.array([1, 1e6]) @ z)
    result = rm.solve(model, backend="highs")
    assert (result.status, result.objective, result.bound) == ("feasible", 1, 0)
    assert "could not confirm" in result.reason


@pytest.mark.parametrize("unit", [1, 0.5, 1e-6])
@pytest.mark.parametrize("room", [0, 0.5])
def test_a_cutoff_at_or_just_past_a_whole_optimum(engine, unit, room):
    sizes, worth = np.random.default_rng(2).integers(5, 40, (2, 9))
    best = max(worth @ choice for choice in itertools.product((0, 1), repeat=9) if sizes @ choice <= 80)
    model = rm.Model()
    x = model.binary("x", 9)
    model.require(sizes @ x <= 80)
    model.maximize(unit * worth @ x)
    assert_proved(rm.solve(model, backend=engine, cutoff=unit * (best - room)), unit * best)


def test_a_cutoff_of_zero_finds_a_separating_plane():
    problem = rm.LinearSeparation([[0.0, 0], [1, 0], [2, 3], [3, 3]], [0, 0, 1, 1])
    assert_proved(rm.solve(problem, start=None, cutoff=0), 0)


@pytest.mark.parametrize(("start", "feasible"), [([1.9999999, 3.0000001], True), ([1.9, 3], False)])
def test_a_start_from_another_solver_may_be_nearly_whole(start, feasible):
    model = rm.Model()
    x = model.integer("x", 2, 0, 9)
    model.require(x.sum() <= 5)
    model.maximize(x[0] + 2 * x[1])
    report = rm.solve(model, start={"x": start}).start
    assert (report.feasible, report.objective) == (feasible, 8 if feasible else None)


def test_root_cuts_see_the_relaxation_with_its_derived_m():
    model, fractions = rm.RampLoss(*rm.data.type_b(16, 2)).formulate(big_m="derived"), []
    arguments = {"backend": "highs", "formulation": "textbook", "start": None, "node_limit": 1}
    rm.solve(model, cuts=lambda at: fractions.append(np.abs(at["z"] - at["z"].round()).max()), **arguments)
    assert max(fractions) > 1e-6


def test_ordinary_numbers_pass_the_door_unchanged():
    program = rm.RampLoss(*rm.data.type_b(30, 3)).formulate().compile()
    assert not scaling_for(program).changes_columns


@pytest.mark.parametrize("unit", [1, 1e-7])
def test_a_small_side_beside_larger_terms_needs_no_fit_of_units(unit):
    model = rm.Model()
    slack = model.continuous("slack", 3, 0)
    model.require(model.continuous("level") + slack >= unit * np.array([1e-4, 1, 2]))
    assert _is_ordinary(model.compile()) == (unit == 1)


def test_the_scaled_program_has_the_same_points_and_values(case):
    random = np.random.default_rng(case)
    units, origin = 10.0 ** random.integers(-6, 7, 4), random.choice([0, 1e7], 4)
    A = random.normal(size=(9, 4)) * 10.0 ** random.integers(-6, 7, (9, 1))
    model = rm.Model()
    x = model.continuous("x", 4, units * (origin - 3), units * (origin + 3)) / units - origin
    model.require(A @ x <= np.abs(A).max(axis=1))
    model.minimize(10.0 ** random.integers(-8, 9) * (x.sum() + 20))
    program = model.compile()
    scaling = scaling_for(program)
    scaled, factors = scaling.apply(program)
    assert 1e-4 < np.median(scaled.rows.largest) < 1e4
    point = units * (origin + random.uniform(-3, 3, 4))
    inner = scaling.inward(point)
    assert scaling.outward(inner) == pytest.approx(point, rel=1e-15)
    assert scaled.objective(inner) == pytest.approx(scaling.factor * program.objective(point), rel=1e-6)
    assert scaled.rows.excess(inner) == pytest.approx(factors * program.rows.excess(point), rel=1e-4)


def test_a_fixed_switch_is_not_shifted(engine):
    model = rm.Model()
    x, off = model.continuous("x", 1, NOW, NOW + 5), model.binary("off")
    model.require(x >= NOW + 3, unless=off)
    model.set_bounds(off, 1, 1)
    model.minimize(x - NOW + off)
    assert_proved(rm.solve(model, backend=engine), 1)


@pytest.mark.parametrize("unit", [0.03, 1e3])
def test_the_slack_of_an_indicator_row_is_not_taken_for_a_whole_number(engine, unit):
    worth, buyers = unit * np.array([20, 67, 9, 80, 40, 12]), np.array([8, 7, 2, 6, 7, 1])
    model = rm.Model()
    price, paid, buys = model.continuous("price", 1, 0), model.continuous("paid", 6, 0), model.binary("buys", 6)
    model.require(price <= worth, unless=1 - buys)
    model.require(paid <= price)
    model.require(paid <= 0, unless=buys)
    model.maximize(buyers @ paid)
    if Feature.INDICATORS not in find_engine(engine).features:
        model.set_bounds(price, upper=worth.max())
    assert_proved(rm.solve(model, backend=engine), max(one * buyers[worth >= one].sum() for one in worth))


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_cutoff_is_in_the_users_units(unit):
    model = rm.Model()
    x = model.integer("x", 2, 0, 9)
    model.require(2 * x[0] + 3 * x[1] >= 7)
    model.minimize(unit * (5 * x[0] + 7 * x[1]))
    assert_proved(rm.solve(model, cutoff=19 * unit), 17 * unit)
    assert rm.solve(model, cutoff=15 * unit).bound == pytest.approx(15 * unit)


def test_a_bound_that_stands_for_infinity_changes_nothing(engine):
    lengths, release, (first, second) = np.array([3.0, 7, 2, 5]), np.array([4.0, 0, 6, 1]), np.triu_indices(4, 1)
    best = np.inf
    for order in itertools.permutations(range(4)):
        ends = itertools.accumulate(order, lambda end, job: max(end, release[job]) + lengths[job], initial=0)
        best = min(best, sum(ends))
    model = rm.Model()
    begin, later = model.continuous("begin", 4, 0, 1e20), model.binary("later", 6)
    model.require(begin >= NOW + release)
    model.require(begin[first] + lengths[first] <= begin[second] + 100 * later)
    model.require(begin[second] + lengths[second] <= begin[first] + 100 * (1 - later))
    model.minimize((begin + lengths - NOW).sum())
    assert_proved(rm.solve(model, backend=engine), best)


def test_a_large_sphere(engine):
    model = rm.Model()
    x = model.continuous("x", 2)
    model.require(rm.sum_squares(x) == 1e18)
    model.maximize(3e-4 * x[0] + 4e-4 * x[1])
    assert_proved(rm.solve(model, backend=engine), 5e5)


def test_compound_growth_is_not_called_infeasible(engine):
    model = rm.Model()
    x = model.continuous("x", 41, 0)
    model.require(x[0] == 1)
    model.require(x[1:] >= 2 * x[:-1])
    model.maximize(x[40])
    result = rm.solve(model, backend=engine)
    assert result.status != "infeasible"
    assert result.bound == np.inf


def test_a_huge_penalty_keeps_its_reduced_cost():
    model = rm.Model()
    made, short = model.continuous("made", 2, 0, [3, 9]), model.continuous("short", 1, 0)
    model.require(made.sum() + short >= 5)
    model.minimize(0.002 * made[0] + 0.003 * made[1] + 1e6 * short)
    assert rm.solve(model).reduced_costs["short"] == pytest.approx([1e6 - 0.003], rel=1e-12)


@pytest.mark.parametrize("money", [1e-6, 1e7])
def test_a_column_that_only_generated_rows_hold_gets_its_unit_from_its_cost(engine, money):
    sites = np.random.default_rng(1).integers(0, 50, 9)
    model = rm.Model()
    place, distance, far = model.continuous("place", 1, 0, 60), model.continuous("distance", 1, 0), model.binary("far")
    model.require(place <= 10 + 50 * far)
    model.minimize(distance + 7 * money * far)
    result = rm.solve(
        model, backend=engine, separate=lambda at: distance >= money * np.sign(at["place"] - sites) @ (place - sites)
    )
    assert_proved(result, money * min(np.abs(one - sites).sum() + 7 * (one > 10) for one in range(60)))


def test_a_far_ball(engine):
    model = rm.Model()
    x = model.continuous("x", 2) - 1e9
    model.require(rm.sum_squares(x) <= 1e12)
    model.minimize(3e-6 * x[0] + 4e-6 * x[1])
    assert_proved(rm.solve(model, backend=engine), -5)


@pytest.mark.parametrize("idle", [0, 40])
def test_a_cubic_in_the_year_beside_idle_rows(engine, idle):
    years, noise = np.arange(2000.0, 2020), np.random.default_rng(0).normal(size=20)
    model = rm.Model()
    model.minimize(rm.sum_squares(np.vander(years, 4) @ model.continuous("beta", 4) - noise))
    if idle:
        model.require(np.random.default_rng(1).integers(1, 3, (idle, idle)) @ model.continuous("idle", idle, 0, 1) <= 9)
    assert_proved(rm.solve(model, backend=engine), np.linalg.lstsq(np.vander(years - 2010, 4), noise)[1][0])


def test_a_constant_that_cancels_huge_costs_gives_no_false_proof(engine):
    random = np.random.default_rng(4)
    sizes, costs = random.integers(1, 20, 8), random.integers(1, 50, 8)
    choices = np.array([one for one in itertools.product((0, 1), repeat=8) if sizes @ one <= 45])
    most = choices.sum(axis=1).max()
    model = rm.Model()
    x = model.binary("x", 8)
    model.require(sizes @ x <= 45)
    model.minimize(1e12 * (most - x.sum()) + costs @ x)
    assert rm.solve(model, backend=engine).bound <= (choices[choices.sum(axis=1) == most] @ costs).min()


def test_whole_milliseconds_beside_a_written_m(engine):
    model = rm.Model()
    begin, late = model.integer("begin", 2, 0, 1e15), model.binary("late", 2)
    model.require(begin >= 1e3 * NOW)
    model.require(begin[1] >= begin[0] + 5)
    model.require(begin <= 1e3 * NOW + 3 + 100 * late)
    model.minimize(late.sum())
    assert_proved(rm.solve(model, backend=engine), 1)


def test_a_paraboloid_with_a_free_height(engine):
    slopes = np.array([1.3, -0.4, 1.4])
    model = rm.Model()
    x, height = model.continuous("x", 3), model.continuous("height")
    model.require(rm.sum_squares(x) <= height)
    model.minimize(height + slopes @ x)
    assert_proved(rm.solve(model, backend=engine), -slopes @ slopes / 4)


def test_an_objective_that_only_indicator_rows_hold(case):
    random = np.random.default_rng(case)
    worth, buyers = random.integers(5, 99, 6), random.integers(1, 9, 6)
    model = rm.Model()
    price, paid, buys = model.continuous("price", 1, 0), model.continuous("paid", 6, 0), model.binary("buys", 6)
    model.require(price <= worth, unless=1 - buys)
    model.require(paid <= price)
    model.require(paid <= 0, unless=buys)
    model.maximize(buyers @ paid)
    assert_proved(rm.solve(model, backend="scip"), max(one * buyers[worth >= one].sum() for one in worth))


def test_a_cone_beside_binaries_keeps_its_optimum(engine):
    model = rm.Model()
    x, (a, b), t = model.continuous("x", 1, -2, 98), model.binary("z", 2), model.continuous("t")
    model.require(2 * x - a + 2 * b >= -5)
    model.require(-x + 3 * a - b >= 3)
    model.require(3 * x + 3 * a <= 4)
    model.require(rm.sum_squares(x + 2) <= t)
    model.minimize(t - x - 2 * a - 5 * b - 7)
    assert_proved(rm.solve(model, backend=engine), -12.25)


@pytest.mark.parametrize(("unit", "origin"), [(1e-5, 0), (1e6, 0), (1, 1e7)])
def test_ranges_under_a_cutoff_on_squares(engine, unit, origin):
    model = rm.Model()
    x = model.continuous("x", 2)
    model.minimize(rm.sum_squares(np.array([1, 2]) * (x - origin)))
    ends = (np.ravel(rm.ranges(model, x, cutoff=unit**2, backend=engine)) - origin) / unit
    assert ends == pytest.approx([-1, -0.5, 1, 0.5], rel=1e-3)


def test_a_time_beside_an_intercept_for_each_group():
    group, seconds = np.arange(12) % 2, np.random.default_rng(0).permutation(40)[:12]
    model = rm.Model()
    model.minimize(rm.sum_squares(np.c_[group, 1 - group, NOW + seconds] @ model.continuous("beta", 3) - 1))
    program = model.compile()
    assert np.linalg.cond(scaling_for(program).apply(program)[0].rows.matrix[:, :3].toarray()) < 1e3


@pytest.mark.parametrize("unit", [1e-4, 1e-8])
def test_a_fine_unit_behind_a_small_origin_is_found(engine, unit):
    """Its entries are ordinary and its sides are small. Only their last digits hold the model."""
    model = rm.Model()
    x = model.continuous("x", 2, 17, 17 + 300 * unit) - 17
    missed = model.binary("missed", 3)
    model.require(np.array([[6, 3], [6, 5], [8, 4]]) @ x >= unit * (np.array([8, 25, 6]) - 30 * missed))
    model.require(missed.sum() <= 1)
    model.minimize([3, 2] @ x)
    result = rm.solve(model, backend=engine, formulation="textbook")
    assert (result.status, result.objective / unit) == ("optimal", pytest.approx(4, rel=1e-4))


def test_a_cutoff_that_differs_from_the_optimum_in_the_seventh_digit_keeps_it(engine):
    model = rm.Model()
    late = model.continuous("late", 2, 1000, 1040)
    first = model.binary("first")
    model.require(late[0] - late[1] >= -8 * first)
    model.minimize([3, 4] @ late - 7000)
    for cutoff in (0.001, 0.002, 0.005):
        result = rm.solve(model, backend=engine, formulation="textbook", start=None, cutoff=cutoff)
        assert (result.status, result.objective) == ("optimal", pytest.approx(0, abs=1e-6))


def test_the_check_of_a_bound_reads_a_huge_m_as_an_indicator():
    model = rm.Model()
    shipped = model.continuous("shipped", 2, lower=0)
    model.require(shipped <= np.array([1e9, 5]) * model.binary("opened", 2))
    assert with_indicators(model.compile()).rows.switched.sum() == 1


@pytest.mark.parametrize("unit", [1, 1e-6])
def test_a_knapsack_tells_nearly_equal_weights_apart(engine, unit):
    model = rm.Model()
    taken = model.binary("taken", 2)
    model.require(unit * np.array([4e7, 4e7 + 1]) @ taken <= unit * 8e7)
    model.maximize([2, 3] @ taken)
    result = rm.solve(model, backend=engine)
    assert result.objective is None or result.objective <= 3 <= result.bound


def test_a_cutoff_beside_indicator_rows_keeps_the_optimum():
    """With its own cutoff, Gurobi prunes the root of this lot-sizing model."""
    pytest.importorskip("gurobipy")
    model = rm.Model()
    uppers = {2: -500, 5: 609, 9: -441, 10: 307, 11: 488}
    lowers = {4: 847, 7: -585, 8: 103}
    x = [
        model.binary(f"x{j}")
        if j in (0, 1, 3, 6)
        else model.continuous(f"x{j}", 1, lowers.get(j, -np.inf), uppers.get(j, np.inf))
        for j in range(12)
    ]
    model.require(x[11] >= 488, unless=x[1])
    model.require(-x[7] - x[9] == 1044)
    model.require(x[2] + x[4] - x[10] == 41)
    model.require(x[9] >= -441, unless=x[6])
    model.require(x[5] >= 609, unless=1 - x[0])
    model.require(x[10] >= 307, unless=x[3])
    model.require(x[8] - x[4] - x[11] == -1217)
    model.require(x[7] - x[5] - x[8] == -1290)
    model.minimize([-12, 45, -1, 56, 1, -1, 43, 1, 1, -4, -1, -1] @ np.concatenate(x) - 1213)
    assert_proved(rm.solve(model, backend="gurobi", formulation="textbook", start=None, cutoff=1837), 167)


def test_the_duals_of_a_badly_scaled_lp_stand_in_for_a_second_engine():
    model = rm.Model()
    x = model.continuous("x", 3, 0, 10)
    model.require(np.array([[1, 1, 1], [1, 2, 1e-9], [1e-9, 1, 2]]) @ x >= [3, 4, 5])
    model.minimize([1, 2, 3] @ x)
    result = rm.solve(model, backend="highs")
    assert_proved(result, 8.5)
    assert not any("checked by" in step for step in result.steps)


def test_a_fit_that_is_still_converging_gives_no_fine_unit(engine):
    model = rm.Model()
    x = model.continuous("x", 3, [-np.inf, -4, -1], [96, -1, 2])
    z = model.binary("z", 3)
    model.require([0, 2, 3] @ x - [3, 0, 3] @ z >= -11)
    model.minimize(1e6 * ([3, -3, 0] @ x + [1, 5, 3] @ z + rm.sum_squares(x[0] + 2)))
    assert_proved(rm.solve(model, backend=engine), -5.25e6)


def test_far_bounds_do_not_make_a_thin_model_infeasible(engine):
    model = rm.Model()
    x = model.continuous("x", 2, upper=17)
    model.require(np.array([[3, -3], [-1, 1]]) @ x >= [3 * 1e-8, -1e-8])
    model.minimize(3 * x.sum() - 102)
    assert rm.solve(model, backend=engine).status in ("unbounded", "feasible")


@pytest.mark.parametrize(("origin", "unit"), [(NOW, 1), (NOW, 1e-8), (3e6, 1e4)])
def test_squares_that_vanish_together_at_a_far_origin(engine, origin, unit):
    A = np.array([[3.5, -0.125], [0.5, 3.5], [-1.4375, 0.5625]])
    model = rm.Model()
    x = model.continuous("x", 2) / unit - origin
    model.minimize(rm.sum_squares(A @ x) + x.sum())
    assert_proved(rm.solve(model, backend=engine), -np.linalg.inv(A.T @ A).sum() / 4)


def beside_a_huge_step(origin, step):
    """Its optimum is 2/3. Only x[2] and z have two bounds."""
    model = rm.Model()
    x = model.continuous("x", 3, origin + np.array([-np.inf, -np.inf, 0]), origin + np.array([2, -3, 100])) - origin
    z = model.integer("z", 1, origin, origin + 3) - origin
    model.require([3, 1, 0] @ x + step * z >= -13)
    model.require(np.array([[2, 3, -1], [-3, 3, 1], [1, 3, 0]]) @ x >= [-16, 1, -16])
    model.require(rm.sum_squares(z) <= 3 * x[0] - x[1] + 8)
    model.minimize(x[0] - 3 * x[1] - 5 * z.sum())
    return model


@pytest.mark.parametrize(("origin", "step"), [(1e6, 2e7 - 2), (1e6, 1e5), (-3e7, 4e6)])
def test_an_integer_with_a_huge_entry_hides_no_origin(engine, origin, step):
    model = beside_a_huge_step(origin, step)
    assert scaling_for(model.compile()).origin[:4] == pytest.approx(origin, abs=1000)
    result = rm.solve(model, backend=engine)
    assert result.bound <= 2 / 3 + 1e-6
    assert result.objective == pytest.approx(2 / 3, rel=2e-4)


def test_a_bound_that_the_second_engine_disputes_is_withheld(monkeypatch):
    """Even if its points hold in the scaled model alone, as where the door has missed an origin."""
    program = beside_a_huge_step(0, 2e7).compile()
    state = ProgramState(program, SolveState())
    monkeypatch.setattr(state, "is_feasible", lambda x: False)
    state.claim(16 / 3, ENGINE)
    verify(state, find_engine("highs"))
    assert state.bound <= 2 / 3
    assert "could not confirm" in state.certifier.doubt


def test_a_point_is_repaired_in_the_units_that_it_was_written_in():
    """In a unit that is too coarse, a square's helper may stray from its meaning by the whole tolerance."""
    model = rm.Model()
    x = model.continuous("x", 2, 4646, 4647)
    model.minimize(100 * rm.sum_squares(x[0] - 2 * x[1] + 4645.97))
    program = model.compile()
    coarse = replace(ProgramScaling.none(program), units=np.full(3, 2048.0))
    state = ProgramState(program, SolveState(), coarse)
    state.offer(coarse.inward(model.point({"x": [4646, 4646]}) * [1, 1, 1 - 5e-5]))
    first, second, _ = state.as_written(state.x)
    assert state.level == pytest.approx(100 * (first - 2 * second + 4645.97) ** 2, rel=1e-8)


def test_a_point_whose_squares_overflow_is_turned_down_in_silence():
    model = rm.Model()
    x, t = model.continuous("x", 2), model.continuous("t")
    model.require(rm.sum_squares(x) <= t)
    model.minimize(t)
    state = ProgramState(model.compile(), SolveState())
    with np.errstate(all="raise"):
        assert not state.program.is_feasible(np.array([1e200, 0, 1]))
        state.offer(np.array([1e200, 0, np.inf]))
    assert state.x is None


@pytest.mark.parametrize("backend", ["highs", "scip"])
@pytest.mark.parametrize("unit", [1e-8, 1e-10])
@pytest.mark.parametrize("upper", [0, 2])
def test_a_column_that_stays_at_0_does_not_hide_a_row_of_tiny_entries(backend, unit, upper):
    gains, loads = np.array([38, 6, 44, 15, 51, 5, 36]), np.array([38, 44, 24, 30, 7, 17, 55])
    model = rm.Model()
    chosen, idle = model.binary("chosen", 7), (model.integer if upper else model.continuous)("idle", 1, 0, upper)
    model.require(unit * loads @ chosen + 0.1 * idle <= 107 * unit)
    model.maximize(1e3 * gains @ chosen + (1 if upper else 5e9) * idle.sum())
    best = max(gains @ one for one in itertools.product([0, 1], repeat=7) if loads @ one <= 107)
    result = rm.solve(model, backend=backend, formulation="textbook", time_limit=5)
    assert result.bound >= 1e3 * best


@pytest.mark.parametrize("backend", ["highs", "scip"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_side_that_the_bounds_rule_out_gives_no_unit(backend, sign):
    model = rm.Model()
    x = sign * model.continuous("x", **({"upper": 4} if sign > 0 else {"lower": -4}))
    count, switch = model.integer("count", lower=1, upper=4), model.binary("switch")
    model.require(x >= 2e7 * switch - 4)
    model.minimize(1e6 * (rm.sum_squares(x) - 4 * x - 5 * count + 3 * switch))
    assert_proved(rm.solve(model, backend=backend, formulation="textbook"), -24e6)

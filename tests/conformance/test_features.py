"""One short test for each feature that an engine may declare, and for the numbers that every engine must take."""

import itertools

import numpy as np
import pytest

import ramp_models as rm
from ramp_backends import Feature, find_engine
from ramp_models import Model, sum_squares

pytestmark = pytest.mark.under_cvxpy
needs = pytest.mark.needs


def proved(model, value, **arguments):
    result = rm.solve(model, **arguments)
    assert (result.status, result.objective) == ("optimal", pytest.approx(value, rel=2e-4)), result
    return result


def knapsacks(count=16):
    """Several rows of nearly equal weights, which no engine settles at the root. Also its gains and its best point."""
    random, model = np.random.default_rng(0), Model()
    weights = random.uniform(20, 60, (5, count))
    gains, room = weights.mean(axis=0) + random.uniform(0, 3, count), weights.sum(axis=1) / 2
    z = model.binary("z", count)
    model.require(weights @ z <= room)
    model.maximize(gains @ z)
    points = np.arange(2**count)[:, None] >> np.arange(count) & 1
    return model, gains, points[np.argmax(points @ gains * np.all(points @ weights.T <= room, axis=1))]


def two_rows():
    model = Model()
    x = model.continuous("x", 2, lower=0)
    rows = model.require(np.array([[1, 2], [3, 1]]) @ x <= [4, 7])
    model.maximize(x.sum())
    return model, rows


@pytest.mark.parametrize("seed", [2**31 - 1, np.uint32(2_100_000_001), np.int8(3)])
def test_any_seed_thread_count_and_numpy_number_is_taken(engine, seed):
    controls = {"threads": np.int64(1000), "node_limit": 2**31 - 1, "gap": np.float32(1e-4), "verbose": np.False_}
    controls |= {"backend": engine, "seed": seed, "time_limit": np.float32(60), "cutoff": np.float16(0.5)}
    proved(two_rows()[0], 3, **controls)
    if Feature.INTEGERS in find_engine(engine).features:
        model, gains, best = knapsacks(8)
        proved(model, gains @ best, **controls)


@needs(Feature.DUALS)
def test_duals_follow_the_changes_to_a_loaded_model(engine):
    model, rows = two_rows()
    with rm.Solver(model, backend=engine) as solver:
        assert solver.solve().dual(rows) == pytest.approx([0.4, 0.2], abs=1e-6)
        model.maximize(model["x"] @ [1, 5])
        result = solver.solve()
    assert result.dual(rows) == pytest.approx([2.5, 0], abs=1e-6)
    assert result.reduced_costs["x"] == pytest.approx([-1.5, 0], abs=1e-6)


@needs(Feature.QUADRATIC_OBJECTIVE)
def test_a_quadratic_objective_needs_no_rewrite(engine):
    model = Model()
    x = model.continuous("x", 2)
    model.require(x.sum() >= 2)
    model.minimize(sum_squares(x))
    assert not any("quadratic" in step for step in proved(model, 2, backend=engine).steps)


@needs(Feature.CONVEX_ROWS)
@pytest.mark.parametrize("integer", [False, pytest.param(True, marks=needs(Feature.INTEGERS))])
def test_a_convex_row_reaches_the_engine_as_it_is(engine, integer):
    model, gains = Model(), np.array([3, 4, 5.5])
    x = (model.integer if integer else model.continuous)("x", 3, -9, 9)
    model.require(sum_squares(x) <= 40)
    model.maximize(gains @ x)
    whole = max(gains @ point for point in itertools.product(range(7), repeat=3) if np.dot(point, point) <= 40)
    result = proved(model, whole if integer else np.sqrt(40 * gains @ gains), backend=engine)
    assert not any("quadratic" in step or "sphere" in step for step in result.steps)
    assert result.stats.rows == 1


@needs(Feature.INTEGERS, Feature.START)
def test_a_start_is_accepted(engine):
    model, gains, _ = knapsacks()
    start = rm.solve(model, backend=engine, start={"z": np.eye(16)[0]}, node_limit=3).start
    assert (start.objective, start.accepted) == (gains[0], True)


@needs(Feature.INTEGERS, Feature.CUTS)
def test_a_cut_that_comes_in_the_tree_binds_the_later_nodes(engine):
    (model, gains, best), seen = knapsacks(18), []

    def late_cut(values):
        """It is valid for the best point alone, so that its effect is plain to see."""
        seen.append((1 - best) @ values["z"])
        return (1 - best) @ model["z"] <= 1 if len(seen) > 40 else None

    result = proved(model, gains @ best, backend=engine, cuts=late_cut, threads=1)
    assert "the user's cuts in the tree" in result.steps
    assert result.stats.rounds == 1
    assert np.mean(np.array(seen[20:40]) > 1.001) > 0.5
    assert np.mean(np.array(seen[41:]) > 1.001) < 0.5

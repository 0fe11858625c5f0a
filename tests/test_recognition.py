"""Whatever is recognised is a relaxation, and is equivalent where it says so. The oracle is SciPy's MILP solver."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import milp

import ramp_models as rm
from campaign.structured import structured
from campaign.writings import near_miss, scrambled, with_features, written, written_band
from loss_sums import random_loss_sum
from ramp_models.bench.suites import hand_written
from ramp_models.bench.yardstick import models
from ramp_models.data import type_a
from ramp_models.hyperplane import Hyperplane
from ramp_models.recognition import recognise

REACH = 200


def cheapest_point(program, cost):
    """A vertex that meets the rows exactly, within a box. The squares are not looked at."""
    program = replace(program, lower=np.maximum(program.lower, -REACH), upper=np.minimum(program.upper, REACH))
    rows = program.rows
    big_m = (REACH * rows.sizes.sum(axis=1) + np.abs(np.where(rows.switched, rows.lower, 0))) * rows.switched
    places = np.arange(len(rows)), np.maximum(rows.switch, 0)
    matrix = rows.matrix + sparse.csr_array((np.where(rows.when, -big_m, big_m), places), shape=rows.matrix.shape)
    sides = rows.lower - big_m * rows.when
    bounds = program.lower, program.upper
    limit = {"node_limit": 10}
    x = milp(cost, integrality=program.integer, bounds=bounds, constraints=(matrix, sides, rows.upper), options=limit).x
    if x is not None:
        fixed = program.fixed(program.integer, np.round(x))
        rows = fixed.rows
        x = milp(cost, bounds=(fixed.lower, fixed.upper), constraints=(rows.matrix, rows.lower, rows.upper)).x
    return x if x is not None and program.is_feasible(x, 1e-10) else None


def value_of(found, plane):
    return found.scale * found.loss_sum.objective(plane) + found.constant


def random_plane(random, problem):
    """Often on a grid, where the rows tie."""
    vector = random.integers(-2, 3, problem.d + 1) * 1.0 if random.random() < 0.5 else random.normal(size=problem.d + 1)
    return problem.feasible_set.nearest(vector * (random.random(problem.d + 1) < 0.8))


def check_relaxes(program, found, x):
    problem = found.loss_sum
    plane = found.plane_of(x)
    vector = np.where(np.abs(plane.vector) < 1e-12, 0, plane.vector)
    plane = Hyperplane.of(vector * (1 + 2e-11) if problem.is_uniform and not problem.loss.sloped else vector)
    allowed = problem.feasible_set
    assert problem.replace(_feasible_set=replace(allowed, row_sides=allowed.row_sides - 1e-8)).is_feasible(plane)
    assert value_of(found, plane) <= program.objective(x) + 1e-7 * (1 + abs(program.objective(x)))
    known = found.columns >= 0
    assert plane.vector[known] == pytest.approx((found.factors * x[found.columns])[known], abs=1e-6)
    matrix, constants = found.losses
    assert np.all(problem.losses(problem.margins(plane)) <= matrix @ x + constants + 1e-6)


def check(random, program):
    """On the optimum, and on the best points for a few fixed planes. Gives what was recognised, with its limits."""
    loose = recognise(program)
    if isinstance(loose, str):
        return loose
    found = loose.with_limits() or loose
    points = [cheapest_point(program, program.cost)]
    for _ in range(3):
        vector = random_plane(random, found.loss_sum)
        vector = random.normal(size=found.loss_sum.d + 1) if vector is None else vector
        plane = Hyperplane.of(vector)
        x = found.point_of(plane)
        if found.left_out is None and found.loss_sum.is_feasible(plane):
            assert program.is_feasible(x, 1e-6)
            assert program.objective(x) == pytest.approx(value_of(found, plane), abs=1e-6)
        held = np.isin(np.arange(program.columns), found.columns)
        x = np.clip(x, program.lower, program.upper)
        points.append(cheapest_point(program.fixed(held, program.rounded(x)), program.cost))
    for x in points:
        for one in {loose, found} if x is not None else ():
            check_relaxes(program, one, x)
    return found


def drawn(seed):
    random = np.random.default_rng(seed)
    problem = random_loss_sum(seed, n=int(random.choice([7, 20])))
    problem = with_features(random, problem) if seed % 3 == 0 else problem
    return random, written(random, problem, random.choice([None, None, 3, 1000]))


@pytest.mark.parametrize("seed", range(24))
def test_any_writing_of_a_loss_sum_is_equivalent(seed):
    random, form = drawn(seed)
    found = check(random, scrambled(random, form).model().compile())
    assert not isinstance(found, str), found
    assert found.left_out is None


@pytest.mark.parametrize("seed", range(30))
def test_a_near_miss_is_relaxed_or_refused(seed):
    random, form = drawn(seed)
    check(random, scrambled(random, near_miss(random, form)[0]).model().compile())


@pytest.mark.parametrize("seed", range(24))
def test_a_band_is_split_only_where_its_sides_cannot_fail_together(seed):
    random = np.random.default_rng(seed)
    form = written_band(random, random.choice([None, 30]))
    check(random, scrambled(random, near_miss(random, form)[0] if seed % 3 else form).model().compile())


@pytest.mark.parametrize("seed", range(10))
def test_models_of_other_shapes_are_relaxed_or_refused(seed):
    random = np.random.default_rng(seed)
    check(random, structured(random)[0].compile())


@pytest.mark.parametrize("seed", range(24))
def test_a_built_in_problem_comes_out_as_itself_in_any_writing(seed):
    random = np.random.default_rng(seed)
    X, y = type_a(40, 3, seed=seed)
    X = np.round(X) if seed % 2 else X
    options = {"max_features": random.choice([None, 2])}
    penalty = random.choice(["l1", "l2"])
    problem = [
        rm.RampLoss(X, y, 0.3, penalty=penalty, **options),
        rm.HardMargin(X, y, 10, penalty=penalty, weights=random.integers(1, 4, 40), **options),
        rm.LinearSeparation(X, y, **options),
    ][seed % 3]
    form = written(random, problem, random.choice([None, 100, 1e5]))
    for model in (problem.formulate(), scrambled(random, form).model()):
        found = recognise(model.compile())
        assert found.left_out is None
        assert found.loss_sum.is_uniform
        assert found.loss_sum.has_offset
        assert not found.loss_sum.feasible_set.has_rows
        assert found.loss_sum.X.shape == X.shape
        assert (found.loss_sum.loss, found.loss_sum.penalty) == (problem.loss, problem.penalty)
        assert found.loss_sum.max_features == problem.max_features


def regression(n=30):
    X, y = models.contaminated(n, 2, seed=0)
    model = rm.Model()
    return model, y - X @ model.continuous("beta", 2), model.binary("out", n)


def quantile_with_sizes():
    model, residuals, out = regression()
    width, size = model.continuous("width"), model.continuous("size", 30, lower=0)
    model.require(size >= residuals)
    model.require(size >= -residuals)
    model.require(size <= width + 50 * out)
    model.require(out.sum() == 9)
    model.minimize(width)
    return model


def quantile_with_parts():
    model, residuals, out = regression()
    width, over, under = model.continuous("width"), model.continuous("over", 30, 0), model.continuous("under", 30, 0)
    model.require(over - under == residuals)
    model.require(over + under <= width, unless=out)
    model.require(out.sum() <= 9)
    model.minimize(width)
    return model


def capped_with_sizes():
    model, residuals, out = regression()
    size, loss = model.continuous("size", 30), model.continuous("loss", 30, lower=0)
    model.require(size >= abs(residuals))
    model.require(loss >= size - 100 * out)
    model.minimize(loss.sum() + out.sum() / 2)
    return model


def absolute_deviations():
    model, residuals, _ = regression()
    over, under = model.continuous("over", 30, 0), model.continuous("under", 30, 0)
    model.require(over - under == residuals)
    model.minimize(over.sum() + 3 * under.sum())
    return model


def formula(loss):
    model, residuals, _ = regression()
    model.minimize(loss(residuals).sum())
    return model


def classifier(d=3):
    X, y = type_a(30, d, seed=0)
    model = rm.Model()
    return model, X, y, model.continuous("b"), model.binary("z", 30)


def maximum_score():
    """With a row for each prediction, as Chen and Lee write it."""
    model, X, y, b, predicted = classifier()
    w, used = model.continuous("w", 2, -10, 10), model.binary("used", 2)
    model.set_bounds(b, -10, 10)
    scores = X[:, 0] + X[:, 1:] @ w + b
    big_m = abs(X[:, 0]) + 10 * abs(X[:, 1:]).sum(axis=1) + 10
    model.require(scores >= (predicted - 1) * big_m)
    model.require(scores <= predicted * (big_m + 1e-6) - 1e-6)
    model.require(abs(w) <= 10 * used)
    model.require(used.sum() <= 1)
    model.maximize(y @ predicted)
    return model


def budget_on_parts():
    model, X, y, b, z = classifier()
    up, down, xi = model.continuous("up", 3, 0), model.continuous("down", 3, 0), model.continuous("xi", 30, 0, 2)
    used, total = model.binary("used", 3), model.continuous("total", lower=0)
    model.require(y * (X @ (up - down) + b) >= 1 - xi - 500 * z)
    model.require(xi <= 2 * (1 - z))
    model.require(up <= 50 * used)
    model.require(down <= 50 * used)
    model.require(used.sum() == 2)
    model.require(total >= up.sum() + down.sum() + xi.sum() + 2 * z.sum())
    model.minimize(total)
    return model


def squares_in_a_row():
    model, X, y, b, z = classifier()
    up, down, size = model.continuous("up", 3, 0), model.continuous("down", 3, 0), model.continuous("size")
    scores = X @ (up - down) + b
    model.require(scores[y > 0] >= 0, unless=z[y > 0])
    model.require(scores[y < 0] <= -2, unless=z[y < 0])
    model.require(rm.sum_squares(up - down) <= size)
    model.minimize(size + z.sum())
    return model


def within_a_ball():
    model, X, y, b, z = classifier(10)
    w = model.continuous("w", 10)
    model.require(y * (X @ w + b) >= 1, unless=z)
    model.require(rm.norm(w, 1) <= 20)
    model.minimize(z.sum())
    return model


def difference_of_hinges():
    model, X, y, b, _ = classifier()
    w = model.continuous("w", 3)
    margins = y * (np.round(X) @ w + b)
    model.minimize(rm.norm(w, 1) + np.sum(np.maximum(1 - margins, 0) - np.maximum(-1 - margins, 0)))
    return model


def three_states():
    model, X, y, b, lost = classifier()
    w, xi = model.continuous("w", 3), model.continuous("xi", 30, 0, 2)
    right, near = model.binary("right", 30), model.binary("near", 30)
    model.require(right + near + lost == 1)
    model.require(y * (X @ w + b) >= 1, unless=1 - right)
    model.require(y * (X @ w + b) >= 1 - xi, unless=1 - near)
    model.minimize(rm.norm(w, 1) + np.sum(xi + 2 * lost))
    return model


def rare_features(penalty):
    X, y = type_a(60, 2, seed=0)
    X = np.column_stack([X, np.arange(60) == 3, np.isin(np.arange(60), [3, 8]), np.arange(60) > 54, np.arange(60) == 9])
    return rm.RampLoss(X, y, penalty=penalty, max_features=2 if penalty == "l2" else None).formulate()


SHAPES = {
    quantile_with_sizes: "60 steps of 3 columns, with a linear cost and 1 quota",
    quantile_with_parts: "60 steps of 3 columns, with a linear cost and 1 quota",
    capped_with_sizes: "60 ramps of 2 columns",
    absolute_deviations: "60 hinges of 2 columns",
    (lambda: formula(lambda r: np.clip(abs(r) - 0.1, 0, 1))): "60 ramps of 2 columns",
    (lambda: formula(lambda r: rm.piecewise(r, [-2, -1, 0, 0, 1], [1, 1, 0, 2, 3]))): (
        "30 ramps, 30 hinges and 30 steps of 2 columns"
    ),
    maximum_score: "30 steps of 3 columns, with a choice of features",
    budget_on_parts: "30 ramps of 4 columns, with a 1-norm and a choice of features",
    difference_of_hinges: "30 ramps of 4 columns, with a 1-norm",
    three_states: "30 ramps of 4 columns, with a 1-norm",
    squares_in_a_row: "30 steps of 4 columns, with a squared norm",
    within_a_ball: "30 steps of 21 columns, with 21 linear rows",
    (lambda: rare_features("l1")): "60 ramps of 7 columns, with a 1-norm",
    (lambda: rare_features("l2")): "60 ramps of 7 columns, with a squared norm and a choice of features",
    (lambda: hand_written.elastic_psi(30, 2, 0)): "30 ramps and 4 hinges of 3 columns, with a squared norm",
    (lambda: models.value_at_risk(40, 3, 0)): "40 steps of 4 columns, with a linear cost, 2 linear rows and 1 quota",
    (
        lambda: models.scoring(*type_a(30, 2, seed=0))
    ): "30 steps of 3 columns, with whole weights and a choice of features",
}


@pytest.mark.parametrize(("make", "summary"), SHAPES.items())
def test_the_usual_shapes_are_equivalent(make, summary):
    program = make().compile()
    assert check(np.random.default_rng(0), program).left_out is None
    assert recognise(program).summary == summary


def test_further_rows_are_left_out_by_name():
    model = hand_written.sparse_ramp(30, 2, 0)
    model.require(model["xi"].sum() <= 3)
    found = recognise(model.compile(), lambda rows, columns: f"rows {rows}")
    assert found.left_out == "rows [34] across many terms"
    assert found.loss_sum.is_uniform


def joint_chance():
    random = np.random.default_rng(0)
    model = rm.Model()
    x, z = model.continuous("x", 3, lower=0), model.binary("z", 30)
    for _ in range(3):
        model.require(random.random((30, 3)) @ x >= 1, unless=z)
    model.require(z.sum() <= 3)
    model.minimize(x.sum())
    return model


@pytest.mark.parametrize(
    ("make", "obstacle"),
    [
        (lambda: hand_written.knapsack(40, 3, 0), "no column is shared"),
        (lambda: hand_written.assignment(40, 3, 0), "no column is shared"),
        (lambda: hand_written.facility_location(40, 3, 0), "no column is shared"),
        (lambda: models.trimmed_squares(*models.contaminated(30, 2, seed=0)), "neither slacks nor shared"),
        (joint_chance, "several affine forms"),
    ],
)
def test_other_models_are_refused_with_the_reason(make, obstacle):
    assert obstacle in recognise(make().compile())


@pytest.mark.parametrize("seed", range(6))
def test_split_weights_are_paired_among_repeated_and_rare_features(seed):
    random = np.random.default_rng(seed)
    X, y = type_a(60, 2, seed=seed)
    X = np.column_stack([X, X[:, 0], -X[:, 0], np.arange(60) == 3, np.isin(np.arange(60), [3, 8])])
    model = rm.Model()
    parts, used, z = model.continuous("parts", 12, lower=0), model.binary("used", 6), model.binary("z", 60)
    up, down = parts[random.permutation(12).reshape(2, 6)]
    model.require(y * (X @ (up - down) + model.continuous("b")) >= 1, unless=z)
    model.require(up + down <= 100 * used)
    model.require(used.sum() <= 2)
    model.minimize(parts.sum() + z.sum())
    found = recognise(model.compile())
    assert found.left_out is None
    assert (found.loss_sum.is_uniform, found.loss_sum.d, found.loss_sum.max_features) == (True, 6, 2)


def test_features_far_from_their_origin_do_not_hide_the_problem():
    X, y = type_a(40, 2, seed=0)
    X = X * [1, 1000] + [30, 1e6]
    model = rm.Model()
    up, down = model.continuous("up", 2, lower=0), model.continuous("down", 2, lower=0)
    margins = y * (X @ (up - down) + model.continuous("b"))
    model.minimize((up + down).sum() + np.clip(1 - margins, 0, 2).sum())
    result = rm.solve(model, backend="native", threads=1)
    assert result.steps[0] == "recognised a loss sum: 40 ramps of 3 columns, with a 1-norm"
    assert result.status == "optimal"
    assert result.objective == pytest.approx(rm.solve(rm.RampLoss(X, y, penalty="l1"), threads=1).objective, rel=2e-4)


@pytest.mark.parametrize("length", range(1, 12))
def test_a_chain_of_equations_may_fix_a_switch(length):
    model = hand_written.sparse_ramp(20, 2, 0)
    chain = np.concatenate([model.binary("chain", length), model["z"][:1]])
    model.set_bounds(chain[0], lower=1)
    model.require(chain[1:] >= chain[:-1])
    check(np.random.default_rng(0), model.compile())


@pytest.mark.parametrize("suffix", ["mps", "lp"])
@pytest.mark.parametrize("make", [budget_on_parts, quantile_with_parts, maximum_score])
def test_a_file_is_recognised_as_its_model_is(make, suffix, tmp_path):
    make().write(tmp_path / f"model.{suffix}")
    found = recognise(rm.read_model(tmp_path / f"model.{suffix}").compile())
    assert (found.summary, found.left_out) == (SHAPES[make], None)


def test_scaled_rows_keep_the_ties_between_the_classes():
    """A broken tie looks like a column with a spread of 1e-16, and costs the searches their merging."""
    random = np.random.default_rng(0)
    X = rm.data.scale(random.integers(0, 2, (60, 3)), "standard")[0]
    y = random.choice([-1, 1], 60)
    units = random.uniform(0.2, 5, 60)
    model = rm.Model()
    w = model.continuous("w", 3)
    lost = model.binary("lost", 60)
    model.require(units * y * (X @ w + model.continuous("b")) >= units, unless=lost)
    model.minimize(rm.sum_squares(w) + lost.sum())
    assert [len(np.unique(column)) for column in recognise(model.compile()).loss_sum.X.T] == [2, 2, 2]


def test_a_term_with_very_many_lines_is_refused_rather_than_crossed():
    model = rm.Model()
    shortfalls = 1 - np.random.default_rng(0).normal(size=(30, 2)) @ model.continuous("w", 2)
    slack = model.continuous("slack", 30, lower=0)
    lost = model.binary("lost", (30, 4))
    for slope in np.linspace(0.1, 1, 15):
        model.require(slack >= slope * shortfalls - slope**2 - 9 * lost.sum(axis=1))
    model.minimize(slack.sum() + lost.sum())
    assert "too intricate" in recognise(model.compile())


@pytest.mark.parametrize("seed", range(10))
def test_constants_that_cancel_leave_no_bound_above_0(seed):
    X, y = type_a(20, 2, seed=seed)
    gains = np.random.default_rng(seed).uniform(0.1, 3, 20)
    model = rm.Model()
    w, b, kept = model.continuous("w", 2), model.continuous("b"), model.binary("kept", 20)
    model.require(y * (X @ w + b) >= 1, unless=1 - kept)
    model.minimize(sum(gains.tolist()) - gains @ kept)
    assert -1e-13 < recognise(model.compile()).constant <= 0

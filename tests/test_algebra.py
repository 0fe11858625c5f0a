import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from ramp_models.algebra import Model, sum_squares


@pytest.mark.parametrize("seed", range(10))
def test_expressions_evaluate_as_numpy_does(seed):
    random, model = np.random.default_rng(seed), Model()
    u, c, v = model.continuous("u", 3), model.continuous("c"), model.continuous("v", 4)
    A, k, x = random.normal(size=(4, 3)), random.normal(size=4), random.normal(size=8)
    formulas = [
        lambda u, c, v: k * (A @ u + c) - v / 2 + 1,
        lambda u, c, v: 2 - sparse.csr_array(A) @ (u[::-1] - c) * k,
        lambda u, c, v: v @ A + (k @ v) - u[1] + v[k > 0].sum(),
        lambda u, c, v: A @ u[[2, 2, 0]] + c * k,
    ]
    for formula in formulas:
        assert formula(u, c, v).value(x) == pytest.approx(formula(x[:3], x[3], x[4:]))
    assert (pd.Series(k) * v).value(x) == pytest.approx(k * x[4:])


def test_a_quadratic_objective_compiles_to_its_value():
    model = Model()
    x = model.continuous("x", 2)
    model.minimize(3 * sum_squares(2 * x) + sum_squares(x[0] - x[1] + 1) / 2 + x.sum() - 4)
    assert model.compile().objective(model.point({"x": [1, 5]})) == 3 * 104 + 4.5 + 6 - 4


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m, x, z: x * x, "not affine"),
        (lambda m, x, z: x + np.ones(2), "lengths 2 and 3"),
        (lambda m, x, z: np.ones((2, 2)) @ x, "2 columns"),
        (lambda m, x, z: x + np.nan, "NaN"),
        (lambda m, x, z: m.require(0 <= x <= 1), "two constraints"),
        (lambda m, x, z: m.require(True), "expected a linear constraint"),
        (lambda m, x, z: m.require(x >= 0, unless=x), "binary"),
        (lambda m, x, z: m.require(x >= 0, unless=2 * z), "binary"),
        (lambda m, x, z: m.require(x >= 0, unless=z, big_m=[1, 2]), "each of 3"),
        (lambda m, x, z: m.require(x >= 0, unless=z, big_m=-1), "not negative"),
        (lambda m, x, z: m.require(sum_squares(x) + x[0] <= 1), "sum of squares with a number"),
        (lambda m, x, z: m.minimize(x), "scalar"),
        (lambda m, x, z: m.minimize(-1 * sum_squares(x)), "not convex"),
        (lambda m, x, z: m.continuous("x"), "new name"),
        (lambda m, x, z: m.continuous("y", lower=1, upper=0), "lower bound above"),
        (lambda m, x, z: m["y"], "no block 'y'"),
        (lambda m, x, z: m.point({"x": [1, 2], "z": 0}), "length 3"),
        (lambda m, x, z: m.point({"x": 1}), "none for 'z'"),
        (lambda m, x, z: m.write("model.txt"), r"\.lp or \.mps"),
        (lambda m, x, z: (m.require(x >= 0, unless=z), m.relax()), "indicator rows have no relaxation"),
        (lambda m, x, z: m.require(Model().continuous("other", 3) >= 0), "another model"),
        (lambda m, x, z: m.minimize(x.sum() + Model().continuous("other")), "another model"),
    ],
)
def test_mistakes_are_named(mistake, message):
    model = Model()
    with pytest.raises((TypeError, ValueError, KeyError), match=message):
        mistake(model, model.continuous("x", 3), model.binary("z", 3))


def test_relax_leaves_the_original_alone_and_the_summary_counts():
    model = Model()
    x, z = model.continuous("x", 2, 0, 5), model.binary("z", 2)
    model.require(x <= 0, unless=1 - z, big_m="derived")
    relaxed = model.relax()
    relaxed.require(x >= 1)
    assert str(model).splitlines()[1:] == [
        "  x: 2 in [0, 5]",
        "  z: 2 binary",
        "subject to 0 linear, 2 indicator and 0 quadratic rows",
    ]
    program = relaxed.compile()
    assert not program.integer.any()
    assert [program.is_feasible(np.array([2.5, 2.5, z, z])) for z in (0.5, 0.6)] == [True, False]

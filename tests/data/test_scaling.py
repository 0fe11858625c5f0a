import numpy as np
import pytest

from ramp_models.data import scale
from ramp_models.hyperplane import Hyperplane

X = np.random.default_rng(0).normal(size=(50, 3)) * [1e-3, 40, 0] + [0, 1e6, 0.1]


def test_standard():
    scaled, _ = scale(X, "standard")
    assert scaled.mean(axis=0) == pytest.approx([0, 0, 0], abs=1e-9)
    assert scaled.std(axis=0) == pytest.approx([1, 1, 0])


def test_unit():
    scaled, _ = scale(X, "unit")
    assert scaled.min(axis=0).tolist() == [0, 0, 0]
    assert scaled.max(axis=0).tolist() == [1, 1, 0]


@pytest.mark.parametrize("method", ["none", "standard", "unit"])
def test_a_plane_keeps_its_margins_in_the_original_units(method):
    scaled, scaling = scale(X, method)
    plane = Hyperplane([1, -2, 3], 0.5)
    assert scaling.to_original(plane).decision_function(X) == pytest.approx(plane.decision_function(scaled))


def test_bad_input():
    with pytest.raises(ValueError, match="'standard' or 'unit'"):
        scale(X, "robust")
    with pytest.raises(ValueError, match="finite"):
        scale([[np.nan]])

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


@pytest.mark.parametrize("method", ["standard", "unit"])
@pytest.mark.parametrize("codes", [[-99999], [1.7e18], [-1e30, 99999, 1e12], [9e9] * 80])
def test_huge_cells_have_no_say(method, codes):
    clean = np.column_stack([np.random.default_rng(0).normal(size=50), np.arange(50) % 5])
    scaled, _ = scale(np.vstack([clean, np.column_stack([codes, codes])]), method)
    assert scaled[:50] == pytest.approx(scale(clean, method)[0])
    assert np.abs(scaled[50:]).min() > 1e4


def test_long_tails_rare_ones_and_rounding_are_not_huge_cells():
    rows = np.arange(3000)
    columns = [np.random.default_rng(0).lognormal(0, 3, 3000), rows == 7, np.resize([0.3, 0.1 + 0.2, 1], 3000)]
    assert scale(np.column_stack(columns))[0].std(axis=0) == pytest.approx(1)

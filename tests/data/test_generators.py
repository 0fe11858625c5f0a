import numpy as np
import pytest

from ramp_models.data import ndc, type_a, type_b

each_generator = pytest.mark.parametrize("generate", [type_a, type_b, ndc])


@each_generator
@pytest.mark.parametrize("n", [2, 3, 50])
def test_both_classes_are_always_present(generate, n):
    for seed in range(30):
        X, y = generate(n, 3, seed=seed)
        assert X.shape == (n, 3)
        assert set(y) == {-1, 1}


@each_generator
def test_the_seed_decides_the_instance(generate):
    assert np.array_equal(generate(20, 2, seed=1)[0], generate(20, 2, seed=1)[0])
    assert not np.array_equal(generate(20, 2, seed=1)[0], generate(20, 2, seed=2)[0])


@each_generator
@pytest.mark.parametrize(("n", "d"), [(1, 2), (5, 0)])
def test_impossible_sizes_are_refused(generate, n, d):
    with pytest.raises(ValueError, match="n >= 2"):
        generate(n, d)


@pytest.mark.parametrize("generate", [type_a, type_b])
def test_a_clean_set_has_the_known_best_accuracy(generate):
    X, y = generate(100_000, 4, outliers=0)
    assert np.mean(np.sign(1 - X.sum(axis=1) / 2) == y) == pytest.approx(0.8413, abs=0.004)


def test_type_a_outliers_are_a_tight_positive_cluster():
    X, y = type_a(10_000, 4)
    assert (y[9000:] == 1).all()
    assert X[9000:].mean() == pytest.approx(5, abs=0.01)
    assert X[9000:].std() == pytest.approx(0.1, rel=0.05)


def test_type_b_outliers_are_wide_and_from_both_classes():
    X, y = type_b(10_000, 4)
    assert y[9000:].sum() == 0
    assert X[9000:].std() == pytest.approx(10, rel=0.05)


def test_ndc_points_are_integers_around_their_centres():
    X, _ = ndc(500, 3)
    assert np.array_equal(X, X.round())
    assert len(np.unique(ndc(500, 3, centres=4, expansion=0)[0], axis=0)) <= 4

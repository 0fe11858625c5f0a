"""The published suite's plans, from the shipped figures."""

import re

import numpy as np
import pytest

from ramp_models.bench import suites


@pytest.fixture
def clone(tmp_path):
    """Only the names matter to a plan."""
    sets = "adult australian breast bupa german heart ionosphere pima sonar wdbc wpbc"
    names = [f"Brooks_RealWorldData/{name}5f{fold}i1.train" for name in sets.split() for fold in (1, 2, 3)]
    sizes = [f"n{n}d{d}" for n in (60, 100, 200, 500) for d in (2, 5, 10)]
    names += [f"Brooks_SVM_Data/{size}{kind}Tj{copy}" for size in sizes for kind in "AB" for copy in range(3)]
    for name in names:
        (tmp_path / "Datasets" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "Datasets" / name).write_text("2\n1\n1 1.0\n-1 -1.0\n")
    return tmp_path


def test_a_clone_needs_no_sheet_of_results(clone):
    real, synthetic, ten = (
        suites.plan("published", suites.Scope(data=clone), [name]) for name in ("real", "published", "ten-features")
    )
    assert (len(real), len(synthetic), len(ten)) == (165, 360, 60)
    assert sum(case.instance.tags["published_proved"] for case in synthetic) == 209
    assert np.mean([1 - c.instance.known.bound / c.instance.known.objective for c in real]) == pytest.approx(
        0.186, abs=1e-3
    )
    assert all(re.search("n[25]00d10", case.instance.name) for case in ten)
    assert real[0].instance.build().n == 2

import numpy as np
import pytest
from click.testing import CliRunner

from ramp_models.cli import main
from ramp_models.data import type_a


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def points(tmp_path):
    """The contents of points.csv, whose features are far from the unit scale."""
    X, y = type_a(20, 2)
    X = X * [100, 0.01] + [5000, -3]
    lines = [f"{a!r},{b!r},{'sick' if sign > 0 else 'healthy'}" for (a, b), sign in zip(X.tolist(), y, strict=True)]
    (tmp_path / "points.csv").write_text("\n".join(["mass,tilt,state", *lines]))
    return X, y


@pytest.fixture
def pair(tmp_path):
    """Two points whose ramp optimum at C=10 is w = (0.5, 0.5), with objective 0.25."""
    np.savetxt(tmp_path / "pair.csv", [[1, 1, 1], [-1, -1, -1]], delimiter=",")
    return "pair.csv"

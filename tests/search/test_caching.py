"""The kernels' disk cache notices every edit that can change their machine code, and no other."""

import importlib
import sys

import pytest
from numba.core import caching

SOURCES = {
    "limits": "STEP = 1\n",
    "leaf": "from ramp_models.kernels.jit import inlined\nfrom toy.limits import STEP\n"
    "@inlined\ndef leaf(x):\n    return x + STEP\n",
    "middle": "from ramp_models.kernels.jit import internal\nfrom toy import leaf\n"
    "@internal\ndef middle(x):\n    return 10 * leaf.leaf(x)\n",
    "top": "from ramp_models.kernels.jit import kernel\nfrom toy.middle import middle\n"
    "@kernel\ndef top(x):\n    return middle(x)\n",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Edits a toy package and imports it afresh. Gives its kernel's value, and whether that came from the disk."""
    (tmp_path / "toy").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "toy" / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(name="top", old="", new=""):
        path = tmp_path / "toy" / f"{name}.py"
        path.write_text(path.read_text().replace(old, new))
        top = importlib.import_module("toy.top").top
        value = top(1)
        for module in ["toy", *(f"toy.{name}" for name in SOURCES)]:
            del sys.modules[module]
        return value, bool(top.stats.cache_hits)

    return run


def test_an_edit_of_a_callee_or_a_constant_recompiles_its_callers(run):
    assert run() == (20, False)
    assert run("limits", "\n", "\nUNREAD = 5\n") == (20, True)
    assert run("leaf", "x + STEP", "x + 2 * STEP") == (30, False)
    assert run("limits", "STEP = 1", "STEP = 20") == (410, False)
    assert run() == (410, True)


def test_kernels_run_without_a_writable_folder(run, monkeypatch):
    def refuse(_):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert run() == run() == (20, False)

import os
import subprocess
import sys

import pytest

from ramp_models.bench.fingerprint import fingerprint

CELL = """
import functools
import numpy as np

STEP, TABLE, KINDS = 0.5, np.arange(3), {"a", "b", "c"}

@functools.cache
def cached():
    return 10

class Rule:
    def apply(self):
        return 20

    @property
    def size(self):
        return 30

def helper(k):
    return helper(k - 1) if k else [40 for _ in KINDS]

def heuristic(problem, *, seed, time_limit, rounds=50):
    return np.ones(60) * STEP + TABLE + cached() + Rule().apply() + helper(1)
"""


def typed(source, name="<cell 1>"):
    namespace = {"__name__": "__main__"}
    exec(compile(source, name, "exec"), namespace)
    return fingerprint(namespace["heuristic"])


def test_a_cell_that_is_run_again_is_the_same_code():
    assert typed(CELL) == typed("\n# moved down\nUNUSED = 1\n" + CELL, "<cell 9>")


@pytest.mark.parametrize("old", ["0.5", "(3", "10", "20", "30", "40", "50", "60", '"b'])
def test_any_edit_that_the_heuristic_reaches_is_noticed(old):
    assert typed(CELL.replace(old, old + "1")) != typed(CELL)


def test_digests_hold_across_processes_and_follow_a_users_module(tmp_path):
    script = (
        "from ramp_models.bench.fingerprint import fingerprint\n"
        "def heuristic():\n    import own\n    return own.heuristic()\n"
        "print(fingerprint(heuristic))"
    )

    def digest(source, hash_seed):
        (tmp_path / "own.py").write_text(source)
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, env=environment)

    assert digest(CELL, "1") == digest(CELL, "2") != digest(CELL.replace("40", "41"), "1")

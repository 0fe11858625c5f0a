import os
import signal
import threading

import pytest

from oracles import ENGINES


@pytest.fixture
def ctrl_c():
    """A test run that was started in the background ignores the signal."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda seconds: threading.Timer(seconds, os.kill, [os.getpid(), signal.SIGINT]).start()
    signal.signal(signal.SIGINT, previous)


def pytest_addoption(parser):
    parser.addoption("--engine", action="append", choices=ENGINES, help="test only this engine (default: all six)")
    parser.addoption("--cases", type=int, default=60, help="seeded cases for each property test")


def pytest_generate_tests(metafunc):
    # Nothing is skipped: an engine that is asked for and missing fails its tests.
    if "engine" in metafunc.fixturenames:
        metafunc.parametrize("engine", metafunc.config.getoption("engine") or ENGINES)
    if "case" in metafunc.fixturenames:
        metafunc.parametrize("case", range(metafunc.config.getoption("cases")))

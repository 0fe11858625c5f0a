"""Runs an adapter in a reusable worker process.

Engines overrun time limits, ignore Ctrl-C, print when told not to, and keep global state. A process that can be
killed gives all of them the same behaviour.
"""

import atexit
import contextlib
import math
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import IO, Any, cast

import cloudpickle

from ramp_backends.adapter import Outcome, Settings, Stop
from ramp_backends.errors import EngineFailure
from ramp_backends.program import Program
from ramp_backends.registry import Engine
from ramp_backends.worker import read_log

GRACE = 0.6  # seconds that an engine gets to hand over its answer, past the deadline or after Ctrl-C

Listener = Callable[[str, Any], None]


class _Worker:
    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (lives as long as the process)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ramp_backends.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            pipesize=1 << 20,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C reaches the caller alone, which then stops the engine in order
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._printed = 0
        threading.Thread(target=self._receive, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def _receive(self) -> None:
        with cast(IO[bytes], self._process.stdout) as replies, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._replies.put(pickle.load(replies))
        self._replies.put(("ended", None))

    def _send(self, message: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # the receiver reports a dead worker
            cloudpickle.dump(message, self._requests, protocol=5)
            self._requests.flush()

    def _print_log(self) -> None:
        log = read_log(self._log.fileno())
        print(log[self._printed :], end="", flush=True)
        self._printed = len(log)

    def _wait(self, until: float, verbose: bool, listen: Listener) -> Outcome | None:
        while (left := until - time.monotonic()) > 0:
            try:
                kind, content = self._replies.get(timeout=min(left, 0.2))
            except queue.Empty:
                kind, content = "", None
            if verbose:
                self._print_log()
            if kind == "outcome":
                return cast(Outcome, content)
            if kind == "error":
                raise content
            if kind == "ended":
                last_words = read_log(self._log.fileno())[-400:].strip()
                raise EngineFailure(f"the engine crashed with exit status {self._process.wait()}: {last_words}")
            if kind:
                listen(kind, content)
        return None

    def run(self, engine: Engine, program: Program, settings: Settings, listen: Listener) -> Outcome | None:
        """The engine's outcome, or None if it overran its deadline."""
        self._log.truncate(0)
        self._printed = self._log.seek(0)
        self._send((engine.solve, program, settings))
        return self._wait(max(settings.deadline, time.monotonic()) + GRACE, settings.verbose, listen)

    def interrupt(self, listen: Listener) -> Outcome | None:
        self._send(None)
        with contextlib.suppress(KeyboardInterrupt, EngineFailure):
            return self._wait(time.monotonic() + GRACE, False, listen)
        return None

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._log.close()
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()


_idle: defaultdict[tuple[int, str], list[_Worker]] = defaultdict(list)


def _idle_for(engine: Engine) -> list[_Worker]:
    """A forked child must not speak to its parent's workers, and engines must not share one.

    CVXPY, for one, installs a global handler in SCIP that crashes a later solve which has released the GIL.
    """
    return _idle[os.getpid(), engine.name]


@atexit.register
def _kill_idle() -> None:
    for (owner, _), workers in _idle.items():
        while workers and owner == os.getpid():
            workers.pop().kill()


def warm_up(engine: Engine) -> None:
    """Start a worker now, so that its imports overlap whatever the caller does before the first run."""
    if not _idle_for(engine):
        _idle_for(engine).append(_Worker())


def _take_worker(engine: Engine) -> _Worker:
    with contextlib.suppress(IndexError):
        while not (worker := _idle_for(engine).pop()).alive:
            worker.kill()
        return worker
    return _Worker()


def run_isolated(engine: Engine, program: Program, settings: Settings, listen: Listener) -> Outcome:
    """Run the engine, passing its progress to `listen`. After Ctrl-C, its last point is passed on before the raise."""
    worker, outcome = _take_worker(engine), None
    try:
        outcome = worker.run(engine, program, settings, listen)
    except KeyboardInterrupt:
        if (last := worker.interrupt(listen)) is not None and last.x is not None:
            listen("incumbent", last.x)
        raise
    finally:
        if outcome is None:
            worker.kill()
        else:
            _idle_for(engine).append(worker)
    return outcome or Outcome(Stop.TIME_LIMIT, "stopped from outside", bound=-math.inf)

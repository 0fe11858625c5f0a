"""The process in which runs are warmed up, timed and scored."""

import inspect
import os
import pickle
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from numba.core import event
from scipy import sparse

from ramp_backends import EngineFailure, EngineMissing, LicenceLimit, Unsupported
from ramp_models.bench import environment
from ramp_models.bench.cases import Task
from ramp_models.bench.evaluator import evaluate
from ramp_models.bench.pool import PREPARATION
from ramp_models.bench.records import plain
from ramp_models.bench.subjects import miniature

WARM_UP_SECONDS = 3.0
ATTEMPTS = 3
COMPILING_SHARE = 0.02  # a run that spent more of its time on compiling is repeated
_STATUSES: dict[type, str] = {
    LicenceLimit: "licence",
    Unsupported: "unsupported",
    EngineMissing: "unsupported",
    EngineFailure: "crash",
}


class _Server(event.Listener):  # type: ignore[misc]
    """Listens to numba's compiler lock, which is held to compile a kernel or to load one from the cache."""

    def __init__(self) -> None:
        self._replies = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # what a method prints must not mix with the replies
        self._sending = threading.RLock()
        self._warm: set[object] = set()
        self._patience, self._depth, self._compiling = PREPARATION, 0, 0.0

    def send(self, message: object) -> None:
        """A number is how many seconds the runner should wait from now. A dictionary is the run's outcome."""
        with self._sending:
            pickle.dump(message, self._replies)
            self._replies.flush()

    def on_start(self, _: object) -> None:
        with self._sending:
            self._depth += 1
            if self._depth == 1:
                self._compiling -= time.perf_counter()
                self.send(PREPARATION)

    def on_end(self, _: object) -> None:
        with self._sending:
            self._depth -= 1
            if self._depth == 0:
                self._compiling += time.perf_counter()
                self.send(self._patience)

    def _call(self, task: Task, subject: Any, time_limit: float, patience: float) -> tuple[Any, float]:
        function, options = task.method.function, {"seed": task.seed, "time_limit": time_limit}
        if "threads" in inspect.signature(function).parameters:
            options["threads"] = task.threads
        self._patience, self._compiling = patience, 0.0
        self.send(patience)
        began = time.perf_counter()
        answer = function(subject, **options | task.method.options)
        return answer, time.perf_counter() - began

    def _warm_up(self, task: Task) -> None:
        subject = task.subject
        kind = task.method.name, type(subject), getattr(subject, "p", 0), sparse.issparse(getattr(subject, "X", 0))
        if kind not in self._warm and (small := miniature(subject)) is not None:
            with suppress(Exception):  # a method need not suit the miniature, and the real run reports its faults
                self._call(task, small, WARM_UP_SECONDS, max(task.patience, WARM_UP_SECONDS + task.grace))
        self._warm.add(kind)

    def _measure(self, task: Task) -> dict[str, Any]:
        self._warm_up(task)
        for _ in range(ATTEMPTS):
            fresh_peak = environment.reset_peak_memory()
            answer, seconds = self._call(task, task.subject, task.time_limit, task.patience)
            if self._compiling <= COMPILING_SHARE * seconds:
                break
        memory = {"peak_mb": environment.peak_megabytes() if fresh_peak else None}
        if seconds > task.time_limit + 0.5:
            self._warm.clear()  # an engine that overran was killed, and its successor is cold
        self.send(PREPARATION)
        outcome: dict[str, Any] = {"seconds": seconds} | evaluate(task.subject, answer)
        return outcome | {"measures": outcome.get("measures", {}) | memory}

    def answer(self, payloads: "queue.SimpleQueue[bytes]") -> None:
        try:
            outcome = self._measure(pickle.loads(payloads.get()))
        except Exception as error:
            self._warm.clear()
            outcome = {"status": _STATUSES.get(type(error), "error"), "message": f"{type(error).__name__}: {error}"}
        self.send(plain(outcome | {"versions": environment.versions(), "hardware": environment.hardware()}))


def _receive(payloads: "queue.SimpleQueue[bytes]") -> None:
    """Queue the tasks. The end of the input means that the runner is gone, and no run may outlive it."""
    try:
        while True:
            payloads.put(pickle.load(sys.stdin.buffer))
    finally:
        if os.name == "posix":
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(0)


def serve() -> None:
    server, payloads = _Server(), queue.SimpleQueue[bytes]()
    event.register("numba:compiler_lock", server)
    threading.Thread(target=_receive, args=[payloads], daemon=True).start()
    while True:
        server.answer(payloads)

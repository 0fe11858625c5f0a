"""Runs tasks in worker processes that can be killed, on this machine or under Dask."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any, TypeAlias, cast

from ramp_backends.supervisor import read_log
from ramp_models.bench import environment
from ramp_models.bench.extras import require_extra

PREPARATION = 600.0  # seconds allowed for starting, compiling or scoring
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

Outcome: TypeAlias = dict[str, Any]


class Worker:
    """A plain subprocess: it may have children, and does not import the caller's script again."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._closing = ExitStack()
        self._log = self._closing.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        limits = dict.fromkeys([*_THREAD_VARIABLES, "NUMBA_NUM_THREADS"], str(threads))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from ramp_models.bench.worker import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | limits | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,
        )
        self._tasks = self._closing.enter_context(cast(IO[bytes], self.process.stdin))
        self._messages: queue.SimpleQueue[float | Outcome | None] = queue.SimpleQueue()
        threading.Thread(target=self._forward, args=[self.process.stdout], daemon=True).start()

    def _forward(self, replies: IO[bytes]) -> None:
        with replies, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._messages.put(pickle.load(replies))
        self._messages.put(None)

    def run(self, payload: bytes) -> Outcome:
        with suppress(BrokenPipeError):  # a dead worker is noticed below
            pickle.dump(payload, self._tasks, protocol=5)
            self._tasks.flush()
        message: float | Outcome | None = PREPARATION
        try:
            while isinstance(message, float | int):
                message = self._messages.get(timeout=message)
        except queue.Empty:
            return self._failure("hang", f"killed after {message:g} s without an answer")
        if message is None:
            last_words = read_log(self._log.fileno()).decode(errors="replace")[-300:].strip()
            return self._failure("crash", f"the process ended with status {self.process.wait()}. {last_words}".strip())
        return message

    def _failure(self, status: str, message: str) -> Outcome:
        self.close()
        origin = {"versions": environment.versions(), "hardware": environment.hardware()}
        return {"status": status, "message": message, **origin}

    def kill(self) -> None:
        if self.process.returncode is None:
            if os.name == "posix":
                with suppress(ProcessLookupError):
                    os.killpg(self.process.pid, signal.SIGKILL)
            self.process.kill()
            self.process.wait()

    def close(self) -> None:
        self.kill()
        with suppress(BrokenPipeError):
            self._closing.close()


class Crew:
    """A worker for each thread that asks, replaced when it dies."""

    def __init__(self) -> None:
        self.workers: dict[int, Worker] = {}
        self._hiring = threading.Lock()
        self._dismissed = False

    def run(self, payload: bytes, threads: int) -> Outcome:
        with self._hiring:
            if self._dismissed:
                raise RuntimeError("the benchmark has stopped")
            worker = self.workers.get(threading.get_ident())
            if worker is None or worker.process.poll() is not None or worker.threads != threads:
                if worker is not None:
                    worker.close()
                worker = self.workers[threading.get_ident()] = Worker(threads)
        return worker.run(payload)

    def dismiss(self) -> None:
        with self._hiring:
            self._dismissed = True
            for worker in self.workers.values():
                worker.kill()


@dataclass(frozen=True)
class Pool:
    submit: Callable[[bytes], "Future[Outcome]"]
    room: Callable[[], int]  # how many tasks to hand over at once


@contextmanager
def local_pool(jobs: int, threads: int) -> Iterator[Pool]:
    crew, executor = Crew(), ThreadPoolExecutor(jobs)
    try:
        yield Pool(lambda payload: executor.submit(crew.run, payload, threads), lambda: jobs)
    finally:
        crew.dismiss()
        executor.shutdown(cancel_futures=True)
        for worker in crew.workers.values():
            worker.close()


_cluster_crew = Crew()  # in a Dask worker; its processes end when that does


def _run_in_cluster(payload: bytes, threads: int) -> Outcome:
    return _cluster_crew.run(payload, threads)


@contextmanager
def cluster_pool(address: str, threads: int) -> Iterator[Pool]:
    require_extra("dask")
    from distributed import Client

    with Client(address, set_as_default=False, timeout=10) as client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # data that is scattered would die with its worker
        executor = client.get_executor(pure=False)
        yield Pool(
            lambda payload: executor.submit(_run_in_cluster, payload, threads),
            lambda: 2 * max(1, sum(client.nthreads().values())),
        )

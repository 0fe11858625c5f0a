"""Where a scheduler's jobs run. These are the threads of this process. A subclass may add other machines."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from ramp_backends.core.task import Job

Key = TypeVar("Key")
Workspace = TypeVar("Workspace")


class Workspaces(defaultdict[Key, Workspace]):
    """Scratch memory, by slot. It is never sent to another process, where its views would no longer share memory."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Workspaces, (self.default_factory,)


class AtHome:
    """What only commits read. A worker gets a blank in its place, but one that a worker makes comes back whole."""


class Workers:
    """Each slot runs one job at a time."""

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        self._pool: ThreadPoolExecutor
        self._futures: dict[int, Future[Any]] = {}

    @contextmanager
    def awake(self) -> Iterator[None]:
        """No thread outlives the block."""
        with ThreadPoolExecutor(self.threads) as self._pool:
            yield

    def slots(self) -> Sequence[int]:
        return range(self.threads)

    def is_remote(self, job: Job[Any]) -> bool:
        """Whether it runs on a copy of what it reads, so that nobody need wait for its end."""
        return False

    def start(self, slot: int, job: Job[Any]) -> None:
        self._futures[slot] = self._pool.submit(job.run)

    def finished(self, slots: Collection[int]) -> list[tuple[int, Any]]:
        """Wait for any of these, and give their outputs. It may give none, so that the limits get a look."""
        wait([self._futures[slot] for slot in slots], return_when=FIRST_COMPLETED)
        return [(slot, self._futures.pop(slot).result()) for slot in slots if self._futures[slot].done()]

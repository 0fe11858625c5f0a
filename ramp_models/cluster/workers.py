"""A scheduler's jobs on Dask. One whose worker is lost, or keeps it too long, is sent to another or run here."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from ramp_backends import EngineFailure, Unsupported
from ramp_backends.adapter import Settings
from ramp_backends.core.state import SolveState
from ramp_backends.core.task import Job
from ramp_backends.core.workers import Workers
from ramp_backends.route import cores
from ramp_models.cluster.connection import PATIENCE, connected, in_background
from ramp_models.cluster.parcels import Parcel, Sender, run_job, unpack
from ramp_models.cluster.roster import ROLL_CALL, Roster

_FIRST_ANSWERS = 2.0  # seconds, after which a silent worker counts as one that joins later
_LEAST_PATIENCE = 3.0  # seconds, in which a new worker loads the library
_OVERDUE = 4  # times as long as the slowest of the recent jobs
_MOST_LOSSES = 3  # of one job, which is then taken to be the cause


@dataclass(frozen=True)
class _SentJob:
    job: Job[Any]
    address: str
    future: Any  # Dask's
    known: list[object]
    at: float
    losses: int  # of the workers that had it before


class DaskWorkers(Workers):
    """Jobs that cannot travel run on this machine's threads. While no worker is ready, one thread runs them all."""

    def __init__(self, client: Any, threads: int, state: SolveState) -> None:
        super().__init__(threads)
        self._client = client
        self._state = state
        self._roster = Roster(client)
        self._ready: dict[int, str] = {}  # each slot's address
        self._next_review = 0.0
        self._sender = Sender()
        self._sent: dict[int, _SentJob] = {}
        self._slowest = 0.0  # seconds
        self._jobs_by_worker = Counter[str]()
        with self._reaching_the_cluster():
            self._roster.update(min(_FIRST_ANSWERS, state.clock.seconds_left / 4))
        if self._roster.refused:
            raise Unsupported(f"{'; '.join(self._roster.refused.values())}: install the same version everywhere")

    def _review(self) -> None:
        """Find the slots that are ready, and new workers for the jobs that need them."""
        self._roster.update()
        members = self._roster.members
        now = time.monotonic()
        patience = max(_OVERDUE * self._slowest, _LEAST_PATIENCE)
        for slot, sent in list(self._sent.items()):
            is_lost = sent.address not in members
            if self._futures[slot].done() or not (is_lost or now > sent.at + patience):
                continue
            others = [address for address, member in members.items() if member.is_ready and address != sent.address]
            other = others[slot % len(others)] if others else None
            if is_lost:
                self._state.statistics.steps.append(f"lost the Dask worker {sent.address}, and ran its work again")
                self._abandon(slot)
                self._send(slot, sent.job, other, sent.losses + 1)
            else:
                members[sent.address].overdue.append(self._sent.pop(slot).future)
                self._send(slot, sent.job, other, sent.losses)
                self._slowest = patience / 2  # the job may just be long
        self._ready = {slot: address for address, member in members.items() if member.is_ready for slot in member.slots}
        self._next_review = now + ROLL_CALL / 2

    def slots(self) -> Sequence[int]:
        if time.monotonic() > self._next_review:
            with self._reaching_the_cluster():
                self._review()
        return list(self._ready) or [-1]

    def is_remote(self, job: Job[Any]) -> bool:
        return job.data is not None

    def _parcel_on(self, address: str) -> Any:
        """The worker's last parcel, once it has all the data so far. None comes from a peer, which might be busy."""
        parcels = self._roster.members[address].parcels
        for packed in self._sender.data[len(parcels) :]:
            earlier = parcels[-1] if parcels else None
            parcels.append(self._client.submit(Parcel, packed, earlier, workers=[address], pure=False))
        return parcels[-1]

    def _send(self, slot: int, job: Job[Any], address: str | None, losses: int = 0) -> None:
        if losses > _MOST_LOSSES:
            raise EngineFailure(f"one job has lost {losses} Dask workers in turn: see whether they run out of memory")
        if address is None:
            self._futures[slot] = Future()
            self._futures[slot].set_result(job.run())
            return
        packed, known = self._sender.pack(job)
        output = self._client.submit(run_job, packed, self._parcel_on(address), workers=[address], pure=False)
        self._futures[slot] = in_background(self._client, output.result)
        self._sent[slot] = _SentJob(job, address, output, known, time.monotonic(), losses)

    def _abandon(self, slot: int) -> None:
        if slot in self._sent:
            self._sent.pop(slot).future.release()

    def start(self, slot: int, job: Job[Any]) -> None:
        self._abandon(slot)  # an earlier search may have left one running
        if not self.is_remote(job):
            return super().start(slot, job)
        with self._reaching_the_cluster():
            self._send(slot, job, self._ready.get(slot))

    def _output(self, slot: int) -> Any:
        output = self._futures.pop(slot).result()
        sent = self._sent.pop(slot, None)
        if sent is None:
            return output
        self._jobs_by_worker[sent.address] += 1
        self._slowest = max(time.monotonic() - sent.at, 0.95 * self._slowest)
        return unpack(output, sent.known)[0]

    def finished(self, slots: Collection[int]) -> list[tuple[int, Any]]:
        patience = min(max(self._state.clock.seconds_left, 0.01), ROLL_CALL)
        wait([self._futures[slot] for slot in slots], patience, FIRST_COMPLETED)
        with self._reaching_the_cluster():
            return [(slot, self._output(slot)) for slot in slots if self._futures[slot].done()]

    @contextmanager
    def _reaching_the_cluster(self) -> Iterator[None]:
        """As an engine's failure, the error carries the best result so far."""
        from distributed import KilledWorker

        try:
            yield
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError | CancelledError | KilledWorker):
                raise
            raise EngineFailure(f"the Dask cluster was closed, restarted or cut off: {error!r}") from error

    def close(self) -> None:
        """Dask frees the data with its last future."""
        for slot in list(self._sent):
            self._abandon(slot)
        for member in self._roster.members.values():
            for future in member.parcels + member.overdue:
                future.release()
        steps = self._state.statistics.steps
        steps += [f"refused a worker: {objection}" for objection in self._roster.refused.values()]
        steps.append(f"{self._jobs_by_worker.total()} jobs on {len(self._jobs_by_worker)} Dask workers")


@contextmanager
def dask_workers(scheduler: Any, settings: Settings, state: SolveState) -> Iterator[Workers]:
    seconds = min(max(state.clock.seconds_left, 1), PATIENCE)
    threads = settings.threads or cores()
    with connected(scheduler, seconds) as client, closing(DaskWorkers(client, threads, state)) as workers:
        yield workers

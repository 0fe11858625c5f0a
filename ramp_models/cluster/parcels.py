"""Pickles that name the objects which the other side already has, and do not hold them again.

Both sides keep those objects in a list, in the same order. So a job speaks of the relaxator that a worker got earlier,
and its output of the relaxator at home.
"""

import io
import pickle
import threading
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import cloudpickle

from ramp_backends.core.state import SolveState
from ramp_backends.core.task import Job
from ramp_backends.core.workers import AtHome
from ramp_models.blas import one_blas_thread
from ramp_models.version import PACKAGES

_LOCK = type(threading.Lock())
_opening = threading.Lock()


def _has_identity(thing: object) -> bool:
    """The library's own objects do, but for its tuples."""
    return type(thing).__module__.startswith(PACKAGES) and not isinstance(thing, tuple)


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, known: Sequence[object], outward: bool) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._places = {id(thing): place for place, thing in enumerate(known)}
        self._outward = outward
        self.met: dict[int, object] = {}

    def persistent_id(self, thing: object) -> int | None:
        return self._places.get(id(thing))

    def reducer_override(self, thing: object) -> Any:
        if _has_identity(thing):
            self.met[id(thing)] = thing
        if self._outward and isinstance(thing, SolveState):
            return SimpleNamespace, (), thing.incumbent()
        if self._outward and isinstance(thing, AtHome):
            return object, ()
        if isinstance(thing, _LOCK):
            return threading.Lock, ()
        return super().reducer_override(thing)


class _Unpacker(pickle.Unpickler):
    def __init__(self, packed: bytes, known: Sequence[object]) -> None:
        super().__init__(io.BytesIO(packed))
        self._known = known

    def persistent_load(self, place: int) -> object:
        return self._known[place]


def pack(thing: object, known: Sequence[object], outward: bool = True) -> tuple[bytes, list[object]]:
    """And what the other side knows once it has opened this. On the way out, a state is only its incumbent."""
    file = io.BytesIO()
    packer = _Packer(file, known, outward)
    packer.dump(thing)
    met = list(packer.met.values())
    packer.dump(met)
    return file.getvalue(), [*known, *met]


def unpack(packed: bytes, known: Sequence[object]) -> tuple[Any, list[object]]:
    unpacker = _Unpacker(packed, known)
    thing = unpacker.load()
    return thing, [*known, *unpacker.load()]


class Parcel:
    """Data that stays on a worker, for all its threads. It may name what is in the parcel before it."""

    def __init__(self, packed: bytes, earlier: "Parcel | None") -> None:
        self._packed = packed
        self._earlier = earlier
        self._known: list[object] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self._packed, self._earlier)

    def known(self) -> list[object]:
        before = self._earlier.known() if self._earlier else []
        with _opening:
            if self._known is None:
                self._known = unpack(self._packed, before)[1]
            return self._known


class Sender:
    """`data` has the contents of the parcels so far. A worker needs them all."""

    def __init__(self) -> None:
        self.data: list[bytes] = []
        self._known: list[object] = []

    def pack(self, job: Job[Any]) -> tuple[bytes, list[object]]:
        """With the news of each state that the workers have. The list opens the output."""
        if not any(job.data is thing for thing in self._known):
            packed, self._known = pack(job.data, self._known)
            self.data.append(packed)
        news = [(state, state.incumbent()) for state in self._known if isinstance(state, SolveState)]
        return pack((job.run, news), self._known)


def run_job(packed: bytes, parcel: Parcel) -> bytes:
    """On a worker."""
    (run, news), known = unpack(packed, parcel.known())
    for state, incumbent in news:
        vars(state).update(incumbent)
    with one_blas_thread():
        output = run()
    return pack(output, known, outward=False)[0]

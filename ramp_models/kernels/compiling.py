"""Keeps track of compilation, which happens only where a kernel is not in the disk cache. It needs no numba."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_waiting: list[Callable[[], object]] = []
_open_starts: list[float] = []  # compilations nest
_finished: list[float] = []
_thresholds: list[tuple[int, ...]] = []


def compilation_began() -> None:
    _thresholds.append(gc.get_threshold())
    gc.set_threshold(200_000)  # the compiler's many objects would be searched again and again
    _open_starts.append(time.monotonic())
    while _waiting:
        _waiting.pop()()


def compilation_ended() -> None:
    if len(_open_starts) == 1:
        _finished.append(time.monotonic() - _open_starts[0])
    _open_starts.pop()
    gc.set_threshold(*_thresholds.pop())


def compile_seconds() -> float:
    """How long this process has spent compiling so far."""
    return sum(_finished) + sum(time.monotonic() - start for start in _open_starts[:1])


@contextmanager
def on_first_compile(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` once if a kernel has to be compiled."""
    _waiting.append(callback)
    try:
        yield
    finally:
        _waiting[:] = [other for other in _waiting if other is not callback]

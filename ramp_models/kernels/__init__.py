"""Compiled numerical building blocks, shared by the formulations' cuts, the heuristics and the searches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def on_first_compile(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` once if a kernel is not in the disk cache and has to be compiled."""
    from numba.core import event

    pending = [callback]

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            while pending:
                pending.pop()()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield

"""Ctrl-C that cannot be lost."""

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def insistent_interrupts() -> Iterator[None]:
    """Python drops an interrupt that lands in a destructor or a C callback, where numba's compiler spends much time.

    Within the block, such an interrupt is sent again.
    """
    previous = sys.unraisablehook

    def send_again(dropped: "sys.UnraisableHookArgs") -> None:
        if issubclass(dropped.exc_type, KeyboardInterrupt):
            threading.Timer(0.01, _thread.interrupt_main).start()  # sent at once, it would land in this hook
        else:
            previous(dropped)

    if threading.current_thread() is not threading.main_thread():  # no other thread gets interrupts
        yield
        return
    sys.unraisablehook = send_again
    try:
        yield
    finally:
        sys.unraisablehook = previous

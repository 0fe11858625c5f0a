import signal
import sys
import time

import pytest

from ramp_models.interrupts import insistent_interrupts


def test_an_interrupt_that_lands_in_a_destructor_is_not_lost(ctrl_c):
    class Doomed:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def work():
        with insistent_interrupts():
            Doomed()
            for _ in range(500):
                time.sleep(0.01)

    hook = sys.unraisablehook
    with pytest.raises(KeyboardInterrupt):
        work()
    assert sys.unraisablehook is hook

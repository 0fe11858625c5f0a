"""What an adapter is given besides the program, and what it returns."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ramp_backends.program import Floats


class Stop(StrEnum):
    GAP = "gap"
    TIME_LIMIT = "time limit"
    NODE_LIMIT = "node limit"
    INTERRUPT = "interrupt"
    CUTOFF = "cutoff"
    INFEASIBLE = "infeasibility"
    UNBOUNDED = "unboundedness"
    INFEASIBLE_OR_UNBOUNDED = "infeasibility or unboundedness"
    PRECISION = "precision"
    OTHER = "another limit of the engine"


@dataclass(frozen=True)
class Settings:
    """One run's controls. `deadline` is on the clock of `time.monotonic`."""

    deadline: float = math.inf
    node_limit: int | None = None
    gap: float = 1e-4
    cutoff: float | None = None
    threads: int | None = None
    seed: int = 0
    verbose: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    integrality: float = 1e-6
    start: Floats | None = None

    def seconds_left(self) -> float:
        """Never negative, and finite, as the engines want it."""
        return min(max(self.deadline - time.monotonic(), 0.0), 1e9)

    def overriding(self, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """An adapter's parameters, without those left unset, and with the user's raw options on top."""
        return {name: value for name, value in chosen.items() if value is not None} | dict(self.options)


@dataclass(frozen=True)
class Outcome:
    """An engine's own word, not yet checked."""

    stop: Stop
    status: str
    x: Floats | None = None
    bound: float = -math.inf
    nodes: int = 0
    root_bound: float | None = None
    start_accepted: bool | None = None


class Monitor:
    """An adapter's line to the caller: progress goes out, and a request to stop comes in."""

    def __init__(self, send: Callable[[str, Any], None], read_log: Callable[[], str]) -> None:
        self._send = send
        self._best_bound = -math.inf
        self._bound_sent_at = -math.inf
        self._interrupt: Callable[[], object] = lambda: None
        self.read_log = read_log
        self.stopped = False
        self.root_bound: float | None = None

    def loaded(self, interrupt: Callable[[], object] | None = None) -> None:
        """The program is in the engine. Another thread may call `interrupt` to end the solve."""
        self._interrupt = interrupt or self._interrupt
        self._send("loaded", time.monotonic())

    def incumbent(self, x: ArrayLike) -> None:
        self._send("incumbent", np.array(x, dtype=np.float64))

    def bound(self, value: float | None, nodes: int) -> None:
        if value is None or not abs(value) < 1e19:
            return
        if nodes == 0 or self.root_bound is None:
            self.root_bound = value
        if value > self._best_bound and time.monotonic() > self._bound_sent_at + 0.02:
            self._best_bound, self._bound_sent_at = value, time.monotonic()
            self._send("bound", value)

    def close(self) -> None:
        """Drop all later news. SCIP calls its handlers again when its model is collected."""
        self._send, self._interrupt = lambda *_: None, lambda: None

    def stop(self) -> None:
        self.stopped = True
        self._interrupt()

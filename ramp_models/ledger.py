"""The running record of one call: its clock, its best solution, its bound, and finally its `Result`."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from ramp_backends import BackendError
from ramp_backends.adapter import Stop
from ramp_backends.certificate import Bound, Certifier
from ramp_models.algebra import Values
from ramp_models.hyperplane import Hyperplane
from ramp_models.kernels import compile_seconds
from ramp_models.result import Interrupted, Progress, Result, StartReport, Stats, Status

Observer = Callable[[Progress], object]
_BOUND_INTERVAL = 0.05  # seconds between the trace's entries for the bound alone


class Ledger:
    def __init__(
        self,
        backend: str,
        time_limit: float | None = None,
        gap: float = 1e-4,
        on_incumbent: Observer | None = None,
        on_progress: Observer | None = None,
        floor: float = 0.0,
    ) -> None:
        if time_limit is not None and not time_limit >= 0:
            raise ValueError(f"time_limit must be a number of seconds that is not negative, not {time_limit}")
        self._began = time.monotonic()
        self._deadline = self._began + (math.inf if time_limit is None else time_limit) - compile_seconds()
        self.certifier = Certifier(gap)
        self.certifier.claim(Bound(floor, "the objective's terms"))
        self.backend, self.gap = backend, self.certifier.gap
        self._on_incumbent, self._on_progress = on_incumbent, on_progress
        self.best = Progress(0.0, None, floor)
        self.start: StartReport | None = None
        self.reason: str | None = None
        self.dropped_columns: tuple[int, ...] = ()
        self.steps: list[str] = []
        self.timings: dict[str, float] = {}
        self.stats = Stats()
        self._trace: list[Progress] = []

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def deadline(self) -> float:
        """Compiling does not count, or a first run could spend its whole limit on it and return a poor answer."""
        return self._deadline + compile_seconds()

    @contextmanager
    def half_of_the_time_left(self) -> Iterator[None]:
        whole = self._deadline
        self._deadline -= 0 if whole == math.inf else max(self.deadline - time.monotonic(), 0) / 2
        try:
            yield
        finally:
            self._deadline = whole

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    @property
    def objective(self) -> float:
        return math.inf if self.best.objective is None else self.best.objective

    @property
    def proved(self) -> bool:
        return self.certifier.proved

    def _announce(self) -> None:
        self._trace.append(replace(self.best, hyperplane=None, values=None))
        if self._on_progress:
            self._on_progress(self.best)

    def record(self, objective: float | None, plane: Hyperplane | None = None, values: Values | None = None) -> None:
        self.certifier.observe(math.inf if objective is None else objective)
        self.best = Progress(self.seconds, objective, self.certifier.bound, plane, values)
        self._announce()
        if self._on_incumbent and objective is not None:
            self._on_incumbent(self.best)

    def set_bound(self, bound: float) -> None:
        self.certifier.withdraw("the engine")
        self.claim(Bound(min(bound, self.objective), "the engine"))

    def claim(self, bound: Bound) -> None:
        """The one door for bounds, which are in the user's units."""
        self.certifier.claim(bound)
        if self.certifier.bound != self.best.bound:
            self.best = replace(self.best, seconds=self.seconds, bound=self.certifier.bound)
            if not self._trace or self.seconds > self._trace[-1].seconds + _BOUND_INTERVAL:
                self._announce()

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        began = self.seconds
        try:
            yield
        finally:
            self.timings[phase] = self.timings.get(phase, 0) + self.seconds - began

    def result(self, stop: str) -> Result:
        self.certifier.unbounded |= stop == Stop.UNBOUNDED
        if stop == Stop.INFEASIBLE:
            self.claim(Bound(math.inf, "the search"))
        status, best, reason = self.certifier.status, self.best, self.reason or self.certifier.doubt
        if status is Status.OPTIMAL:
            stop, reason = stop if stop == Stop.INTERRUPT else Stop.GAP, None
        elif stop in (Stop.GAP, Stop.PRECISION):
            stop, reason = Stop.PRECISION, reason or "double precision cannot support a proof within the gap"
        return Result(
            status,
            str(stop),
            best.objective,
            best.bound,
            self.backend,
            self.seconds,
            best.hyperplane,
            best.values,
            self.start,
            reason,
            self.dropped_columns,
            tuple(self.steps),
            (*self._trace, Progress(self.seconds, best.objective, best.bound)),
            self.timings,
            self.stats,
        )

    def conclude(self, work: Callable[[], str]) -> Result:
        """Run `work`, which says why it stopped. Ctrl-C and engines' errors carry the best result so far."""
        try:
            stop = work()
        except KeyboardInterrupt:
            raise Interrupted(self.result(Stop.INTERRUPT)) from None
        except BackendError as error:
            error.result = self.result(Stop.OTHER)
            raise
        return self.result(stop)

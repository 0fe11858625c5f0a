"""The work that runs beside the engine, in its process, where an LP costs no round trip."""

import time
from dataclasses import dataclass, replace
from typing import Any

from ramp_backends.adapter import Monitor, Outcome, Settings, Stop
from ramp_backends.program import Floats, Program
from ramp_backends.splitting.cells import Axes
from ramp_backends.splitting.descent import Descent
from ramp_backends.splitting.dive import Diver, Harvest, Node
from ramp_backends.splitting.relaxation import Relaxation
from ramp_backends.splitting.structure import Structure


@dataclass(frozen=True)
class Setup:
    structure: Structure
    axes: Axes | None
    best: Floats | None


class _Bench:
    """The descent and the dives have an LP each, so that neither spoils the other's basis."""

    def __init__(self, host: Any, setup: Setup, settings: Settings) -> None:
        self._host, self.monitor = host, Monitor()
        self._settings = replace(settings, start=None, cutoff=None, node_limit=None, verbose=False, threads=1)
        self.descent = Descent(self._relaxation(setup, None, "descent"), settings.seed)
        axes = setup.axes
        self.diver = None if axes is None else Diver(self._relaxation(setup, axes, "dives"), axes, self.descent)

    def going(self) -> bool:
        return not self.monitor.stopped and time.monotonic() < self._settings.deadline

    def _relaxation(self, setup: Setup, axes: Axes | None, key: str) -> Relaxation:
        loaded = self._host.loaded(key)

        def solve(program: Program) -> Any:
            return loaded.solve(program, self._settings, self.monitor) if self.going() else Outcome(Stop.TIME_LIMIT, "")

        return Relaxation(setup.structure, axes, solve, setup.best)


def _bench(host: Any, monitor: Monitor, settings: Settings, setup: Setup | None) -> _Bench:
    """A setup is sent only when it is new."""
    if setup is not None:
        host.state["splitting"] = _Bench(host, setup, settings)
    bench: _Bench = host.state["splitting"]
    bench.monitor = monitor.quiet()
    return bench


def attempt(
    host: Any, monitor: Monitor, settings: Settings, setup: Setup | None, turn: int | None, best: Floats | None
) -> Floats | None:
    """One of the descent's attempts. Without a turn, it is the descent from `best`."""
    descent = _bench(host, monitor, settings, setup).descent
    return descent.descend(best, (0.1,)) if turn is None and best is not None else descent.attempt(turn or 0, best)


def dive(
    host: Any,
    monitor: Monitor,
    settings: Settings,
    setup: Setup | None,
    stack: list[Node],
    cutoff: float,
    solves: int,
    polish: bool,
) -> Harvest:
    bench = _bench(host, monitor, settings, setup)
    assert bench.diver is not None
    return bench.diver.dive(stack, cutoff, solves, polish, bench.going)

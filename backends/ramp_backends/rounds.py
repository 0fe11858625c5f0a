"""Solves a program in as many engine runs as its cuts and approximations need, and checks all that comes back."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ramp_backends.adapter import Outcome, Settings, Stop
from ramp_backends.isolation import run_isolated
from ramp_backends.program import Floats, Program, Rows
from ramp_backends.registry import Engine
from ramp_backends.rewrites.big_m import given_big_m, given_big_m_suffices
from ramp_backends.rewrites.lowering import Lowering
from ramp_backends.rewrites.objective import suitable_scale, with_capped_costs

_RETRIES = 2
_FINEST_INTEGRALITY = 1e-9
_ROUNDING = 1e-9  # the absolute gap that counts as closed


@dataclass
class Answer:
    """The best checked point, a bound that holds for the program, and what the engine runs were like."""

    x: Floats | None = None
    objective: float = math.inf
    bound: float = -math.inf
    stop: Stop = Stop.INTERRUPT
    doubt: str | None = None  # why the engine's bound was not believed
    first: Outcome | None = None
    last: Outcome | None = None
    start_accepted: bool | None = None
    rounds: int = 0
    nodes: int = 0
    size: tuple[int, int, int] = (0, 0, 0)  # columns, rows and integer columns, as the engine got them
    big_m: float = 0.0
    load_seconds: float = 0.0
    steps: dict[str, None] = field(default_factory=dict)


class Rounds:
    """The loop of engine runs. `answer` is valid at every moment, also after Ctrl-C.

    `separate` gives further rows for a point. `repair` turns any point into one that is feasible with all the rows
    that `separate` could ever give. `observe` is called whenever the answer moves.
    """

    def __init__(
        self,
        program: Program,
        engine: Engine,
        settings: Settings,
        separate: Callable[[Floats], Rows | None] | None = None,
        repair: Callable[[Floats], Floats | None] | None = None,
        observe: Callable[[Answer], None] = lambda _: None,
    ) -> None:
        self._program, self._settings = program, settings
        self._separate, self._repair, self._observe = separate, repair, observe
        self._lowering = Lowering(engine)
        self._engine_bound = -math.inf
        self._big_m_proved = not given_big_m(program).any()
        self._retries = 0
        self.answer = Answer(steps=self._lowering.steps)

    def _keep(self, x: Floats | None) -> None:
        if x is not None and self._program.objective(x) < self.answer.objective and self._program.is_feasible(x):
            self.answer.x, self.answer.objective = x, self._program.objective(x)
            self._publish()

    def _publish(self) -> None:
        answer, cutoff = self.answer, self._settings.cutoff
        level = min(answer.objective, math.inf if cutoff is None else cutoff)
        self._big_m_proved = self._big_m_proved or given_big_m_suffices(self._program, level)
        if self._engine_bound > answer.objective + 2e-5 * abs(answer.objective) + 1e-7:
            answer.doubt = "the engine claimed a bound above the value of a known solution"
        believed = self._big_m_proved and answer.doubt is None
        answer.bound = min(self._engine_bound, answer.objective) if believed else -math.inf
        self._observe(answer)

    def _cut(self, x: Floats) -> bool:
        """Add the separator's rows for x, and say whether they cut it off."""
        if self._separate is None or (rows := self._separate(x)) is None or not len(rows):
            return False
        self._program = self._program.with_rows(rows)
        if self.answer.x is not None and not rows.hold_at(self.answer.x):
            self.answer.x, self.answer.objective = None, math.inf
        return not rows.hold_at(x, tolerance=1e-7)

    def offer_start(self, x: Floats) -> bool:
        """Take a start, and say whether it is feasible."""
        if self._repair is None and self._program.is_feasible(x):
            self._cut(x)
        self._keep(x)
        return self.answer.x is x

    def _raise_bound(self, bound: float) -> None:
        cutoff = self._settings.cutoff
        self._engine_bound = max(self._engine_bound, bound if cutoff is None else min(bound, cutoff))
        self._publish()

    def _hear(self, scale: float, began: float, kind: str, content: Any) -> None:
        if kind == "loaded":
            self.answer.load_seconds += content - began
        elif kind == "bound":
            self._raise_bound(content / scale)
        elif self._repair is not None or self._separate is None:
            self._keep_repaired(self._program.rounded(content))

    def _keep_repaired(self, x: Floats) -> None:
        repaired = None if self._repair is None else self._repair(x)
        if repaired is not None and self._program.is_feasible(repaired):
            self._keep(repaired)
        elif self._separate is None:
            self._keep(x)

    def _round_settings(self) -> Settings:
        settings = self._settings
        cutoff = None if settings.cutoff is None else settings.cutoff + 1e-6 * abs(settings.cutoff) + 1e-9
        nodes = None if settings.node_limit is None else max(settings.node_limit - self.answer.nodes, 0)
        # Half of the gap is left for the approximations and for recomputing the objective.
        gap = settings.gap / 2 / 10**self._retries
        return replace(settings, start=self.answer.x, cutoff=cutoff, node_limit=nodes, gap=gap)

    def _run_engine(self, scale: float) -> Outcome:
        answer, began, program = self.answer, time.monotonic(), self._program
        if self._retries and 0 < answer.objective < math.inf:
            program = with_capped_costs(program, 100 * answer.objective)
        program, settings = self._lowering.apply(program, self._round_settings(), scale)
        answer.size = (program.columns, program.row_count, int(program.integer.sum()))
        answer.big_m = program.largest_integer_coefficient()
        answer.doubt = answer.doubt or self._lowering.doubt(program, answer.big_m)
        # A binary may stray from 0 by this much, and so loosen its row by M times as much.
        integrality = max(1e-4 / max(answer.big_m, 100) / 30**self._retries, _FINEST_INTEGRALITY)
        settings = replace(settings, integrality=integrality)
        outcome = run_isolated(self._lowering.engine, program, settings, lambda *news: self._hear(scale, began, *news))
        root = None if outcome.root_bound is None or math.isinf(outcome.root_bound) else outcome.root_bound / scale
        answer.last = replace(outcome, x=None, bound=outcome.bound / scale, root_bound=root)
        if answer.first is None:
            answer.first = answer.last
            answer.start_accepted = settings.start is not None and outcome.start_accepted
        answer.rounds += 1
        answer.nodes += outcome.nodes
        return replace(answer.last, x=outcome.x)

    def _without_objective(self) -> "Rounds":
        zeros = np.zeros(self._program.columns)
        program = replace(self._program, cost=zeros, squares=zeros)
        return Rounds(program, self._lowering.engine, replace(self._settings, cutoff=None))

    def _settle(self, stop: Stop) -> Stop:
        """Tell infeasible from unbounded, by asking for any feasible point."""
        if stop not in (Stop.INFEASIBLE_OR_UNBOUNDED, Stop.UNBOUNDED):
            return stop
        if self._program.least_objective() > -math.inf:
            return Stop.INFEASIBLE if stop is Stop.INFEASIBLE_OR_UNBOUNDED else stop
        found = self._without_objective().run()
        return Stop.UNBOUNDED if found.x is not None else found.stop

    def _complete(self, x: Floats) -> None:
        """Rounding the integers broke a row, so solve for the continuous columns again."""
        program = self._program
        lower, upper = np.where(program.integer, x, program.lower), np.where(program.integer, x, program.upper)
        rows = program.rows[~program.rows.switched | ((x[program.rows.switch] > 0.5) == program.rows.when)]
        fixed = replace(program, lower=lower, upper=upper, integer=np.zeros_like(program.integer))
        fixed = replace(fixed, rows=Rows.of(rows.matrix, rows.lower, rows.upper))
        self._keep(Rounds(fixed, self._lowering.engine, replace(self._settings, cutoff=None)).run().x)

    def _digest(self, point: Floats) -> bool:
        """Learn from a round's point, and say whether the next round's program will be tighter."""
        x = self._program.rounded(point)
        if self._repair is not None:
            self._keep_repaired(x)
        cut_off = self._cut(x)
        if self._repair is None and not cut_off:
            self._keep(x)
            if self._separate is None and self._program.integer.any() and not self._program.rows.hold_at(x):
                self._complete(x)
        return cut_off | self._lowering.tangents.refine(x) | self._lowering.sphere.refine(x, self.answer.x)

    def _closed(self) -> Stop | None:
        objective, cutoff, gap = self.answer.objective, self._settings.cutoff, self._settings.gap
        if objective < math.inf and objective - self._engine_bound <= max(gap, _ROUNDING) * abs(objective) + 1e-12:
            return Stop.GAP
        return Stop.CUTOFF if cutoff is not None and self._engine_bound >= cutoff else None

    def _one_round(self) -> Stop | None:
        """Why the loop ends after this round, if it does."""
        earlier, scale = self._engine_bound, suitable_scale(self._program, self.answer.objective)
        outcome = self._run_engine(scale)
        if outcome.bound > -math.inf:
            self._engine_bound = earlier  # the engine's last word replaces what it said on the way
        stop = self._settle(outcome.stop)
        if stop is Stop.UNBOUNDED:
            if self._settings.cutoff is not None and outcome.stop is not stop:  # the cutoff may be the cause
                self._settings = replace(self._settings, cutoff=None)
                return None
            doubtful = self._separate is not None or self._program.least_objective() > -math.inf
            return None if self._lowering.tangents.widen() else Stop.PRECISION if doubtful else stop
        tighter = outcome.x is not None and self._digest(outcome.x)
        if stop is Stop.GAP and suitable_scale(self._program, self.answer.objective) > 64 * scale:
            self._engine_bound = earlier  # the objective turned out too small for the tolerances at this scale
            return None
        self._raise_bound(math.inf if stop is Stop.INFEASIBLE else outcome.bound)
        if (closed := self._closed()) or stop not in (Stop.GAP, Stop.PRECISION):
            return closed or stop
        if self._settings.seconds_left() == 0:
            return Stop.TIME_LIMIT
        if (
            self._settings.node_limit is not None
            and max(self.answer.nodes, self.answer.rounds) >= self._settings.node_limit
        ):
            return Stop.NODE_LIMIT
        self._retries += not tighter
        return Stop.PRECISION if self._retries > _RETRIES else None

    def run(self) -> Answer:
        while (stop := self._one_round()) is None:
            pass
        answer = self.answer
        if not self._big_m_proved:
            answer.doubt = "the given big-M is not proved large enough, so the engine's bound may not hold without it"
        answer.stop = Stop.PRECISION if answer.doubt and stop in (Stop.GAP, Stop.CUTOFF, Stop.INFEASIBLE) else stop
        return answer

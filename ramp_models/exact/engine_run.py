"""Puts a model through an engine, and enters what comes back in the ledger."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from numpy.typing import ArrayLike

from ramp_backends import Engine, Feature
from ramp_backends.adapter import Settings, Stop
from ramp_backends.program import Rows
from ramp_backends.rounds import Answer, Rounds
from ramp_models.algebra import Constraint, Model
from ramp_models.algebra.model import Separator
from ramp_models.arrays import Floats
from ramp_models.incumbent import Incumbent
from ramp_models.ledger import Ledger
from ramp_models.problems.protocol import Formulation
from ramp_models.result import StartReport


def _row_separator(model: Model, *separators: Separator | None) -> Callable[[Floats], Rows] | None:
    def separate(x: Floats) -> Rows:
        found = [separator(model.values(x.copy())) for separator in separators if separator]
        cuts = [cut for part in found if part is not None for cut in ([part] if isinstance(part, Constraint) else part)]
        return Rows.stack([model.rows_of(cut) for cut in cuts], len(x))

    return separate if any(separators) else None


def _run(rounds: Rounds, engine: Engine, ledger: Ledger, factor: float = 1.0) -> Stop:
    """Run the rounds, and enter their facts even if Ctrl-C ends them."""
    answer, stats = rounds.answer, ledger.stats
    try:
        with ledger.timing("engine"):
            return rounds.run().stop
    finally:
        ledger.steps += answer.steps
        if Feature.LIVE_INCUMBENTS not in engine.features:
            ledger.steps.append("incumbents reported at the end of each round")
        ledger.reason, ledger.timings["load"] = answer.doubt, answer.load_seconds
        stats.nodes, stats.rounds, stats.big_m = answer.nodes, answer.rounds, answer.big_m or None
        stats.columns, stats.rows, stats.binaries = answer.size
        if answer.first and answer.last:
            stats.root_bound = None if answer.first.root_bound is None else answer.first.root_bound / factor
            stats.unverified_status, stats.unverified_bound = answer.last.status, answer.last.bound / factor
            if ledger.start and ledger.start.feasible:
                ledger.start = replace(ledger.start, accepted=answer.start_accepted)


def run_model(
    model: Model,
    start: Mapping[str, ArrayLike] | None,
    separate: Separator | None,
    engine: Engine,
    settings: Settings,
    ledger: Ledger,
) -> Stop:
    def observe(answer: Answer) -> None:
        if answer.objective != ledger.objective:
            values = None if answer.x is None else model.values(answer.x)
            ledger.record(None if values is None else answer.objective, values=values)
        ledger.set_bound(max(answer.bound, floor))

    with ledger.timing("build"):
        program = model.compile()
    # A model's objective may be negative, so what its columns' bounds imply stands in for the problems' 0.
    floor = min(program.least_objective(), 0)
    ledger.set_bound(floor)
    rounds = Rounds(program, engine, settings, _row_separator(model, model.separate, separate), observe=observe)
    if start is not None:
        feasible = rounds.offer_start(point := model.point(start))
        ledger.start = StartReport(program.objective(point) if feasible else None, None, feasible)
    return _run(rounds, engine, ledger)


def run_formulation(
    formulation: Formulation,
    incumbent: Incumbent,
    engine: Engine,
    settings: Settings,
    problem_bound: Callable[[float], float] = lambda bound: bound,
) -> Stop:
    """`problem_bound` turns a bound on the model's optimum into one on the problem's."""
    model, ledger = formulation.model, incumbent.ledger
    ledger.steps += [formulation.step] if formulation.step else []

    def repair(x: Floats) -> Floats | None:
        if (plane := formulation.read(model.values(x))) is None:
            return None
        incumbent.offer(plane)
        return None if incumbent.plane is None else model.point(formulation.fill_in(incumbent.plane))

    def observe(answer: Answer) -> None:
        incumbent.set_bound(problem_bound(answer.bound))

    with ledger.timing("build"):
        program = model.compile()
        start = None if incumbent.plane is None else model.point(formulation.fill_in(incumbent.plane))
        settings = replace(settings, deadline=ledger.deadline)
        rounds = Rounds(program, engine, settings, _row_separator(model, model.separate), repair, observe)
        if start is not None:
            rounds.offer_start(start)
    stop = _run(rounds, engine, ledger, incumbent.factor)
    return Stop.PRECISION if stop is Stop.INFEASIBLE and incumbent.plane is not None else stop

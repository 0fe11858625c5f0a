"""The chain of reductions for one engine."""

from dataclasses import replace

from ramp_backends.adapter import Outcome, Stop
from ramp_backends.core.clock import check_time
from ramp_backends.errors import Unsupported
from ramp_backends.program import Floats, Rows
from ramp_backends.reductions.apex import Apex
from ramp_backends.reductions.base import EngineRun, Reduction
from ramp_backends.reductions.big_m import BigM
from ramp_backends.reductions.chords import Chords
from ramp_backends.reductions.extreme_entries import FaintRows, HugeEntries, HugeValues, TinyEntries
from ramp_backends.reductions.free_columns import SplitFreeColumns
from ramp_backends.reductions.objective import CutoffRow, Epigraph, ScaleObjective
from ramp_backends.reductions.tangents import Tangents
from ramp_backends.reductions.trivial import Covers, TrivialPresolve
from ramp_backends.registry import Engine, Feature


def without_squares(engine: Engine) -> Engine:
    """The engine as one for linear programs only, so that squares reach it as tangents."""
    quadratic = {Feature.QUADRATIC_OBJECTIVE, Feature.QUADRATIC_ROWS, Feature.CONVEX_ROWS, Feature.CONES}
    return replace(engine, features=engine.features - quadratic)


class ReductionChain:
    """Keeps the reductions, and so their approximations, between rounds."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.objective = ScaleObjective(engine)
        self.tangents = Tangents(engine)
        self._chain: list[Reduction] = [
            *(kind(engine) for kind in (Covers, Apex, HugeEntries, TrivialPresolve)),
            *(kind(engine) for kind in (TinyEntries, HugeValues, FaintRows)),
            self.objective,
            *(kind(engine) for kind in (BigM, Chords, Epigraph)),
            self.tangents,
            *(kind(engine) for kind in (CutoffRow, TrivialPresolve, SplitFreeColumns)),
        ]
        self._applied: list[Reduction] = []

    def apply(self, run: EngineRun) -> EngineRun:
        features = self.engine.features
        name = self.engine.name
        self._applied = []
        for reduction in self._chain:
            check_time(run.program.rows.matrix.nnz)
            if run.settled is None and reduction.accepts(run):
                run = reduction.apply(run)
                self._applied.append(reduction)
        if run.settled is None and Feature.INTEGERS not in features and run.program.integer.any():
            raise Unsupported(f"{name} takes no integer variables: use cvxpy:SCIP, or relax the model")
        if run.start is not None and Feature.START not in features:
            return run.after(f"start kept aside, as {name} takes none", start=None)
        return run

    def back(self, outcome: Outcome) -> Outcome:
        for reduction in reversed(self._applied):
            outcome = reduction.back(outcome)
        return outcome

    def point_back(self, x: Floats) -> Floats:
        point = self.back(Outcome(Stop.OTHER, "", x)).x
        assert point is not None
        return point

    def forward(self, rows: Rows) -> Rows:
        for reduction in self._applied:
            rows = reduction.forward(rows)
        return rows

    def refine(self, outcome: Outcome) -> bool:
        """Show each reduction the engine's point in its own terms, and say whether the next run will be tighter."""
        tighter = False
        outcome = replace(outcome, pool=(), duals=None, reduced_costs=None)
        for reduction in reversed(self._applied):
            outcome = reduction.back(outcome)
            tighter |= outcome.x is not None and reduction.refine(outcome.x)
        return tighter

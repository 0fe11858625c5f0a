"""Chooses and applies the rewrites that one engine needs."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ramp_backends.adapter import Settings
from ramp_backends.errors import Unsupported
from ramp_backends.program import Floats, Program
from ramp_backends.registry import Engine, Feature
from ramp_backends.rewrites import objective
from ramp_backends.rewrites.big_m import anchor_level, to_big_m
from ramp_backends.rewrites.bounds import Region, implied_region
from ramp_backends.rewrites.piecewise import OuterApproximation, PiecewiseSphere

_LARGEST_TRUSTED_BIG_M = 1e6
_LARGEST_BIG_M_WITHOUT_BOX = 10


class Lowering:
    """Keeps the approximations between rounds, and lists the steps taken."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.steps: dict[str, None] = {}
        self.tangents = OuterApproximation()
        self.sphere = PiecewiseSphere()

    def _lacks(self, feature: Feature) -> bool:
        return feature not in self.engine.features

    def _without_indicators(self, program: Program, implied: Callable[[], Region]) -> Program:
        # An epigraph over unbounded variables leaves a spatial search nothing to close in on.
        epigraph = program.squares.any() and self._lacks(Feature.QUADRATIC_OBJECTIVE)
        indicators = np.isnan(program.rows.big_m[program.rows.switched]).any()
        box = bool((self.engine.needs_box and program.integer.any()) or (epigraph and indicators))
        lowered = to_big_m(program, implied, keep_indicators=not self._lacks(Feature.INDICATORS), box=box)
        if (rewritten := program.rows.switched & ~lowered.rows.switched).any():
            given = np.isfinite(program.rows.big_m[rewritten]).all()
            self.steps["indicators to the given big-M" if given else "indicators to a derived big-M"] = None
        return lowered

    def _without_squares(
        self, program: Program, start: Floats | None, implied: Callable[[], Region], cutoff_row: bool
    ) -> tuple[Program, Floats | None]:
        sphere = bool(program.quadratic_rows) and self._lacks(Feature.QUADRATIC_ROWS)
        squares = bool(program.squares.any()) and (self._lacks(Feature.QUADRATIC_OBJECTIVE) or cutoff_row)
        if squares and not self._lacks(Feature.QUADRATIC_ROWS):
            self.steps["quadratic objective to epigraph"] = None
            return objective.to_epigraph(program, start)
        if sphere:
            self.steps["piecewise-linear sphere"] = None
            program, start = self.sphere.apply(program, start, implied())
        if squares:
            self.steps["outer approximation of the quadratic"] = None
            program, start = self.tangents.for_objective(program, start, implied())
        return program, start

    def apply(self, program: Program, settings: Settings, scale: float) -> tuple[Program, Settings]:
        """The program and settings for the engine, with the objective multiplied by `scale`."""
        program, start = objective.scaled(program, scale), settings.start
        cutoff = None if settings.cutoff is None else settings.cutoff * scale
        # The anchor comes first, so that cold and warm runs get the same model.
        if (level := anchor_level(program)) is None:
            level = np.inf if start is None else program.objective(start)
        cutoff_row = cutoff is not None and self._lacks(Feature.CUTOFF)
        implied = cache(partial(implied_region, program, level))
        program, start = self._without_squares(self._without_indicators(program, implied), start, implied, cutoff_row)
        if cutoff is not None and cutoff_row:
            self.steps["cutoff as a row"] = None
            program, cutoff = objective.with_cutoff_row(program, cutoff), None
        if program.integer.any() and self._lacks(Feature.INTEGERS):
            raise Unsupported(f"{self.engine.name} takes no integer variables: use cvxpy:SCIP, or relax the model")
        if start is not None and self._lacks(Feature.START):
            self.steps[f"start kept aside, as {self.engine.name} takes none"] = None
            start = None
        return replace(program, anchor=None), replace(settings, start=start, cutoff=cutoff)

    def doubt(self, lowered: Program, big_m: float) -> str | None:
        """Why the engine's bound on this program cannot be believed, if there is a reason."""
        if big_m > _LARGEST_TRUSTED_BIG_M:
            return f"a big-M of {big_m:.3g} is beyond what the engine's tolerances can prove a bound with"
        if self.engine.needs_box and big_m > _LARGEST_BIG_M_WITHOUT_BOX:
            free = np.isinf(lowered.lower) & np.isinf(lowered.upper)
            if free.any():
                return f"{self.engine.name} gives false bounds on big-M models with free variables: bound them"
        return None

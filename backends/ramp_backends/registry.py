"""The engines and what each can do, known without importing any of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from importlib import import_module, util
from typing import TYPE_CHECKING, Any

from ramp_backends.errors import EngineMissing

if TYPE_CHECKING:
    from ramp_backends.adapter import Monitor, Outcome, Settings
    from ramp_backends.program import Program

GUROBI_CAP = "2000 columns and 2000 rows, or 200 columns with a quadratic term"
CPLEX_CAP = "1000 columns and 1000 rows"


class Feature(StrEnum):
    INTEGERS = "integers"
    INDICATORS = "indicators"
    QUADRATIC_OBJECTIVE = "quadratic objective"
    QUADRATIC_ROWS = "nonconvex rows"
    START = "start"
    CUTOFF = "cutoff"
    LIVE_INCUMBENTS = "live incumbents"


@dataclass(frozen=True)
class Engine:
    """An adapter, with the facts that are checked before any work is done."""

    name: str
    solve: Callable[["Program", "Settings", "Monitor"], "Outcome"]
    package: str
    features: frozenset[Feature]
    licence_cap: str | None = None
    needs_box: bool = False  # its bounds are false on some big-M models with free variables

    @property
    def installed(self) -> bool:
        return util.find_spec(self.package) is not None

    @property
    def version(self) -> str | None:
        from importlib.metadata import version

        return version(self.package) if self.installed else None

    @property
    def install_command(self) -> str:
        return f"pip install {self.package}"


def _run_adapter(name: str, *arguments: Any, **keywords: Any) -> Any:
    return import_module(f"ramp_backends.{name}").solve(*arguments, **keywords)


def _shipped(name: str, package: str, lacks: set[Feature], **facts: Any) -> Engine:
    return Engine(name, partial(_run_adapter, name), package, frozenset(Feature) - lacks, **facts)


_NOT_LINEAR = {Feature.INDICATORS, Feature.QUADRATIC_OBJECTIVE, Feature.QUADRATIC_ROWS}
_NOT_IN_CVXPY = {Feature.INDICATORS, Feature.QUADRATIC_ROWS, Feature.CUTOFF, Feature.LIVE_INCUMBENTS}
_ENGINES = {
    engine.name: engine
    for engine in (
        _shipped("cbc", "mip", _NOT_LINEAR | {Feature.LIVE_INCUMBENTS}, needs_box=True),
        _shipped("scip", "pyscipopt", {Feature.QUADRATIC_OBJECTIVE}),
        _shipped("highs", "highspy", _NOT_LINEAR | {Feature.CUTOFF}),
        _shipped("gurobi", "gurobipy", set(), licence_cap=GUROBI_CAP),
        _shipped("cplex", "cplex", {Feature.QUADRATIC_ROWS}, licence_cap=CPLEX_CAP),
        _shipped("cvxpy", "cvxpy", _NOT_IN_CVXPY),
    )
}
_LACKING_UNDER_CVXPY = {
    "SCIP": set(),
    "GUROBI": set(),
    "CPLEX": {Feature.START},
    "HIGHS": {Feature.START, Feature.QUADRATIC_OBJECTIVE},
}


def engines() -> dict[str, Engine]:
    """Every known engine by name, installed or not."""
    return dict(_ENGINES)


def register(engine: Engine) -> None:
    """Make an engine available to `solve` under its name."""
    _ENGINES[engine.name] = engine


def find_engine(name: str) -> Engine:
    """The installed engine called `name`, which may also be `"cvxpy:SOLVER"`."""
    base, _, solver = name.partition(":")
    if base not in _ENGINES or (solver and base != "cvxpy"):
        raise EngineMissing(f"unknown backend {name!r}: choose auto, native, {', '.join(_ENGINES)} or cvxpy:SOLVER")
    engine = _ENGINES[base]
    if not engine.installed:
        raise EngineMissing(f"backend {base!r} is not installed: run `{engine.install_command}`")
    if not solver:
        return engine
    lacks = _LACKING_UNDER_CVXPY.get(solver.upper(), {Feature.INTEGERS, Feature.START})
    return replace(
        engine, name=name, solve=partial(engine.solve, **{"solver": solver.upper()}), features=engine.features - lacks
    )

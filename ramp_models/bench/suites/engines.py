"""The `engines` and `warm-start` suites."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from ramp_models.bench import tables
from ramp_models.bench.cases import Case, Method, named_method
from ramp_models.bench.contenders.planes import helped
from ramp_models.bench.records import Record
from ramp_models.bench.suites.instances import generated
from ramp_models.bench.suites.study import Scope, Study
from ramp_models.bench.tables import Table


def _mixed(scope: Scope) -> Iterator[Case]:
    """Every problem, at sizes that fit the free Gurobi and CPLEX licences."""
    methods = [named_method(engine + form) for engine in scope.engines() for form in ("/textbook", "")]
    few, some, many, limit = (16, 20, 30, 3) if scope.quick else (60, 150, 600, 10)
    for d in (2,) if scope.quick else (2, 5, 10):
        small, large = generated("NDC", some, d, seed=1), generated("NDC", many, d, seed=1)
        margins = generated("A", few, d).ramp(), generated("B", few, d).hard_margin(), generated("B", few, d).lsp()
        for instance in (*margins, large.norm(1), small.norm(2), large.norm(math.inf)):
            yield Case(instance, methods, limit, reference=limit)


def _against(frame: pd.DataFrame, baseline: str, *forms: str) -> Table:
    engines = [name.removesuffix(baseline) for name in frame["method"].unique() if name.endswith(baseline)]
    return tables.speed_ups(frame, [(engine + form, engine + baseline) for engine in engines for form in forms])


def _mixed_tables(frame: pd.DataFrame, _: Sequence[Record]) -> list[Table]:
    return [tables.summary(frame), _against(frame, "/textbook", "")]


def _warm_starts(scope: Scope) -> Iterator[Case]:
    methods = []
    for engine in scope.engines(["scip", "highs", "gurobi"]):
        cold = named_method(f"{engine}/textbook")
        methods.append(Method(f"{engine}/cold", cold.function, **cold.options))
        methods += [Method(f"{engine}/{aid}", helped, backend=engine, given=aid) for aid in ("cutoff", "start")]
    n, limit = (100, 3) if scope.quick else (600, 10)
    instances = [generated("NDC", n, d, seed=1).norm(math.inf) for d in ((5,) if scope.quick else (5, 7, 10))]
    instances += [generated("NDC", n, 7, seed=1).norm(1), generated("NDC", n // 4, 3, seed=1).norm(2)]
    for instance in [*instances, generated("A", 20 if scope.quick else 40, 2).ramp()]:
        yield Case(instance, methods, limit, reference=limit)


def _warm_start_tables(frame: pd.DataFrame, _: Sequence[Record]) -> list[Table]:
    parts = frame["method"].str.partition("/")
    runs = frame.assign(engine=parts[0], aid=parts[2])[parts[2] != ""]
    rows = []
    for (instance, engine), own in tables.groups(runs, ["instance", "engine"]):
        aids = tables.groups(own, "aid")
        accepted = own.get("start_accepted", pd.Series()).dropna()
        rows.append(
            {"instance": instance, "engine": engine}
            | {"heuristic s": own.get("heuristic_seconds", pd.Series(dtype=float)).max()}
            | {f"{aid} s": tables.time_or_gap(same) for aid, same in aids}
            | {f"{aid} nodes": int(same["nodes"].max()) for aid, same in aids if same["nodes"].notna().any()}
            | {"start accepted": {True: "yes", False: "no"}[bool(accepted.all())] if len(accepted) else None}
        )
    note = "The model is the textbook one throughout. The heuristic's time is not counted in the others."
    return [
        Table.of("Cold, with a cutoff, and with a start", rows, note),
        _against(frame, "/cold", "/cutoff", "/start"),
    ]


ENGINES = (Study("engines", "textbook and cold, against tight and warm-started", _mixed, _mixed_tables),)
WARM_START = (Study("warm-start", "what a heuristic saves an engine", _warm_starts, _warm_start_tables),)

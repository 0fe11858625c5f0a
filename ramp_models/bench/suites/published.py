"""Brooks' instances under the hard-margin loss, against Santana, Serrano, Schiffer and Vidal (2025)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ramp_models.bench import tables
from ramp_models.bench.cases import Case, Known, named_method
from ramp_models.bench.records import Record
from ramp_models.bench.scores import excess
from ramp_models.bench.suites.instances import brooks, tagged
from ramp_models.bench.suites.study import Scope, Study
from ramp_models.bench.tables import Table

RESULTS = "brooks/published-hard-margin.csv"


def _plan(scope: Scope) -> Iterator[Case]:
    methods = [named_method("descent"), named_method("auto")]
    sources = {source.name: source for source in brooks(scope, (60, 100, 200, 500), (2, 5, 10))}
    if scope.quick:
        yield from (Case(source.hard_margin(C), methods, 3) for source in sources.values() for C in (1, 100, 10_000))
    elif path := scope.file(RESULTS):
        sheet = pd.read_csv(path, usecols=["file", "C", "best_objective", "best_bound", "proved"])
        for row in sheet[sheet["file"].isin(sources)].to_dict("records"):
            instance = tagged(sources[row["file"]].hard_margin(row["C"]), published_proved=row["proved"])
            yield Case(replace(instance, known=Known(row["best_objective"], row["best_bound"])), methods, 10)


def _counts(runs: pd.DataFrame) -> dict[str, Any]:
    exact, heuristic = runs[runs["method"] == "auto"], runs[runs["method"] == "descent"]
    rows, above = runs.drop_duplicates("instance"), excess(heuristic["objective"], heuristic["known_objective"])
    published = "published_proved" in runs
    return {
        "rows": len(rows),
        "proved": int(exact.groupby("instance")["proved"].all().sum()) if len(exact) else None,
        "published proved": int(rows["published_proved"].sum()) if published else None,
        "conflicts": int(rows["disputed"].sum()),
        "exact max s": exact["seconds"].max(),
        "mean gap %": 100 * exact["gap"].mean(),
        "heuristic over published %": 100 * above.mean(),
        "heuristic median s": heuristic["seconds"].dropna().median(),
    }


def _tables(frame: pd.DataFrame, _: Sequence[Record]) -> list[Table]:
    frame = frame.sort_values(["d", "n"], kind="stable")
    rows = [{"d": str(d), "n": str(n)} | _counts(runs) for (d, n), runs in tables.groups(frame, ["d", "n"])]
    rows += [{"d": str(d), "n": "all"} | _counts(runs) for d, runs in tables.groups(frame, "d")]
    note = "The published runs had 600 s each. 'Over published' is the mean excess over the best published value."
    counts = Table.of("Proofs and heuristic quality", [*rows, {"d": "all", "n": "all"} | _counts(frame)], note)
    was_open = frame.get("published_proved", pd.Series(1, frame.index)) == 0
    closed = frame[frame["proved"] & was_open & ~frame["disputed"]].drop_duplicates("instance")
    listing = closed[["instance", "objective", "known_objective", "seconds"]]
    title = f"Open instances closed: {len(closed)}"
    return [counts, tables.summary(frame), Table(title, listing.rename(columns={"known_objective": "published"}))]


PUBLISHED = (Study("published", "the hard margin against its published results", _plan, _tables),)

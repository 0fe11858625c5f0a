"""`ramp-models compare`."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ramp_models.cli import options as shared
from ramp_models.cli.output import say, say_table

if TYPE_CHECKING:
    from ramp_models import BackendError, Result

POINTS, FEATURES = 90, 2  # small enough for the free Gurobi and CPLEX licences
SHORTEST_RUN = 0.1
FIGURES = ["objective", "bound", "gap", "time"]


@click.command()
@click.argument("file", type=shared.INPUT, required=False)
@shared.problem_options
@click.option("--time-limit", type=shared.SECONDS, default=30.0, metavar="SECONDS", help="The time for all the runs.")
@shared.column_options
@shared.layout_options
def compare(file: Path | None, time_limit: float, **options: Any) -> None:
    """Race the heuristic and every installed engine on one instance.

    Each engine solves the textbook model with no start, and the tight model from the heuristic's plane.
    With no FILE, the instance is a generated one of Type A.
    """
    from ramp_models import BackendError, LicenceLimit, Unsupported

    problem = _problem(file, options)
    rows, refusals = [], []
    try:
        for backend, model, outcome in _race(problem, time_limit):
            if isinstance(outcome, BackendError):
                status = {LicenceLimit: "licence cap", Unsupported: "unsupported"}.get(type(outcome), "failed")
                rows.append([backend, model, *[""] * len(FIGURES), status])
                refusals.append(f"{backend}: {outcome}")
            else:
                rows.append([backend, model, *_figures(outcome)])
    finally:  # Ctrl-C still shows the runs that ended
        if rows:
            say("")
            say_table(["backend", "model", *FIGURES, "status"], rows, right=FIGURES)
        for refusal in dict.fromkeys(refusals):
            say(f"\n{refusal}")


def _problem(file: Path | None, options: dict[str, Any]) -> Any:
    from ramp_models.cli.instance import build_instance, read_dataset
    from ramp_models.data import type_a

    if file:
        X, y = read_dataset(file, options)
    else:
        shared.refuse_given((*shared.COLUMNS, *shared.LAYOUT), "without a FILE")
        X, y = type_a(POINTS, FEATURES)
        say(f"{'made':<10} Type A: {POINTS} rows, {FEATURES} features, a tenth of them outliers")
    return build_instance(X, y, options).problem


def _race(problem: Any, seconds: float) -> Iterator[tuple[str, str, Result | BackendError]]:
    """The tight runs go first and are usually quick, so the textbook runs share the time that they leave."""
    import ramp_models as rm
    from ramp_models.cli.live import watching
    from ramp_models.kernels import compile_seconds

    engines = [name for name in rm.available_backends() if name != "native"]
    runs = [(name, "tight") for name in ["native", *engines]] + [(name, "textbook") for name in engines]
    deadline = time.monotonic() - compile_seconds() + seconds
    with watching("heuristic"):
        guess = rm.heuristic(problem, time_limit=seconds / (len(runs) + 1))
    yield "heuristic", "", guess
    for done, (backend, formulation) in enumerate(runs):
        limit = max((deadline + compile_seconds() - time.monotonic()) / (len(runs) - done), SHORTEST_RUN)
        start, model = (guess.hyperplane, "tight, warm") if formulation == "tight" else (None, "textbook, cold")
        outcome: Result | BackendError
        try:
            with watching(f"{done + 1}/{len(runs)} {backend} {formulation}") as observe:
                outcome = rm.solve(
                    problem,
                    backend=backend,
                    formulation=formulation,
                    start=start,
                    time_limit=limit,
                    on_progress=observe,
                )
        except rm.BackendError as refusal:
            outcome = refusal
        yield backend, model, outcome


def _figures(result: Result) -> list[str]:
    solved = result.objective is not None
    return [
        f"{result.objective:.7g}" if solved else "",
        f"{result.bound:.7g}",
        f"{result.gap:.2%}" if solved else "",
        f"{result.seconds:.2f} s",
        str(result.status),
    ]

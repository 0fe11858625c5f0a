"""`ramp-models solve`."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ramp_models.cli import options as shared
from ramp_models.cli.errors import INTERRUPTED
from ramp_models.cli.output import say, say_json

if TYPE_CHECKING:
    from ramp_models.data import Dataset
    from ramp_models.hyperplane import Hyperplane
    from ramp_models.result import Result

NO_PLANE = 1
WEIGHTS_SHOWN = 200


@click.command()
@click.argument("file", type=shared.INPUT)
@shared.problem_options
@shared.solver_options
@click.option("--save", type=shared.OUTPUT, help="Save the model as JSON, for `ramp-models predict`.")
@shared.json_option
@shared.column_options
@shared.layout_options
def solve(file: Path, save: Path | None, as_json: bool, **options: Any) -> None:
    """Find the best hyperplane for the points in FILE.

    Ctrl-C prints and saves the best so far.
    """
    from ramp_models.cli.instance import build_instance, read_dataset

    shared.check_output(save, file)
    dataset = read_dataset(file, options, err=as_json)
    instance = build_instance(dataset.X, dataset.y, options, err=as_json)

    from ramp_models.cli.training import train
    from ramp_models.saved import SavedModel

    result, interrupted = train(instance.problem, options)
    plane = result.hyperplane and instance.scaling.to_original(result.hyperplane)
    training = instance.settings | _result_fields(result) | {"rows": len(dataset.y)}
    try:  # saved first, so that a closed pipe cannot lose it, and printed even if the disk is full
        if save and plane:
            SavedModel(plane, dataset.coding, instance.scaling, training).save(save)
    finally:
        if as_json:
            say_json(training | _plane_fields(plane, dataset))
        else:
            say(f"{result}\n{_plane_text(plane, dataset)}" if plane else str(result))
    if save:
        say(f"{'saved':<10} {save if plane else 'nothing, as no plane was found'}", err=as_json)
    if interrupted or not plane:
        click.get_current_context().exit(INTERRUPTED if interrupted else NO_PLANE)


def _result_fields(result: Result) -> dict[str, Any]:
    return {
        "status": str(result.status),
        "stopped_by": str(result.stopped_by),
        "reason": result.reason,
        "objective": result.objective,
        "bound": result.bound,
        "gap": result.gap if math.isfinite(result.gap) else None,
        "seconds": result.seconds,
        "backend": result.backend,
    }


def _plane_fields(plane: Hyperplane | None, dataset: Dataset) -> dict[str, Any]:
    label = dataset.coding.label
    return {
        "features": dataset.X.shape[1],
        "feature_names": dataset.feature_names,
        "label": label.column,
        "positive": label.positive,
        "w": plane and plane.w.tolist(),
        "b": plane and plane.b,
        "accuracy": plane and _accuracy(plane, dataset),
    }


def _plane_text(plane: Hyperplane, dataset: Dataset) -> str:
    # Every digit is shown: with features far from zero, a rounded plane is another classifier.
    terms = [("b", plane.b), *zip((f"w[{name}]" for name in dataset.feature_names), plane.w.tolist(), strict=True)]
    shown = terms[: WEIGHTS_SHOWN + 1]
    width = max(len(name) for name, _ in shown)
    lines = [
        f"{'accuracy':<10} {_accuracy(plane, dataset):.2%} on these rows",
        f"{'plane':<10} class {dataset.coding.label.positive!r} where w @ x + b > 0, in the file's own units",
        *(f"  {name:<{width}} {value: }" for name, value in shown),
    ]
    if len(terms) > len(shown):
        lines.append(f"  and {len(terms) - len(shown):,} more weights, which --json and --save give")
    return "\n".join(lines)


def _accuracy(plane: Hyperplane, dataset: Dataset) -> float:
    return float((plane.predict(dataset.X) == dataset.y).mean())

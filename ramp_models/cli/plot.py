"""`ramp-models plot`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from ramp_models.cli import options as shared
from ramp_models.cli.errors import INTERRUPTED
from ramp_models.cli.output import say

PICTURES = (".png", ".svg", ".pdf")


@click.command()
@click.argument("file", type=shared.INPUT)
@click.argument("out", type=shared.OUTPUT)
@click.option("--model", type=shared.INPUT, help="Draw this saved model, instead of solving.")
@shared.problem_options
@shared.solver_options
@shared.column_options
@shared.layout_options
def plot(file: Path, out: Path, model: Path | None, **options: Any) -> None:
    """Draw the points of FILE and their hyperplane to OUT.png, .svg or .pdf."""
    if out.suffix.lower() not in PICTURES:
        raise ValueError(f"cannot draw to {out}: the name must end in {', '.join(PICTURES)}")
    if find_spec("matplotlib") is None:
        raise ValueError("plotting needs matplotlib. Install it with: pip install matplotlib")
    shared.check_output(out, file, model)
    if model:
        _plot_saved(file, out, model, options)
    else:
        _solve_and_plot(file, out, options)


def _plot_saved(file: Path, out: Path, model: Path, options: dict[str, Any]) -> None:
    from ramp_models.data.new_rows import read_new_rows
    from ramp_models.saved import SavedModel

    shared.refuse_given(tuple(set(options) - set(shared.LAYOUT)), "with --model")
    saved = SavedModel.load(model)
    rows = read_new_rows(file, saved.coding, **shared.pick(options, *shared.LAYOUT))
    if not rows.y.all():
        raise ValueError(f"{file}: every row needs one of the model's labels, in column {saved.coding.label.column!r}")
    say(rows.description)
    _draw(out, rows.X, rows.y, saved.hyperplane, saved.coding.feature_names, saved.training.get("problem"))


def _solve_and_plot(file: Path, out: Path, options: dict[str, Any]) -> None:
    from ramp_models.cli.instance import build_instance, read_dataset
    from ramp_models.cli.training import train

    dataset = read_dataset(file, options)
    instance = build_instance(dataset.X, dataset.y, options)
    result, interrupted = train(instance.problem, options)
    say(str(result))
    if result.hyperplane:
        plane = instance.scaling.to_original(result.hyperplane)
        _draw(out, dataset.X, dataset.y, plane, dataset.feature_names, options["problem"])
    if interrupted:
        click.get_current_context().exit(INTERRUPTED)
    if not result.hyperplane:
        raise click.ClickException("no plane was found, so nothing was drawn")


def _draw(out: Path, X: Any, y: Any, plane: Any, names: list[str], problem: str | None) -> None:
    from ramp_models.bench.plots import plot_plane
    from ramp_models.data.atomic import replacing

    figure = plot_plane(X, y, plane, feature_names=names, margins=problem in ("ramp", "hard-margin"))
    with replacing(out) as draft:
        figure.savefig(draft)
    say(f"{'wrote':<10} {out}")

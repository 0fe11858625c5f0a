"""`ramp-models predict`."""

import csv
import io
from pathlib import Path
from typing import Any

import click

from ramp_models.cli import options as shared
from ramp_models.cli.output import printable, say, say_json


@click.command()
@click.argument("model", type=shared.INPUT)
@click.argument("file", type=shared.INPUT)
@shared.json_option
@shared.layout_options
def predict(model: Path, file: Path, as_json: bool, **layout: Any) -> None:
    """Classify the rows of FILE with a saved MODEL.

    Prints CSV: each row's place in the file, its class, and its score w @ x + b.
    """
    from ramp_models.data.new_rows import read_new_rows
    from ramp_models.saved import SavedModel

    saved = SavedModel.load(model)
    rows = read_new_rows(file, saved.coding, **layout)
    say(rows.description, err=True)
    places, classes = rows.places.tolist(), saved.predict(rows.X)
    scores = saved.hyperplane.decision_function(rows.X).tolist()
    right = (saved.hyperplane.predict(rows.X) == rows.y)[rows.y != 0]
    accuracy = float(right.mean()) if len(right) else None
    if as_json:
        say_json({"places": places, "predictions": classes, "scores": scores, "accuracy": accuracy})
    else:
        cells = {name: _spreadsheet_text(name) for name in set(classes)}
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow([rows.unit, "prediction", "score"])
        writer.writerows(zip(places, map(cells.get, classes), scores, strict=True))
        say(text.getvalue().removesuffix("\n"))
    if accuracy is not None:
        say(f"{'accuracy':<10} {accuracy:.2%} on the {len(right):,} rows with a known label", err=True)


def _spreadsheet_text(name: str) -> str:
    """A class name that a spreadsheet will not run as a formula."""
    from ramp_models.data.cells import is_number

    is_formula = len(name) > 1 and name.startswith(("=", "+", "-", "@")) and not is_number(name)
    return "'" * is_formula + printable(name)

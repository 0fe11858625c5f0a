"""Arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

Command = TypeVar("Command", bound=Callable[..., Any])

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)
SECONDS = click.FloatRange(min=0, min_open=True)
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

LAYOUT = ("missing", "header", "separator", "decimal", "skip", "encoding")
COLUMNS = ("label", "positive", "threshold", "drop", "keep", "categorical")


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


layout_options = _together(
    click.option(
        "--missing", type=click.Choice(["error", "drop"]), default="error", help="What to do with incomplete rows."
    ),
    click.option("--header/--no-header", default=None, help="Whether the first row holds column names."),
    click.option(
        "--separator",
        metavar="CHARACTER",
        callback=lambda _context, _option, value: SEPARATOR_NAMES.get(value, value),
        help="The field separator: a character, 'tab' or 'space'.",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--skip", type=click.IntRange(0, 10**6), default=0, metavar="LINES", help="Lines to pass over first."),
    click.option("--encoding", metavar="NAME", help="The text encoding, such as cp1250."),
)

column_options = _together(
    click.option(
        "--label", metavar="COLUMN", help="The label column: a name, or a number from 1.  [default: the last]"
    ),
    click.option("--positive", metavar="VALUE", help="The positive class.  [default: the later in sorted order]"),
    click.option("--threshold", type=float, metavar="NUMBER", help="Labels above this are the positive class."),
    click.option("--drop", metavar="COLUMN", multiple=True, help="Leave a column out. May be repeated."),
    click.option("--keep", metavar="COLUMN", multiple=True, help="Use a column that looks like an id."),
    click.option("--categorical", metavar="COLUMN", multiple=True, help="One-hot code a column, whatever it holds."),
)

problem_options = _together(
    click.option(
        "--problem", type=click.Choice(["ramp", "hard-margin", "lsp", "norm"]), default="ramp", help="What to minimise."
    ),
    click.option("-C", "C", type=float, default=1.0, help="The weight of each point's loss, for ramp and hard-margin."),
    click.option("-p", "p", type=float, default=2.0, help="The norm, from 1 to inf, for --problem norm."),
    click.option(
        "--scale",
        type=click.Choice(["none", "standard", "unit"]),
        default="none",
        help="Scale each feature to variance 1 (standard) or to 0..1 (unit).",
    ),
)

solver_options = _together(
    click.option("--backend", default="auto", metavar="NAME", help="auto, or a name from `ramp-models backends`."),
    click.option(
        "--heuristic",
        metavar="METHOD",
        help="Run a heuristic alone or, with --backend, for the start: "
        "auto, descent, relaxation, reduced-svm, truncated or vns.",
    ),
    click.option("--time-limit", type=SECONDS, default=60.0, metavar="SECONDS", help="Stop with the best so far."),
    click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="The seed of random choices."),
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on standard output.")


def pick(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: options[name] for name in names}


def was_given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


def refuse_given(names: tuple[str, ...], reason: str) -> None:
    """An option that would have no effect is an error, so that nobody believes that it had one."""
    for parameter in click.get_current_context().command.params:
        if parameter.name in names and was_given(parameter.name):
            raise ValueError(f"{parameter.opts[0]} has no effect {reason}")


def check_output(path: Path | None, *inputs: Path | None) -> None:
    """Fail before the work, and never write over an input."""
    from ramp_models.data.atomic import check_writable

    if path is None:
        return
    check_writable(path)
    if path.exists() and any(source and path.samefile(source) for source in inputs):
        raise ValueError(f"cannot write {path}: it is an input of this command")

"""Print users' text as text: no terminal codes, and no markup."""

import json
import re
import sys
from collections.abc import Iterable, Sequence

import click

CONTROL_CHARACTERS = re.compile("[\\x00-\\x09\\x0b-\\x1f\\x7f-\\x9f\\u202a-\\u202e\\u2066-\\u2069]")


def printable(text: str) -> str:
    return CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def say(text: str, *, err: bool = False) -> None:
    encoding = (sys.stderr if err else sys.stdout).encoding
    click.echo(printable(text).encode(encoding, "backslashreplace").decode(encoding), err=err)


def say_json(document: object) -> None:
    click.echo(json.dumps(document, allow_nan=False))


def say_table(headings: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[str] = ()) -> None:
    """A table whose last column wraps to fit a terminal. The columns named in `right` align right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        justify_right = heading in right
        table.add_column(
            heading, justify="right" if justify_right else "left", no_wrap=heading != headings[-1], overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 200
    console.print(table)

"""Tables as terminal text, CSV, Markdown, LaTeX and HTML. In each, a user's names stay text."""

import base64
import html
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import pandas as pd

from ramp_models.bench.tables import Table
from ramp_models.bench.text import visible

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_TERMINAL_ROWS = 60
_PRECISE = {"objective", "bound", "reference", "published"}
_LATEX = {
    **{mark: "\\" + mark for mark in "#$%&_{}"},
    **{mark: "{" + mark + "}" for mark in "[]*"},  # after a row's end, these would be its arguments
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
}
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; margin: 2em auto; padding: 0 1em; max-width: 80em; color: #1c1c1c }
h2 { margin-top: 1.6em; border-bottom: 1px solid #ccc } p { color: #555; margin: .4em 0 }
summary { font-weight: 600; margin: 1.2em 0 .4em; cursor: pointer } details > div { overflow-x: auto }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: .2em .6em; text-align: left } td { white-space: nowrap } .number { text-align: right }
th { border-bottom: 1px solid #1c1c1c; vertical-align: bottom } tbody tr:nth-child(even) { background: #f3f4f6 }
img { max-width: 100%; margin-top: 1.5em }
"""


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    notes: Sequence[str]
    tables: Sequence[Table]


def _cell(value: Any, column: str = "") -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, Integral) or not isinstance(value, Real):
        return visible(value)
    number = float(value)
    if column in _PRECISE:
        return f"{number:.8g}"
    if column.endswith("%"):
        return f"{round(number, 3) + 0.0:.3f}"
    return f"{number:.0f}" if abs(number) >= 100 else f"{number:.3g}"


def _grid(table: Table, escape: Callable[[str], str]) -> tuple[list[list[str]], list[bool]]:
    """The heading and the rows as escaped text, and which columns hold numbers."""
    columns = {str(name): column.tolist() for name, column in table.rows.items()}
    texts = [[_cell(name), *(_cell(value, name) for value in values)] for name, values in columns.items()]
    numeric = [any(isinstance(v, Real) and not pd.isna(float(v)) for v in values) for values in columns.values()]
    return [list(map(escape, row)) for row in zip(*texts, strict=True)], numeric


def _aligned(rows: list[list[str]], numeric: list[bool]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = list(zip(widths, numeric, strict=True))
    return [[c.rjust(w) if right else c.ljust(w) for c, (w, right) in zip(row, layout, strict=True)] for row in rows]


def as_text(sections: Sequence[Section]) -> str:
    lines = []
    for section in sections:
        lines += [f"== {_cell(section.title)} ==", *map(_cell, section.notes), ""]
        for table in section.tables:
            if len(table.rows) > MOST_TERMINAL_ROWS:
                lines += [f"{table.title}: {len(table.rows)} rows, in the saved report.", ""]
                continue
            heading, *rows = _aligned(*_grid(table, str))
            body = ("  ".join(row).rstrip() for row in [heading, ["-" * len(name) for name in heading], *rows])
            lines += [table.title, *body, *filter(None, [table.note]), ""]
    return "\n".join(lines).rstrip()


def as_csv(frame: pd.DataFrame) -> str:
    def inert(value: Any) -> Any:
        """A spreadsheet would run text that starts like a formula."""
        return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) else value

    return frame.astype(object).map(inert).rename(columns=inert).to_csv(index=False, lineterminator="\r\n")


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", html.escape(_cell(text), quote=False))


def as_markdown(sections: Sequence[Section]) -> str:
    blocks = []
    for section in sections:
        blocks += [f"## {_markdown(section.title)}", *map(_markdown, section.notes)]
        for table in section.tables:
            (heading, *rows), numeric = _grid(table, _markdown)
            rule = ["---:" if right else "---" for right in numeric]
            body = "\n".join(f"| {' | '.join(row)} |" for row in [heading, rule, *rows])
            blocks += [f"### {_markdown(table.title)}", body, _markdown(table.note)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _latex(text: str) -> str:
    return "".join(_LATEX.get(mark, mark) for mark in _cell(text))


def as_latex(sections: Sequence[Section]) -> str:
    lines = [r"% Needs \usepackage{booktabs,longtable}"]
    for section in sections:
        lines += ["", *(f"% {_cell(note)}" for note in section.notes)]
        for table in section.tables:
            rows, numeric = _grid(table, _latex)
            heading, *body = (" & ".join(row) + r" \\" for row in rows)
            columns = "".join("r" if right else "l" for right in numeric)
            caption = _latex(f"{section.title}. {table.title}. {table.note}".strip())
            lines += [rf"\begin{{longtable}}{{{columns}}}", rf"\caption{{{caption}}} \\", r"\toprule", heading]
            lines += [r"\midrule", *body, r"\bottomrule", r"\end{longtable}", ""]
    return "\n".join(lines)


def _html_table(table: Table) -> str:
    (heading, *rows), numeric = _grid(table, html.escape)
    styles = [' class="number"' if right else "" for right in numeric]

    def line(row: list[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}{style}>{cell}</{tag}>' for cell, style in zip(row, styles, strict=True))}</tr>"

    body = "\n".join(line(row, "td") for row in rows)
    return (
        f"<details{' open' * (len(rows) <= MOST_TERMINAL_ROWS and table.title != 'Each run')}>"
        f"<summary>{html.escape(table.title)}</summary>"
        f"<div><table><thead>{line(heading, 'th')}</thead><tbody>{body}</tbody></table></div>"
        f"<p>{html.escape(table.note)}</p></details>"
    )


def png(figure: "Figure") -> bytes:
    figure.savefig(image := io.BytesIO(), format="png")
    return image.getvalue()


def as_html(sections: Sequence[Section], images: dict[str, dict[str, bytes]]) -> str:
    """One page that needs no other file. `images` holds each section's PNG images by name."""
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f"<title>ramp-models benchmark</title><style>{_STYLE}</style><h1>ramp-models benchmark</h1>",
    ]
    for section in sections:
        parts.append(f"<h2>{html.escape(_cell(section.title))}</h2>")
        parts += [f"<p>{html.escape(_cell(note))}</p>" for note in section.notes]
        parts += map(_html_table, section.tables)
        for name, image in images.get(section.name, {}).items():
            parts.append(
                f'<img alt="{html.escape(name)}" src="data:image/png;base64,{base64.b64encode(image).decode()}">'
            )
    return "\n".join([*parts, "</html>\n"])

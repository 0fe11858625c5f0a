"""Where a delimited table starts, and what its columns are called, from its first rows."""

from collections import Counter
from dataclasses import dataclass

from ramp_models.data.cells import MISSING, is_number, listing, resembles_number, tidy


@dataclass(frozen=True)
class Row:
    line: int  # the last line that it takes up, from 1
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass(frozen=True)
class Heading:
    width: int
    titles: list[Row]
    header: Row | None
    body: list[Row]

    @property
    def lines(self) -> int:
        """How many lines come before the data."""
        return self.header.line if self.header else self.titles[-1].line if self.titles else 0

    @property
    def names(self) -> list[str]:
        """One for each column, empty where the file gives none."""
        names = [tidy(cell.removeprefix("# ")) for cell in self.header.cells] if self.header else []
        if len(names) == self.width - 1 and any(row.cells[-1] for row in self.body):
            names.insert(0, "")  # R leaves out the name of its row names
        return (names + [""] * self.width)[: self.width]


def find_heading(rows: list[Row], header: bool | None) -> Heading:
    """Split rows that are not blank into titles, a header and data. `header` is the user's word on the second."""
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    full = [row for row in rows if len(row.cells) == width]
    first = next((row for row in full if not _is_padded_title(row)), full[0])
    start = rows.index(first)
    above = rows[start - 1] if start else None
    if header is not False:
        below = [row for row in full if row.line > first.line]
        if above and _is_uneven_header(above, width) and not _is_header(first, below, unsure=False):
            return Heading(width, rows[: start - 1], above, rows[start:])
        if header or _is_header(first, below):
            _refuse_second_header(first, below)
            return Heading(width, rows[:start], first, rows[start + 1 :])
    start = rows.index(next((row for row in full if row.filled > 1 or is_number(row.cells[0])), first))
    return Heading(width, rows[:start], None, rows[start:])


def _refuse_second_header(header: Row, below: list[Row]) -> None:
    if len(below) < 2 or any(map(resembles_number, below[0].cells)):
        return
    cells = zip(below[0].cells, below[1].cells, strict=True)
    if sum(cell not in MISSING and is_number(under) for cell, under in cells) > 1:
        raise ValueError(
            f"line {below[0].line} ({listing(below[0].cells)}) has no numbers, like a row of units or a second header. "
            f"Remove it or, if it holds the column names, pass over the lines above with --skip {header.line}"
        )


def _is_padded_title(row: Row) -> bool:
    return row.filled <= len(row.cells) // 2


def _is_uneven_header(row: Row, width: int) -> bool:
    """A header with no name for the row names, or with a separator at its end that the data lack."""
    fits = row.filled == len(row.cells) == width - 1 or (row.filled == width and not any(row.cells[width:]))
    return fits and row.filled > 1 and not any(map(is_number, row.cells)) and not row.cells[0].startswith("#")


def _is_header(row: Row, below: list[Row], unsure: bool | None = None) -> bool:
    """Names differ in kind from the values below them. Where the signs conflict, give `unsure`, or ask if None."""
    columns = [[other.cells[j] for other in below if other.cells[j] not in MISSING] for j in range(len(row.cells))]
    pairs = [(cell, column) for cell, column in zip(row.cells, columns, strict=True) if cell not in MISSING]
    over_numbers = [cell for cell, column in pairs if 2 * sum(map(resembles_number, column)) > len(column)]
    numbers = [cell for cell, _ in pairs if is_number(cell)]
    words = [cell for cell in over_numbers if not resembles_number(cell) and cell.lower().lstrip("+-") != "inf"]
    recurring = [cell for cell, column in pairs if cell in column]
    # pandas numbers its columns 0, 1, 2, ... when they have no names.
    counting = len(numbers) > 1 and numbers == [str(j) for j in range(len(numbers))]
    if not below:
        return not numbers
    if words and (counting or not numbers):
        return True
    if counting and (not row.cells[0] or any(not is_number(cell) and cell not in column for cell, column in pairs)):
        return True
    if not words and not (counting and len(numbers) > 2):
        if numbers or 2 * len(recurring) > len(pairs):
            return False
        if not recurring and not over_numbers:
            return True
        if over_numbers:
            return False
    if unsure is None:
        raise ValueError(
            f"line {row.line} ({listing(row.cells)}) could be column names or data. Say which with --header or "
            f"--no-header, or pass over a title with --skip {row.line}"
        )
    return unsure

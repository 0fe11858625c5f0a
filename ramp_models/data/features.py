"""From columns to a matrix: numbers stay numbers, and categories are one-hot coded."""

import numpy as np

from ramp_models.arrays import Floats, Mask
from ramp_models.data.cells import is_number, listing, resembles_number
from ramp_models.data.coding import Feature
from ramp_models.data.limits import check_shape
from ramp_models.data.options import Missing
from ramp_models.data.table import Column, Table


def choose_feature(table: Table, column: Column, rows: Mask, categorical: bool) -> Feature:
    """Text is taken for categories only where none of it resembles a number, and its values repeat."""
    if not categorical and not column.nominal:
        if np.isfinite(column.numbers[rows]).any() or column.is_numeric:
            return Feature(column.name)
        levels, count = column.distinct_words(rows), int(rows.sum())
        if any(map(resembles_number, levels)):
            return Feature(column.name)
        if len(levels) > max(10, count / 2) or len(levels) == count > 3:
            option = table.option_for(column)
            raise ValueError(
                f"column {column.name!r} has {len(levels):,} different texts in {count:,} rows ({listing(levels, 3)}), "
                f"like names or dates. Leave it out with --drop {option}, or code it with --categorical {option}"
            )
    return Feature(column.name, tuple(column.distinct_words(rows)))


def complete_rows(table: Table, gaps: dict[str, Mask], missing: Missing, kind: str = "missing values") -> Mask:
    """The rows with no gap in any column. Others are an error, unless the user asked to drop them."""
    if missing not in ("error", "drop"):
        raise ValueError(f"missing must be 'error' or 'drop', not {missing!r}")
    incomplete: Mask = np.logical_or.reduce(list(gaps.values()))
    if incomplete.any() and (missing == "error" or incomplete.all()):
        worst_first = sorted((name for name in gaps if gaps[name].any()), key=lambda name: -gaps[name].sum())
        remedy = "No row is complete" if incomplete.all() else "Leave those rows out with --missing drop"
        raise ValueError(
            f"{incomplete.sum():,} of {len(incomplete):,} rows have {kind}, in {listing(worst_first)}: "
            f"{table.where(incomplete)}. {remedy}"
        )
    return ~incomplete


def level_of_rows(column: Column, levels: tuple[str, ...]) -> Floats:
    """Each row's index in `levels`, and NaN where it has none."""
    words, places = column.words
    index = {level: position for position, level in enumerate(levels)}
    return np.array([*(index.get(word, np.nan) for word in words), np.nan])[places]


def feature_matrix(table: Table, coded: list[tuple[Feature, Column]], rows: Mask) -> Floats:
    count, width = int(rows.sum()), sum(len(feature.names) for feature, _ in coded)
    check_shape(count, width)
    by_feature = np.zeros((width, count))
    first = 0
    for feature, column in coded:
        if feature.levels is None:
            by_feature[first] = finite_numbers(table, column, rows)[rows]
        else:
            by_feature[first + level_of_rows(column, feature.levels)[rows].astype(int), np.arange(count)] = 1
        first += len(feature.names)
    return np.ascontiguousarray(by_feature.T)


def finite_numbers(table: Table, column: Column, rows: Mask) -> Floats:
    """The column's numbers, once each of `rows` is known to hold a finite one or to be missing."""
    faulty = rows & ~column.missing & ~np.isfinite(column.numbers)
    if not faulty.any():
        return column.numbers
    row, option = int(faulty.argmax()), table.option_for(column)
    if np.isinf(column.numbers[row]):
        cause = "which is not finite. Mend the value"
    elif is_number(column.cell(row).strip()):
        cause = "which could have a decimal mark or a thousands mark. Name the decimal mark: --decimal . or --decimal ,"
    else:
        cause = f"which is not a plain number. Mend it, or use --drop {option} or --categorical {option}"
    raise ValueError(f"{table.first_fault(column, faulty)}, {cause}")

"""Read rows to classify, coded as the training file was."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ramp_models.arrays import Floats, Integers, Mask
from ramp_models.data.cells import listing
from ramp_models.data.coding import Coding
from ramp_models.data.features import complete_rows, feature_matrix, level_of_rows
from ramp_models.data.formats import libsvm, read_table
from ramp_models.data.labels import signs
from ramp_models.data.options import Layout, Missing
from ramp_models.data.reading import naming
from ramp_models.data.table import Column, Table


@dataclass(frozen=True)
class NewRows:
    X: Floats
    y: Floats  # 0 where the file gives no label that the model knows
    places: Integers  # where each row is in the file, from 1
    unit: str  # what `places` counts: "line" or "row"
    description: str


def read_new_rows(
    path: str | os.PathLike[str], coding: Coding, *, missing: Missing = "error", **layout: Any
) -> NewRows:
    """Columns are matched by name where both files have a header, and otherwise by position."""
    with naming(path):
        table = read_table(Path(path), Layout(**layout))
        columns = _match(table, coding)
        if absent := [feature.column for feature in coding.features if feature.column not in columns]:
            raise ValueError(f"it lacks columns that the model needs: {listing(absent)}")
        coded = [(feature, columns[feature.column]) for feature in coding.features]
        gaps = {
            column.name: np.isnan(level_of_rows(column, feature.levels)) if feature.levels else column.missing
            for feature, column in coded
        }
        unseen = [word for _, column in coded for word in _words(column, gaps[column.name] & ~column.missing)]
        kind = (
            f"missing values or categories that the model never saw ({listing(unseen)})" if unseen else "missing values"
        )
        rows = complete_rows(table, gaps, missing, kind)
        X = feature_matrix(table, coded, rows)
        target = columns.get(coding.label.column)
        y = np.zeros(len(X)) if target is None else signs(table, target, rows, coding.label)
    left_out = [*table.notes, *([] if rows.all() else [f"{table.where(~rows)}, for {kind}"])]
    lines = [f"{'read':<10} {Path(path).name} ({table.format}): {len(X):,} rows"]
    lines += [f"{'left out':<10} {what}" for what in left_out]
    return NewRows(X, y, table.places[rows], table.unit, "\n".join(lines))


def _words(column: Column, rows: Mask) -> list[str]:
    return column.distinct_words(rows) if rows.any() else []


def _match(table: Table, coding: Coding) -> dict[str, Column]:
    """The table's columns, under the names that they had in training."""
    if table.format == libsvm.FORMAT:  # an index that the file never mentions is zero throughout
        zeros = pa.array(np.zeros(len(table.places)))
        known = [name for name in coding.columns if libsvm.FEATURE_NAME.fullmatch(name) or name == coding.label.column]
        return {name: table.by_name(name) or Column(name, zeros) for name in known}
    if table.named and coding.named:
        return {name: column for name in coding.columns if (column := table.by_name(name))}
    columns = table.columns
    unlabelled = [name for name in coding.columns if name != coding.label.column]
    features = [feature.column for feature in coding.features]
    if columns[-1].is_padding and len(columns) != len(coding.columns):
        columns = columns[:-1]
    for names in (coding.columns, unlabelled, features):
        if len(names) == len(columns):
            return dict(zip(names, columns, strict=True))
    raise ValueError(
        f"it has {len(columns)} columns. With no header in one of the files they are matched by position, so it needs "
        f"the {len(coding.columns)} of the training file, or just the {len(features)} that hold features"
    )

"""Weka's ARFF, read by liac-arff."""

import arff
import numpy as np
import pyarrow as pa

from ramp_models.data.cells import is_number, tidy
from ramp_models.data.limits import check_shape
from ramp_models.data.table import Column, Table


def read_arff(text: str) -> Table:
    rows = []
    try:
        content = arff.loads(text, return_type=arff.DENSE_GEN)
        for row in content["data"]:
            rows.append(row)
            check_shape(len(rows), len(row) - 1)
    except arff.ArffException as error:
        # The library's own text fails on a value with a % in it, and has no line number for a data row.
        cause = error.message.replace(" at line %d", "").replace(" in line %d", "")
        raise ValueError(f"it is not valid ARFF, after {len(rows)} good rows: {cause}") from error
    if not rows:
        raise ValueError("it has no rows of data")
    columns = [
        Column(tidy(name), _cells(values, kind), nominal=isinstance(kind, list) and not all(map(is_number, kind)))
        for (name, kind), values in zip(content["attributes"], zip(*rows, strict=True), strict=True)
    ]
    return Table("ARFF", columns, np.arange(1, len(rows) + 1), unit="row")


def _cells(values: tuple[object, ...], kind: str | list[str]) -> pa.Array:
    return pa.array(values, pa.float64() if kind in ("NUMERIC", "REAL", "INTEGER") else pa.string())

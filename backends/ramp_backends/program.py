"""The frozen arrays that every engine receives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]

FEASIBILITY = 5e-6  # a little above the engines' own 1e-6, which they apply to scaled rows
AS_INDICATOR, DERIVED = np.nan, np.inf  # the two values of `Rows.big_m` that are not a number to use


def filled(value: ArrayLike, size: int, dtype: Any = np.float64) -> NDArray[Any]:
    return np.array(np.broadcast_to(value, size), dtype=dtype)


def widened(matrix: sparse.csr_array, columns: int) -> sparse.csr_array:
    """The same entries in a matrix with more columns, without a copy."""
    if matrix.shape[1] == columns:
        return matrix
    return sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), shape=(matrix.shape[0], columns))


@dataclass(frozen=True)
class Rows:
    """`lower <= matrix @ x <= upper`.

    A row with `switch >= 0` has no upper side, and holds only while `x[switch] == when`.
    """

    matrix: sparse.csr_array
    lower: Floats
    upper: Floats
    switch: Integers
    when: Mask
    big_m: Floats

    @classmethod
    def of(
        cls,
        matrix: Any,
        lower: ArrayLike = -np.inf,
        upper: ArrayLike = np.inf,
        switch: ArrayLike = -1,
        when: ArrayLike = False,
        big_m: ArrayLike = AS_INDICATOR,
    ) -> Self:
        size = matrix.shape[0]
        return cls(
            sparse.csr_array(matrix),
            filled(lower, size),
            filled(upper, size),
            filled(switch, size, np.int64),
            filled(when, size, bool),
            filled(big_m, size),
        )

    @classmethod
    def stack(cls, parts: Sequence["Rows"], columns: int) -> "Rows":
        parts = [part for part in parts if len(part)] or [cls.of(sparse.csr_array((0, columns)))]
        matrices = [widened(part.matrix, columns) for part in parts]
        sides = zip(*((p.lower, p.upper, p.switch, p.when, p.big_m) for p in parts), strict=True)
        matrix = matrices[0] if len(parts) == 1 else sparse.vstack(matrices, format="csr")
        return cls.of(matrix, *map(np.concatenate, sides))

    def __len__(self) -> int:
        return len(self.lower)

    def __getitem__(self, keep: Mask) -> "Rows":
        if keep.all():
            return self
        sides = (self.lower, self.upper, self.switch, self.when, self.big_m)
        return Rows.of(self.matrix[keep], *(side[keep] for side in sides))

    @property
    def switched(self) -> Mask:
        return self.switch >= 0

    def entries(self) -> Iterator[tuple[list[int], list[float]]]:
        """Each row's columns and coefficients, as the plain lists that engines load fastest."""
        columns, values, ends = self.matrix.indices.tolist(), self.matrix.data.tolist(), self.matrix.indptr.tolist()
        return ((columns[start:end], values[start:end]) for start, end in pairwise(ends))

    def one_sided(self) -> "Rows":
        """The same constraints, all as `matrix @ x >= lower`."""
        below, above = self[np.isfinite(self.lower)], self[np.isfinite(self.upper)]
        parts = [replace(below, upper=np.full(len(below), np.inf)), Rows.of(-above.matrix, -above.upper)]
        return Rows.stack(parts, self.matrix.shape[1])

    def hold_at(self, x: Floats, tolerance: float = FEASIBILITY) -> bool:
        activity = self.matrix @ x[: self.matrix.shape[1]]
        excess = np.maximum(self.lower - activity, activity - self.upper)
        excess[self.switched & ((x[self.switch] > 0.5) != self.when)] = 0
        return bool(np.all(excess <= tolerance * np.maximum(1, np.abs(activity))))


@dataclass(frozen=True)
class QuadraticRow:
    """`lower <= weights @ x[columns]**2 - x[epigraph] <= upper`, with positive weights and an optional epigraph."""

    columns: Integers
    weights: Floats
    lower: float
    upper: float
    epigraph: int | None = None

    def holds_at(self, x: Floats) -> bool:
        value = float(self.weights @ x[self.columns] ** 2 - (0 if self.epigraph is None else x[self.epigraph]))
        return bool(max(self.lower - value, value - self.upper) <= FEASIBILITY * max(1, abs(value)))


@dataclass(frozen=True)
class Program:
    """Minimise `offset + cost @ x + squares @ x**2` over the bounds and rows.

    `anchor` is a point to derive bounds and big-M values from, if it is feasible. It is never a start.
    """

    cost: Floats
    squares: Floats
    offset: float
    lower: Floats
    upper: Floats
    integer: Mask
    rows: Rows
    quadratic_rows: tuple[QuadraticRow, ...] = ()
    anchor: Floats | None = None

    @property
    def columns(self) -> int:
        return len(self.cost)

    @property
    def binary(self) -> Mask:
        return np.asarray(self.integer & (self.lower == 0) & (self.upper == 1))

    @property
    def kinds(self) -> NDArray[np.str_]:
        """Each column's type, in the letters that the engines share."""
        return np.where(self.binary, "B", np.where(self.integer, "I", "C"))

    @property
    def row_count(self) -> int:
        return len(self.rows) + len(self.quadratic_rows)

    def objective(self, x: Floats) -> float:
        return float(self.offset + self.cost @ x + self.squares @ (x * x))

    def cheapest(self) -> Floats:
        """Where each column's own term is least: a square's centre, or a bound, which may be infinite."""
        squared = self.squares > 0
        centre = np.divide(-self.cost, 2 * self.squares, out=np.zeros(self.columns), where=squared)
        return np.where(squared | (self.cost == 0), centre, np.where(self.cost > 0, self.lower, self.upper))

    def least_objective(self) -> float:
        """A lower bound that ignores the rows."""
        cheapest = self.cheapest()
        return self.objective(cheapest) if np.isfinite(cheapest).all() else -np.inf

    def rounded(self, x: Floats) -> Floats:
        """The leading columns of an engine's point, with integers rounded and bounds enforced."""
        x = x[: self.columns]
        return np.asarray(np.clip(np.where(self.integer, np.round(x), x), self.lower, self.upper) + 0.0)

    def is_feasible(self, x: Floats) -> bool:
        return bool(
            np.all(np.abs(self.rounded(x) - x) <= 1e-9 * np.maximum(1, np.abs(x)))
            and self.rows.hold_at(x)
            and all(row.holds_at(x) for row in self.quadratic_rows)
        )

    def with_rows(self, *rows: Rows) -> Self:
        return replace(self, rows=Rows.stack([self.rows, *rows], self.columns))

    def with_columns(
        self, count: int, lower: ArrayLike, upper: ArrayLike, cost: ArrayLike = 0, integer: ArrayLike = False
    ) -> Self:
        def longer(old: NDArray[Any], new: ArrayLike) -> NDArray[Any]:
            return np.concatenate([old, filled(new, count, old.dtype)])

        return replace(
            self,
            cost=longer(self.cost, cost),
            squares=longer(self.squares, 0),
            lower=longer(self.lower, lower),
            upper=longer(self.upper, upper),
            integer=longer(self.integer, integer),
            rows=replace(self.rows, matrix=widened(self.rows.matrix, self.columns + count)),
            anchor=None,
        )

    def largest_integer_coefficient(self) -> float:
        """The largest big-M, whether a rewrite or the user wrote it."""
        matrix = self.rows.matrix
        later = np.flatnonzero(matrix.indices >= np.argmax(np.append(self.integer, True)))  # a quick first sieve
        return float(np.abs(matrix.data[later[self.integer[matrix.indices[later]]]]).max(initial=0))

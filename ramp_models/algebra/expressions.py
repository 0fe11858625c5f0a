"""Vectors of affine expressions, convex quadratics, and the constraints that compare them."""

from dataclasses import dataclass
from typing import Any, NoReturn, Union

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ramp_backends.program import filled, widened
from ramp_models.arrays import Floats

Operand = Union["Affine", ArrayLike]


def _numbers(value: Any) -> Floats:
    if isinstance(value, Affine | Quadratic):
        raise TypeError("a product of two expressions is not affine: use sum_squares for squares")
    numbers = np.asarray(value, dtype=np.float64)
    if not np.isfinite(numbers).all():
        raise ValueError("a coefficient or a constant is NaN or infinite")
    return numbers


def _as_rows(matrix: Any) -> sparse.csr_array:
    """Much faster than scipy's own conversion of a dense matrix."""
    if sparse.issparse(matrix):
        rows = sparse.csr_array(matrix, dtype=np.float64, copy=True)
        rows.sum_duplicates()
        _numbers(rows.data)
        return rows
    dense = np.atleast_2d(_numbers(matrix))
    height, width = dense.shape
    indices, ends = np.tile(np.arange(width, dtype=np.int32), height), np.arange(height + 1, dtype=np.int32) * width
    rows = sparse.csr_array((dense.flatten(), indices, ends), shape=dense.shape)
    if not dense.all():
        rows.eliminate_zeros()
    return rows


class Affine:
    """The vector `matrix @ x + constant`, where x is all of a model's columns. Length 1 broadcasts."""

    # These make numpy and scipy hand `array * expression` and `matrix @ expression` over to this class. It has no
    # `__len__` for the same reason.
    __array_ufunc__ = None
    __array_priority__ = __pandas_priority__ = 5000

    def __init__(self, matrix: sparse.csr_array, constant: Floats, owner: object = None) -> None:
        self.matrix, self.constant, self.owner = matrix, constant, owner

    @classmethod
    def of(cls, value: Operand) -> "Affine":
        if isinstance(value, Affine):
            return value
        constant = np.atleast_1d(_numbers(value))
        if constant.ndim > 1:
            raise ValueError(f"expressions are vectors, but this constant has the shape {constant.shape}")
        return cls(sparse.csr_array((len(constant), 0)), constant)

    @property
    def size(self) -> int:
        return len(self.constant)

    def broadcast(self, size: int) -> "Affine":
        if self.size not in (1, size):
            raise ValueError(f"vectors of lengths {self.size} and {size} cannot be combined")
        return self if self.size == size else self[np.zeros(size, dtype=np.int32)]

    def single_columns(self) -> tuple[np.ndarray, Floats] | None:
        """The column and coefficient of each entry, if each has exactly one."""
        return (self.matrix.indices, self.matrix.data) if np.all(np.diff(self.matrix.indptr) == 1) else None

    def value(self, x: Floats) -> Floats:
        return np.asarray(self.matrix @ x[: self.matrix.shape[1]] + self.constant)

    def sum(self) -> "Affine":
        return np.ones(self.size) @ self

    def __getitem__(self, index: Any) -> "Affine":
        chosen = np.atleast_1d(np.arange(self.size, dtype=np.int32)[index])
        return Affine(self.matrix[chosen], self.constant[chosen], self.owner)

    def __add__(self, other: Operand) -> "Affine":
        if isinstance(other, Quadratic):
            return NotImplemented
        other = Affine.of(other)
        if self.owner and other.owner and self.owner is not other.owner:
            raise ValueError("variables of one model cannot be combined with those of another model")
        size = other.size if self.size == 1 else self.size
        left, right = self.broadcast(size), other.broadcast(size)
        width = max(left.matrix.shape[1], right.matrix.shape[1])
        matrix = widened(left.matrix, width) + widened(right.matrix, width) if right.matrix.nnz else left.matrix
        return Affine(matrix, left.constant + right.constant, self.owner or other.owner)

    def __mul__(self, factor: ArrayLike) -> "Affine":
        factors = np.atleast_1d(_numbers(factor))
        vector = self if len(factors) == 1 else self.broadcast(len(factors))
        matrix = vector.matrix
        data = matrix.data * (factors if len(factors) == 1 else np.repeat(factors, np.diff(matrix.indptr)))
        scaled = sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
        return Affine(scaled, vector.constant * factors, self.owner)

    def __rmatmul__(self, left: Any) -> "Affine":
        rows = _as_rows(left)
        if rows.shape[1] != self.size:
            raise ValueError(f"a matrix with {rows.shape[1]} columns cannot multiply a vector of length {self.size}")
        single = self.single_columns()
        constant = rows @ self.constant if self.constant.any() else np.zeros(rows.shape[0])
        if self.size and single is not None and np.all(single[1] == 1) and np.all(np.diff(single[0]) == 1):
            # A block of variables only shifts the columns.
            entries = rows.data, rows.indices + single[0][0], rows.indptr
            return Affine(sparse.csr_array(entries, (rows.shape[0], self.matrix.shape[1])), constant, self.owner)
        return Affine((rows @ self.matrix).sorted_indices(), constant, self.owner)

    def __matmul__(self, right: Any) -> "Affine":
        return self.__rmatmul__(right.T if sparse.issparse(right) else _numbers(right).T)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Affine":
        return self * -1

    def __sub__(self, other: Operand) -> "Affine":
        return self + -Affine.of(other)

    def __rsub__(self, other: Operand) -> "Affine":
        return -self + other

    def __truediv__(self, divisor: ArrayLike) -> "Affine":
        return self * (1 / _numbers(divisor))

    def __ge__(self, other: Operand) -> "Constraint":
        return Constraint(self - other, equality=False)

    def __le__(self, other: Operand) -> "Constraint":
        return Constraint(other - self, equality=False)

    def __eq__(self, other: Operand) -> "Constraint":  # type: ignore[override]
        return Constraint(self - other, equality=True)

    def __repr__(self) -> str:
        return f"<affine vector of length {self.size}>"


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The convex scalar `sum(weight * |vector|**2) + linear`."""

    squares: tuple[tuple[float, Affine], ...]
    linear: Affine

    __array_ufunc__ = None

    def __add__(self, other: Union["Quadratic", Operand]) -> "Quadratic":
        if isinstance(other, Quadratic):
            return Quadratic(self.squares + other.squares, self.linear + other.linear)
        return Quadratic(self.squares, self.linear + other)

    def __mul__(self, factor: float) -> "Quadratic":
        if _numbers(factor) < 0:
            raise ValueError("a negative multiple of sum_squares is not convex")
        return Quadratic(tuple((weight * factor, vector) for weight, vector in self.squares), self.linear * factor)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Operand) -> "Quadratic":
        return self + -Affine.of(other)

    def __truediv__(self, divisor: float) -> "Quadratic":
        return self * (1 / divisor)

    def __ge__(self, side: float) -> "QuadraticConstraint":
        return QuadraticConstraint(self, float(side), np.inf)

    def __le__(self, side: float) -> "QuadraticConstraint":
        return QuadraticConstraint(self, -np.inf, float(side))

    def __eq__(self, side: float) -> "QuadraticConstraint":  # type: ignore[override]
        return QuadraticConstraint(self, float(side), float(side))


def sum_squares(vector: Affine) -> Quadratic:
    """The squared Euclidean norm."""
    return Quadratic(((1.0, vector),), Affine.of(0))


class _NoTruthValue:
    def __bool__(self) -> NoReturn:
        raise TypeError("a constraint is not true or false: write `a <= x <= b` as two constraints")


@dataclass(frozen=True, eq=False)
class Constraint(_NoTruthValue):
    """`excess >= 0`, or `excess == 0`."""

    excess: Affine
    equality: bool

    def sides(self) -> tuple[Floats, Floats]:
        lower = -self.excess.constant
        return lower, lower if self.equality else filled(np.inf, len(lower))


@dataclass(frozen=True, eq=False)
class QuadraticConstraint(_NoTruthValue):
    """`lower <= expression <= upper`, which is nonconvex with a lower side."""

    expression: Quadratic
    lower: float
    upper: float

"""A model: named blocks of variables, constraints and an objective, which compile to a `Program`."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ramp_backends import export
from ramp_backends.program import AS_INDICATOR, DERIVED, Program, QuadraticRow, Rows, filled, widened
from ramp_backends.rewrites.big_m import anchor_level, to_big_m
from ramp_backends.rewrites.bounds import implied_region
from ramp_models.algebra.expressions import Affine, Constraint, Operand, Quadratic, QuadraticConstraint
from ramp_models.arrays import Floats, Mask

BigM: TypeAlias = Literal["indicator", "derived"] | ArrayLike | None
Values: TypeAlias = dict[str, Floats]
Separator: TypeAlias = Callable[[Values], Constraint | Iterable[Constraint] | None]


def _big_m_values(big_m: BigM, size: int) -> Floats:
    if big_m is None or isinstance(big_m, str):
        if big_m not in (None, "indicator", "derived"):
            raise ValueError(f"big_m must be 'indicator', 'derived' or numbers, not {big_m!r}")
        return filled(DERIVED if big_m == "derived" else AS_INDICATOR, size)
    values = np.asarray(big_m, dtype=np.float64)
    if values.shape not in ((), (size,)):
        raise ValueError(f"big_m needs one number, or one for each of {size} rows, but has the shape {values.shape}")
    if not np.all((values >= 0) & np.isfinite(values)):
        raise ValueError("big_m must be finite and not negative")
    return filled(values, size)


class Model:
    """A minimisation problem.

    `anchor` may hold the values of a point that is known before any solving. While it is feasible, with any other
    variable as near 0 as its bounds allow, its objective bounds the variables and so gives a derived M.
    `separate` is set on a model that is complete only with the cuts that it generates.
    """

    def __init__(self) -> None:
        self.anchor: Mapping[str, ArrayLike] | None = None
        self.separate: Separator | None = None
        self._family = object()  # marks the variables of this model and of its copies
        self._blocks: dict[str, slice] = {}
        self._lower, self._upper = np.empty(0), np.empty(0)
        self._integer: Mask = np.empty(0, dtype=bool)
        self._rows: list[Rows] = []
        self._quadratic_rows: list[QuadraticRow] = []
        self._definitions: dict[str, Affine] = {}  # helper blocks, which stand for squared expressions
        self._linear = Affine.of(0)
        self._squares: tuple[np.ndarray, Floats] = (np.empty(0, dtype=int), np.empty(0))
        self._relaxed = False

    def _add_block(self, name: str, size: int, lower: ArrayLike, upper: ArrayLike, integer: bool) -> Affine:
        if name in self._blocks or not (name.isascii() and name.isidentifier()):
            raise ValueError(f"a block needs a new name of letters, digits and underscores, not {name!r}")
        lower, upper = filled(lower, size), filled(upper, size)
        if not np.all(lower <= upper):
            raise ValueError(f"block {name!r} has a lower bound above its upper bound, or a NaN bound")
        self._blocks[name] = slice(len(self._lower), len(self._lower) + size)
        self._lower, self._upper = np.append(self._lower, lower), np.append(self._upper, upper)
        self._integer = np.append(self._integer, np.full(size, integer))
        return self[name]

    def continuous(self, name: str, size: int = 1, lower: ArrayLike = -np.inf, upper: ArrayLike = np.inf) -> Affine:
        """A new block of real variables, free unless bounded."""
        return self._add_block(name, size, lower, upper, integer=False)

    def binary(self, name: str, size: int = 1) -> Affine:
        """A new block of variables that are 0 or 1."""
        return self._add_block(name, size, 0, 1, integer=True)

    def __getitem__(self, name: str) -> Affine:
        if name not in self._blocks:
            raise KeyError(f"the model has no block {name!r}: it has {', '.join(self._blocks)}")
        block = self._blocks[name]
        size = block.stop - block.start
        return Affine(sparse.eye_array(size, block.stop, k=block.start, format="csr"), np.zeros(size), self._family)

    def _own(self, vector: Affine) -> Affine:
        if vector.owner not in (None, self._family) or vector.matrix.shape[1] > len(self._lower):
            raise ValueError("the expression uses variables of another model")
        return vector

    def _diagonal(self, expression: Quadratic) -> tuple[np.ndarray, Floats]:
        """The squares as weights on columns, with a helper block for what is not a plain variable."""
        weights = np.zeros(0)
        for weight, vector in expression.squares:
            if self._own(vector).single_columns() is None or vector.constant.any():
                self._definitions[name := f"_squared{len(self._definitions)}"] = vector
                self.require(self.continuous(name, vector.size) == vector)
                vector = self[name]
            weights = np.pad(weights, (0, len(self._lower) - len(weights)))
            np.add.at(weights, vector.matrix.indices, weight * vector.matrix.data**2)
        return np.flatnonzero(weights), weights[weights > 0]

    def rows_of(self, constraint: Constraint) -> Rows:
        if not isinstance(constraint, Constraint):
            raise TypeError(f"expected a linear constraint such as `x >= 0`, not {type(constraint).__name__}")
        return Rows.of(self._own(constraint.excess).matrix, *constraint.sides())

    def require(
        self, constraint: Constraint | QuadraticConstraint, unless: Affine | None = None, big_m: BigM = None
    ) -> None:
        """Add rows. With `unless=z` or `unless=1 - z`, each row is waived while its entry of that is 1."""
        if isinstance(constraint, QuadraticConstraint):
            linear = constraint.expression.linear
            if unless is not None or linear.matrix.nnz:
                raise ValueError("a quadratic row compares a sum of squares with a number, and takes no `unless`")
            sides = constraint.lower - linear.constant[0], constraint.upper - linear.constant[0]
            self._quadratic_rows.append(QuadraticRow(*self._diagonal(constraint.expression), *sides))
        elif unless is None:
            self._rows.append(self.rows_of(constraint))
        elif constraint.equality:
            self.require(constraint.excess >= 0, unless, big_m)
            self.require(constraint.excess <= 0, unless, big_m)
        else:
            rows = self.rows_of(constraint)
            switch = self._own(unless).broadcast(len(rows))
            columns, signs = switch.single_columns() or (np.empty(0, dtype=int), np.full(len(rows), np.nan))
            if not (np.all((np.abs(signs) == 1) & (switch.constant == (signs < 0))) and self._integer[columns].all()):
                raise ValueError("`unless` must be binary variables z, or 1 - z")
            self._rows.append(replace(rows, switch=columns, when=signs < 0, big_m=_big_m_values(big_m, len(rows))))

    def minimize(self, objective: Quadratic | Operand) -> None:
        """Set the objective, a scalar."""
        objective = objective if isinstance(objective, Quadratic) else Quadratic((), Affine.of(objective))
        if objective.linear.size != 1:
            raise ValueError(f"the objective must be a scalar but has length {objective.linear.size}: use .sum()")
        self._linear, self._squares = self._own(objective.linear), self._diagonal(objective)

    def copy(self) -> "Model":
        """A model that can be extended without changing this one."""
        twin = copy.copy(self)
        twin.__dict__ = {
            name: copy.copy(part) if isinstance(part, list | dict) else part for name, part in vars(self).items()
        }
        return twin

    def with_big_m(self, big_m: BigM) -> "Model":
        """A copy in which `big_m` applies to all the rows that have an `unless`."""
        twin = self.copy()
        rows = Rows.stack(self._rows, len(self._lower))
        if not rows.switched.any():
            raise ValueError("big_m has no use here: the model has no rows with `unless`")
        values = rows.big_m.copy()
        values[rows.switched] = _big_m_values(big_m, int(rows.switched.sum()))
        twin._rows = [replace(rows, big_m=values)]
        return twin

    def relax(self) -> "Model":
        """A copy whose binaries may take any value from 0 to 1."""
        twin = self.copy()
        twin._relaxed = True
        twin.compile()  # to refuse indicators now
        return twin

    def point(self, values: Mapping[str, ArrayLike], complete: bool = True) -> Floats:
        """Values by block name as one vector. Unless it must be `complete`, missing blocks are as near 0 as allowed."""
        x: Floats = np.clip(0, self._lower, self._upper)
        if unknown := values.keys() - self._blocks.keys():
            raise ValueError(f"the model has no block {', '.join(sorted(unknown))}")
        for name, block in self._blocks.items():
            if name in self._definitions:
                x[block] = self._definitions[name].value(x)
            elif name in values:
                given = np.ravel(np.asarray(values[name], dtype=np.float64))
                if len(given) not in (1, len(x[block])) or (len(given) != len(x[block]) and np.ndim(values[name])):
                    raise ValueError(f"block {name!r} has length {len(x[block])}, but {len(given)} values are given")
                x[block] = given
            elif complete and block.stop > block.start:
                raise ValueError(f"a start needs values for every block, and has none for {name!r}")
        return x

    def values(self, x: Floats) -> Values:
        return {name: x[block] for name, block in self._blocks.items() if name not in self._definitions}

    def compile(self) -> Program:
        columns = len(self._lower)
        squares = np.bincount(*self._squares, minlength=columns).astype(np.float64)
        cost, offset = widened(self._linear.matrix, columns).toarray()[0], float(self._linear.constant[0])
        anchor = None if self.anchor is None else self.point(self.anchor, complete=False)
        rows, quadratic = Rows.stack(self._rows, columns), tuple(self._quadratic_rows)
        program = Program(cost, squares, offset, self._lower, self._upper, self._integer, rows, quadratic, anchor)
        if not self._relaxed:
            return program
        if np.isnan(rows.big_m[rows.switched]).any():
            raise ValueError("indicator rows have no relaxation: formulate with big_m='derived' or a number")
        return replace(_with_big_m_rows(program), integer=np.zeros(columns, dtype=bool))

    def write(self, path: str | PathLike[str]) -> None:
        """Export as `.lp` or `.mps`. Rows without a big-M stay indicators, which CBC and HiGHS cannot read."""
        writers = {".lp": export.lp_lines, ".mps": export.mps_lines}
        if (writer := writers.get(Path(path).suffix.lower())) is None:
            raise ValueError(f"cannot tell the format of {Path(path).name!r}: end the name with .lp or .mps")
        names = [f"{name}({i})" for name, block in self._blocks.items() for i in range(block.stop - block.start)]
        comment = "ramp-models" + (": a relaxation, since the model still needs cuts" if self.separate else "")
        Path(path).write_text("\n".join([*writer(_with_big_m_rows(self.compile()), names, comment), ""]))

    def __str__(self) -> str:
        program = self.compile()
        lines = [f"minimise a {'quadratic' if program.squares.any() else 'linear'} objective over"]
        for name, block in self._blocks.items():
            if size := block.stop - block.start:
                interval = f"in [{self._lower[block].min():g}, {self._upper[block].max():g}]"
                lines.append(f"  {name}: {size} {'binary' if program.integer[block].any() else interval}")
        switched = int(program.rows.switched.sum())
        counts = f"{len(program.rows) - switched} linear, {switched} indicator and {len(program.quadratic_rows)}"
        return "\n".join([*lines, f"subject to {counts} quadratic rows" + (", and cuts" if self.separate else "")])


def _with_big_m_rows(program: Program) -> Program:
    level = anchor_level(program)
    return to_big_m(program, lambda: implied_region(program, np.inf if level is None else level), keep_indicators=True)

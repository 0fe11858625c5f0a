"""Linear algebra without rounding, on arrays of Python's integers. Every double is a ratio of two."""

import itertools
import math
from fractions import Fraction

import numpy as np

fractions = np.vectorize(lambda number: Fraction(number.item() if hasattr(number, "item") else number), otypes=[object])


def whole(numbers):
    """Integers, and the one denominator that gives these numbers."""
    ratios = fractions(numbers)
    denominator = math.lcm(*(ratio.denominator for ratio in ratios.flat))
    return np.vectorize(int, otypes=[object])(ratios * denominator), denominator


def solved(matrix, sides):
    """Numerators and a positive denominator of the solution, by Bareiss' elimination. None if it is singular."""
    table, size, previous = np.hstack([matrix, sides]), len(matrix), 1
    for k in range(size):
        if (row := next((i for i in range(k, size) if table[i, k]), None)) is None:
            return None
        table[[k, row]] = table[[row, k]]
        pivots = table[k, k:].copy()
        table[:, k:] = (table[:, k:] * pivots[0] - np.outer(table[:, k], pivots)) // previous
        table[k, k:], previous = pivots, pivots[0]
    return (table[:, size:], previous) if previous > 0 else (-table[:, size:], -previous)


def stationary(hessian, pulls, rows, sides):
    """For each column of `pulls` and `sides`, where `v @ hessian @ v / 2 - pull @ v` is least on `rows @ v = side`."""
    matrix = np.block([[hessian, rows.T], [rows, np.zeros((len(rows), len(rows)), dtype=object)]])
    solution = solved(matrix, np.vstack([pulls, sides]))
    return solution and (solution[0][: len(hessian)].T, solution[1])


def normals(rows):
    """For each choice of one row fewer than there are columns, the vector of minors, which is normal to them all."""
    width = rows.shape[1]
    choices = np.array(list(itertools.combinations(range(len(rows)), width - 1)), dtype=int).reshape(-1, width - 1)
    minors = {(): 1}
    for k, chosen in enumerate(choices.T):
        row = rows[chosen]
        minors = {
            columns: sum((-1) ** i * row[:, j] * minors[columns[:i] + columns[i + 1 :]] for i, j in enumerate(columns))
            for columns in itertools.combinations(range(width), k + 1)
        }
    return np.column_stack([(-1) ** j * minors[(*range(j), *range(j + 1, width))] for j in range(width)])


def subsets(count, sizes):
    return (list(subset) for size in sizes for subset in itertools.combinations(range(count), size))

"""The numpy functions that apply to an affine vector, each with numpy's own meaning."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

_REARRANGING = np.flip, np.roll, np.tile, np.repeat, np.take, np.delete, np.broadcast_to, np.reshape, np.ravel
_UNCHANGING = np.squeeze, np.atleast_1d, np.transpose, np.copy


def check_axis(axis: int | None) -> None:
    if axis is not None:
        normalize_axis_index(axis, 1)


def _rearranging(function: Any) -> Callable[..., Any]:
    def rearranged(x: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(x, np.ndarray | list | tuple):
            raise TypeError(f"only the first argument of np.{function.__name__} can be an expression")
        return x[function(np.arange(x.size), *arguments, **options)]

    return rearranged


@cache
def versions(affine: Any) -> dict[Any, Callable[..., Any]]:
    """Each function's version for the class `affine`."""

    def dot(a: Any, b: Any) -> Any:
        return a * b if np.ndim(a) == 0 or np.ndim(b) == 0 else np.matmul(a, b)

    def stack(arrays: Any) -> Any:
        if any(np.size(entry) != 1 for entry in arrays):
            raise ValueError("np.stack of vectors would be a matrix: join them with np.concatenate")
        return affine.stack(arrays)

    def average(a: Any, axis: int | None = None, weights: Any = None) -> Any:
        check_axis(axis)
        return a.mean() if weights is None else np.matmul(weights, a) / np.sum(weights)

    def concatenate(arrays: Any, axis: int | None = 0) -> Any:
        check_axis(axis)
        return affine.stack(arrays)

    def diff(a: Any, n: int = 1, axis: int = -1) -> Any:
        check_axis(axis)
        if n < 0:
            raise ValueError(f"np.diff needs an order that is not negative, not {n}")
        return diff(a[1:] - a[:-1], n - 1) if n else a

    def cumsum(a: Any, axis: int | None = None) -> Any:
        check_axis(axis)
        return np.tri(a.size) @ a

    def where(condition: Any, x: Any, y: Any) -> Any:
        chosen = np.asarray(condition, dtype=bool)
        return affine.of(x) * chosen + affine.of(y) * ~chosen

    reordering = {function: _rearranging(function) for function in _REARRANGING}
    return (
        reordering
        | dict.fromkeys(_UNCHANGING, lambda a: a)
        | {
            np.sum: lambda a, axis=None: a.sum(axis),
            np.mean: lambda a, axis=None: a.mean(axis),
            np.average: average,
            np.dot: dot,
            np.inner: lambda a, b: dot(b, a) if isinstance(a, affine) else dot(a, b),
            np.concatenate: concatenate,
            np.stack: stack,
            np.hstack: lambda tup: affine.stack(tup),
            np.append: lambda arr, values: affine.stack([arr, values]),
            np.diff: diff,
            np.cumsum: cumsum,
            np.where: where,
            np.zeros_like: lambda a: np.zeros(a.size),
            np.ones_like: lambda a: np.ones(a.size),
            np.size: lambda a: a.size,
            np.shape: lambda a: a.shape,
            np.ndim: lambda a: 1,
        }
    )

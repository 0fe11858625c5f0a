"""How kernels are compiled, and the vector loops that all of them use.

Kernels allocate nothing: Python hands them their memory. That lets them do without numba's reference counting,
which would cost more than the arithmetic of a small node.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from ramp_models.arrays import Floats
from ramp_models.kernels.compiling import compilation_began, compilation_ended

Function = TypeVar("Function", bound=Callable[..., Any])

# NaN and infinity keep their meaning, so a numerical failure fails every test that could prune.
_REORDER = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _CompileListener(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        compilation_began()

    def on_end(self, _: object) -> None:
        compilation_ended()


event.register("numba:compile", _CompileListener())


def kernel(function: Function) -> Function:
    return cast(Function, numba.njit(fastmath=_REORDER, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A kernel that is only called from other kernels, in their hot loops."""
    return cast(Function, numba.njit(fastmath=_REORDER, forceinline=True, **_OPTIONS)(function))


def macro(function: Function) -> Function:
    """A function that numba expands in place, as it must for one that returns a view."""
    return cast(Function, numba.njit(inline="always")(function))


@inlined
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@inlined
def add_scaled(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@inlined
def copy(target: Any, source: Any) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inlined
def fill(target: Any, value: float) -> None:
    for i in range(len(target)):
        target[i] = value


@inlined
def combine(target: Floats, columns: Floats, factors: Floats) -> None:
    """`target = factors @ columns[:, :len(target)]`, three rows a pass to spare loads and stores."""
    count = len(factors)
    fill(target, 0.0)
    for j in range(0, count - 2, 3):
        first, second, third = columns[j], columns[j + 1], columns[j + 2]
        a, b, c = factors[j], factors[j + 1], factors[j + 2]
        for i in range(len(target)):
            target[i] += a * first[i] + b * second[i] + c * third[i]
    for j in range(count - count % 3, count):
        add_scaled(target, factors[j], columns[j])


@inlined
def largest_positive(scores: Floats) -> int:
    """The index of a positive score within a millionth of the largest, or -1.

    Positive floats order as their bits do. With the index in the low bits, this is an integer maximum, which the
    compiler vectorises.
    """
    bits, best = scores.view(np.int64), 0
    for i in range(len(bits)):
        best = max(best, (bits[i] >> 32 << 32) | i)
    return best & 0xFFFFFFFF if best >> 32 else -1

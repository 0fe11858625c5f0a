"""What a plane pays for the size of w."""

import math
from abc import ABC, abstractmethod

import numpy as np

from ramp_models.algebra import Affine, Model, Quadratic, Values, sum_squares
from ramp_models.arrays import Floats


class Penalty(ABC):
    degree: int  # the scaling law: `value(t w) = t**degree value(w)`

    @abstractmethod
    def value(self, w: Floats) -> float: ...

    @abstractmethod
    def radius(self, level: float) -> float:
        """A bound on `|w|_2` where the value is at most `level`."""

    @abstractmethod
    def charge(self, model: Model) -> Quadratic | Affine:
        """The penalty in a model that has `w`, after adding any blocks and rows that it needs."""

    def fill_in(self, w: Floats) -> Values:
        return {}


class SquaredNorm(Penalty):
    degree = 2

    def value(self, w: Floats) -> float:
        return float(w @ w) / 2

    def radius(self, level: float) -> float:
        return math.sqrt(2 * level)

    def charge(self, model: Model) -> Quadratic:
        return sum_squares(model["w"]) / 2


class OneNorm(Penalty):
    degree = 1

    def value(self, w: Floats) -> float:
        return float(np.abs(w).sum())

    def radius(self, level: float) -> float:
        return level

    def charge(self, model: Model) -> Affine:
        w = model["w"]
        magnitude = model.continuous("magnitude", w.size, lower=0)
        model.require(magnitude >= w)
        model.require(magnitude >= -w)
        return magnitude.sum()

    def fill_in(self, w: Floats) -> Values:
        return {"magnitude": np.abs(w)}


class NoPenalty(Penalty):
    degree = 0

    def value(self, w: Floats) -> float:
        return 0.0

    def radius(self, level: float) -> float:
        return math.inf

    def charge(self, model: Model) -> Affine:
        return Affine.of(0)


PENALTIES: dict[str | None, Penalty] = {"l2": SquaredNorm(), "l1": OneNorm(), None: NoPenalty()}

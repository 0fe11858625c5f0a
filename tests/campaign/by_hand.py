"""The margin problems as a stranger might write them: other names, order and signs, and nothing of the library's."""

from dataclasses import dataclass

import numpy as np

import ramp_models as rm
from ramp_models.algebra import sum_squares


def _penalty(random, model, w, penalty):
    if penalty == "l2":
        return sum_squares(w) / 2
    if random.random() < 0.5:
        size = model.continuous("size", len(w), lower=random.choice([0, -np.inf]))
        model.require(np.concatenate([w, -w]) <= np.tile(size, 2))
        return size.sum()
    plus, minus = model.continuous("plus", len(w), lower=0), model.continuous("minus", len(w), upper=0)
    model.require(w == plus + minus)
    return plus.sum() - minus.sum()


def written_by_hand(random, problem):
    """A model with the optimum of this ramp-loss or hard-margin problem, times the model's sense."""
    model, cap, n = rm.Model(), getattr(problem, "cap", 1) if isinstance(problem, rm.RampLoss) else None, problem.n
    sign, kept = int(random.choice([-1, 1])), random.random() < 0.5
    declarations = [
        lambda: model.continuous("beta", problem.d),
        lambda: model.continuous("shift"),
        lambda: model.binary("flag", n),
        lambda: model.continuous("short", n, *sorted([0, sign * random.choice([cap or 0, np.inf if cap else 0])])),
    ]
    for i in random.permutation(len(declarations)):
        declarations[i]()
    w, lost, short = sign * model["beta"], 1 - model["flag"] if kept else model["flag"], sign * model["short"]
    margins = problem.y * (problem.X @ w - model["shift"])
    model.require(margins + short >= 1 if random.random() < 0.5 else 1 - margins <= short, unless=lost)
    cost = _penalty(random, model, w, problem.penalty) + problem.C * problem.weights @ (short + (cap or 1) * lost)
    if random.random() < 0.3:
        model.maximize(-cost)
    else:
        model.minimize(cost)
    return model


@dataclass
class OwnRamp:
    """The ramp loss with a 1-norm penalty, as a user's problem."""

    X: np.ndarray
    y: np.ndarray
    costs: np.ndarray
    cap: float

    def formulate(self, big_m=None):
        (n, d), model = self.X.shape, rm.Model()
        z, xi, size = model.binary("z", n), model.continuous("xi", n, 0, self.cap), model.continuous("size", d, 0)
        w, b = model.continuous("w", d), model.continuous("b")
        model.require(size >= w)
        model.require(size >= -w)
        model.require(self.y * (self.X @ w + b) >= 1 - xi, unless=z, big_m=big_m)
        model.minimize(size.sum() + self.costs @ (xi + self.cap * z))
        return model

    def _hinges(self, plane):
        return np.maximum(1 - self.y * plane.decision_function(self.X), 0)

    def fill_in(self, plane):
        lost = (hinges := self._hinges(plane)) > self.cap
        return {"w": plane.w, "b": plane.b, "size": abs(plane.w), "xi": np.where(lost, 0, hinges), "z": lost}

    def objective(self, plane):
        return float(abs(plane.w).sum() + self.costs @ np.minimum(self._hinges(plane), self.cap))

    def is_feasible(self, plane):
        return True

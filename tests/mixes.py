"""Seeded mixes of loss, penalty, cap, budget and rows."""

import numpy as np

import ramp_models as rm
from oracles import instance


def mixed_problem(seed, n=9, d=3, kinds=("ramp", "ramp", "hard-margin", "lsp")):
    random = np.random.default_rng([seed, 11])
    X, y = instance(seed, n, d, shift=random.uniform(0.5, 1.5))
    shared = {"weights": random.integers(1, 4, n), "max_features": [None, None, 1, d - 1][random.integers(4)]}
    kind, C, penalty = random.choice(kinds), random.choice([0.25, 1, 8]), random.choice(["l1", "l2"])
    if kind == "ramp":
        problem = rm.RampLoss(X, y, C, penalty=penalty, cap=random.choice([0.4, 1, 2, 5]), **shared)
    else:
        problem = (
            rm.LinearSeparation(X, y, **shared) if kind == "lsp" else rm.HardMargin(X, y, C, penalty=penalty, **shared)
        )
    if random.random() < 0.4:
        problem = problem.with_signs(random.integers(-1, 2, d))
    if random.random() < 0.5:
        row, side = random.integers(-2, 3, d + 1), 0 if kind == "lsp" else random.integers(-2, 3) / 2
        problem = problem.restricted(*(([row, -row], [side, -side]) if random.random() < 0.3 else ([row], [side])))
    return problem

"""The ramp loss along a grid of C, each value starting from its neighbour."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ramp_models.arrays import Floats
from ramp_models.heuristics.descent import FINISHED, descend
from ramp_models.incumbent import FramedIncumbent
from ramp_models.ledger import Ledger
from ramp_models.problems import RampLoss
from ramp_models.problems.checks import checked_penalty
from ramp_models.problems.frame import Frame
from ramp_models.result import Result

if TYPE_CHECKING:
    from ramp_models.heuristics.margin_descent import MarginDescent

DEFAULT_CS = 2.0 ** np.arange(-12, 13)


def _planes(descent: "MarginDescent", penalties: Floats) -> list[Floats]:
    """For ascending penalties: outwards in both directions from the one whose landscape is easiest."""
    gentle = descent.gentle_penalty(penalties[-1])
    first = max(int(np.searchsorted(penalties, gentle, side="right")) - 1, 0)
    planes = {first: descent.follow(descent.basins(gentle)[0], gentle, penalties[first])}
    for indices, step in ((range(first + 1, len(penalties)), -1), (range(first - 1, -1, -1), 1)):
        for index in indices:
            planes[index] = descent.follow(planes[index + step], penalties[index + step], penalties[index])
    return [planes[index] for index in range(len(penalties))]


def ramp_path(
    X: Any,
    y: ArrayLike,
    Cs: Sequence[float] | Floats | None = None,
    *,
    weights: ArrayLike | None = None,
    seed: int = 0,
    time_limit: float | None = None,
) -> list[Result]:
    """One `Result` for each C, in the order given. The default grid is the powers of two from 2^-12 to 2^12."""
    from ramp_models.heuristics.margin_descent import MarginDescent

    clock = Ledger("descent", time_limit)
    penalties, places = np.unique([checked_penalty(C) for C in (DEFAULT_CS if Cs is None else Cs)], return_inverse=True)
    if not len(penalties):
        raise ValueError("Cs must hold at least one value")
    problem = RampLoss(X, y, weights=weights)
    frame = Frame.of(problem)
    descent = MarginDescent(FramedIncumbent(problem, clock, frame), seed)
    planes = [*_planes(descent, penalties * frame.factor), descent.trivial]
    # A plane's loss does not depend on C, so every plane can compete at every C for nothing.
    losses = np.array([descent.newton.loss(descent.newton.margins(plane)) for plane in planes])
    lengths = np.array([plane[:-1] @ plane[:-1] / 2 for plane in planes])
    shared_seconds = clock.seconds / len(penalties)

    def finish(C: float, ledger: Ledger) -> str:
        scaled = replace(frame, problem=frame.problem.replace(C=C * frame.factor))
        incumbent = FramedIncumbent(problem.replace(C=C), ledger, scaled)
        incumbent.offer_vector(planes[np.argmin(lengths + C * frame.factor * losses)])
        # Few points make a rugged landscape, which only local search can cross, and it is cheap there.
        return descend(incumbent, seed) if descent.rugged and not clock.out_of_time else FINISHED

    results = []
    for C in penalties.tolist():
        ledger = Ledger("descent")
        result = ledger.conclude(partial(finish, C, ledger))
        results.append(replace(result, seconds=result.seconds + shared_seconds))
    return [results[place] for place in places]

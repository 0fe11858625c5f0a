"""The ramp loss along a grid of C, each value starting from its neighbour."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ramp_models.arrays import Floats
from ramp_models.blas import one_blas_thread
from ramp_models.heuristics.descent import FINISHED
from ramp_models.incumbent import FramedIncumbent
from ramp_models.ledger import Ledger
from ramp_models.problems import RampLoss
from ramp_models.problems.checks import checked_positive
from ramp_models.problems.frame import Frame
from ramp_models.result import Result

if TYPE_CHECKING:
    from ramp_models.heuristics.ladder import Ladder

DEFAULT_CS = 2.0 ** np.arange(-12, 13)


def _along(ladder: "Ladder", plane: Floats, penalties: Floats, floor: float = -1.0) -> Iterator[Floats]:
    """From a basin, through penalties that lead away from the gentle one."""
    for C, goal in pairwise([ladder.gentle, *penalties]):
        plane = ladder.follow(plane, C, goal, floor)
        yield ladder.sharpen(plane, goal)


def _planes(ladder: "Ladder", penalties: Floats) -> list[Floats]:
    from ramp_models.heuristics.newton import NO_FLOOR

    basins, higher = ladder.basins(), penalties >= ladder.gentle
    sides = penalties[~higher][::-1], penalties[higher]
    planes = [plane for basin in basins for side in sides for plane in _along(ladder, basin, side)]
    if ladder.nearly_separable(planes[-1]):
        planes += _along(ladder, basins[0], penalties[higher], NO_FLOOR)
    return planes


@one_blas_thread()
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
    penalties, places = np.unique(
        [checked_positive("C", C) for C in (DEFAULT_CS if Cs is None else Cs)], return_inverse=True
    )
    if not len(penalties):
        raise ValueError("Cs must hold at least one value")
    problem = RampLoss(X, y, weights=weights)
    frame = Frame.of(problem)
    descent = MarginDescent(FramedIncumbent(problem, clock, frame), seed)
    planes = [*_planes(descent.ladder, penalties * frame.factor), descent.trivial]
    # A plane's loss does not depend on C, so every plane can compete at every C for nothing.
    terms: list[tuple[float, float]] = []
    shared_seconds = clock.seconds / len(penalties)

    def finish(C: float, ledger: Ledger) -> str:
        scaled = replace(frame, problem=frame.problem.replace(C=C * frame.factor))
        incumbent = FramedIncumbent(problem.replace(C=C), ledger, scaled)
        terms.extend(descent.ladder.newton.terms(plane) for plane in planes[len(terms) :])
        incumbent.offer_vector(planes[np.argmin(np.array(terms) @ [1, C * frame.factor])])
        # Few points make a rugged landscape, which only local search can cross, and it is cheap there.
        if descent.rugged and not clock.out_of_time:
            MarginDescent(incumbent, seed).touch_up()
            planes.append(incumbent.vector)
        return FINISHED

    results = []
    for C in penalties.tolist():
        ledger = Ledger("descent")
        result = ledger.conclude(partial(finish, C, ledger))
        results.append(replace(result, seconds=result.seconds + shared_seconds))
    return [results[place] for place in places]

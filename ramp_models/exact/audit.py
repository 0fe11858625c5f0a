"""A second opinion on an engine's bound, for data on which engines' tolerances are known to give false ones."""

import numpy as np

from ramp_backends.adapter import Settings
from ramp_models.incumbent import FramedIncumbent
from ramp_models.ledger import Ledger
from ramp_models.problems.base import Separation, dense

_WORK = 1e8  # a tenth of a second settles the sizes at which a textbook model gives a useful bound


def _ill_conditioned(problem: Separation) -> bool:
    spreads = dense(problem.X[:: max(problem.n // 200, 1)]).std(axis=0)
    spreads = spreads[spreads > 0]
    if not len(spreads) or spreads.max() > 30 * spreads.min() or np.ptp(np.log10(problem.weights)) > 3:
        return True
    return hasattr(problem, "C") and not 0.02 < problem.C * problem.weights.mean() * spreads.max() ** 2 < 2000


def audit(incumbent: FramedIncumbent) -> None:
    """Discard the bound if a brief native search finds a plane below it."""
    ledger, claimed = incumbent.ledger, incumbent.ledger.best.bound * incumbent.factor
    if not claimed > 0 or incumbent.problem.n > 5000 or not _ill_conditioned(incumbent.problem):
        return
    from ramp_models.search import NativeSearch

    ledger.steps.append("bound checked by a native search, as the data is badly scaled")
    with ledger.timing("search"):
        second = FramedIncumbent(incumbent.problem, Ledger("native", time_limit=None, gap=1e-6))
        settings = Settings(gap=1e-6, cutoff=claimed * second.factor, threads=1)
        NativeSearch(second, settings, heuristic=True, only=None).run(report_bound=False, most_work=_WORK)
    if second.ledger.best.hyperplane is not None and second.ledger.objective < claimed * (1 - 1e-6):
        incumbent.offer(second.ledger.best.hyperplane)
        ledger.set_bound(0)
        ledger.reason = "the engine claimed a bound above the value of a known solution"

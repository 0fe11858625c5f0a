"""The heuristic's part in an exact search."""

import math
from collections.abc import Iterator

from ramp_models.heuristics.descent import new_descent
from ramp_models.incumbent import FramedIncumbent
from ramp_models.problems import MarginProblem
from ramp_models.result import StartReport


class Companion:
    """Many proofs take less time than the whole heuristic, so the search starts after its first round.

    The rest follows once the search has lasted a while, and then a round now and again.
    """

    def __init__(self, incumbent: FramedIncumbent, seed: int, heuristic: bool) -> None:
        self._incumbent, self._ledger, self._heuristic = incumbent, incumbent.ledger, heuristic
        self._descent = new_descent(incumbent, seed)
        self._rounds: Iterator[bool] = self._descent.rounds() if heuristic else iter(())
        entries = incumbent.problem.n * incumbent.problem.d
        self._interval = self._next_round = max(30_000 * entries, 10_000_000)
        self._seen = math.inf
        self._rest_due: float | None = max(3e8, 3000 * entries) if heuristic else None

    def _round(self) -> bool:
        with self._ledger.timing("heuristic"):
            return next(self._rounds, True)

    def _finish(self) -> None:
        self._rest_due = None
        while not (self._round() or self._ledger.out_of_time or self._ledger.proved):
            pass
        if not self._ledger.out_of_time:
            self.refit()

    def start(self, in_full: bool) -> None:
        if not self._heuristic:
            return
        problem = self._incumbent.problem
        # On many points the margin problems' descent has only a few rounds.
        if in_full or (problem.n > 3000 and isinstance(problem, MarginProblem)):
            self._finish()
        else:
            self._round()
        self._ledger.start = StartReport(self._ledger.objective)

    def ensure_plane(self) -> None:
        """Without the heuristic, the search still needs some plane to set out from."""
        if not self._heuristic:
            self._descent.begin()
        self._seen = self._ledger.objective

    def refit(self) -> None:
        self._descent.refit()

    def keep_up(self, work: int) -> None:
        """After each job. A plane that a search has found is brought to its local optimum."""
        if self._ledger.objective < self._seen:
            self.refit()
        if self._rest_due is not None and work >= self._rest_due:
            self._finish()
        elif work >= self._next_round:
            self._next_round = work + max(self._interval, work // 8)
            self._round()
        self._seen = self._ledger.objective

"""Which methods suit an instance, and how they share the work.

Trees that prune at the incumbent work on the proof. The other methods only raise the bound, which a finished proof
does not need. So they get nothing at first, and then a small part of what the proof takes or is foreseen to take. That
is nearly all the work where the proof is far out of reach.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ramp_backends import Unsupported
from ramp_backends.adapter import Settings
from ramp_models.problems import MarginProblem, Separation
from ramp_models.search import cover
from ramp_models.search.choice import search_names, searches
from ramp_models.search.counts import Counted, Counting
from ramp_models.search.direction import DirectionSearch
from ramp_models.search.dive import Search
from ramp_models.search.groups import Groups
from ramp_models.search.method import Goal, Job, Method, Rank, Turn
from ramp_models.search.rungs import CutoffLadder
from ramp_models.search.tree import Tree

_QUIET = 3e8  # work that the proof has to itself
_TOLL = 0.12  # the bounds' work for each unit of the proof's
_FAR_OFF = 1e10  # the work of a proof beyond which more than ladders are tried
_SHARES = (1.0, 1 / 10, 1 / 30, 1 / 60)  # of the bounds' work, by rank
_FAVOUR = 16  # the likelier tree's work for each unit of another's
_MARGIN_BOUNDS = ("groups", "counts", "cover")


def check_choice(problem: Separation, only: str | None) -> None:
    margin = isinstance(problem, MarginProblem)
    names = (*search_names(problem), "trees", "ladder", *_MARGIN_BOUNDS) if margin else ("direction", "trees", "ladder")
    if only not in (None, *names):
        raise Unsupported(f"the option 'search' must be {' or '.join(map(repr, names))} for this problem, not {only!r}")


def _ladder(place: int, goal: Goal) -> Method | None:
    suited = searches(goal.incumbent)
    return CutoffLadder(suited[place], goal, to_the_top=True) if place < len(suited) else None


class Portfolio:
    """`only` names the one search to use, or the bounds that run first, until they have no more to give."""

    def __init__(self, goal: Goal, settings: Settings, only: str | None) -> None:
        self._goal, self._seed, problem = goal, settings.seed, goal.incumbent.problem
        bound_first = only in ("ladder", *_MARGIN_BOUNDS)
        self.directions = None if isinstance(problem, MarginProblem) else DirectionSearch(goal.incumbent, settings)
        suited: list[Search] = (
            [self.directions]
            if self.directions
            else searches(goal.incumbent, only if only in search_names(problem) else None)
        )
        self.trees = [Tree(search, goal) for search in suited]
        self._ladders = [CutoffLadder(search, goal) for search in suited]
        self._trees_alone = only == "trees"
        self._counters: list[Method] = []  # those whose ranks count errors
        self._others: list[Method] = []
        self._forced: list[Method] = []
        self._resting: dict[Method, float] = {}  # those with too little time left for a gain, and until when
        self._far_off = False
        if isinstance(problem, MarginProblem) and suited and (only is None or bound_first):
            self._add_bounds(problem, only)
        self._forced = list(self._ladders) if only == "ladder" else self._forced

    def _add_bounds(self, problem: MarginProblem, only: str | None) -> None:
        groups, counting = Groups(self._goal, self._seed), Counting(self._goal)
        builders: dict[str, Callable[[Goal], Method | None]] = {
            "groups": partial(Groups, seed=self._seed),
            "ladder": partial(_ladder, 0),
            "second ladder": partial(_ladder, 1),
        }
        counted: list[Method] = [Counted(name, counting, build) for name, build in builders.items()]
        covers: list[Method] = []
        if problem.n <= cover.MOST_POINTS and problem.d <= cover.MOST_FEATURES:
            covers.append(Counted(cover.Cover.name, counting, partial(cover.Cover, seed=self._seed)))
        self._counters = ([groups] if problem.loss.scale_free else counted) + covers
        self._others = self._counters if problem.loss.scale_free else [groups, *self._counters]
        named: dict[str | None, list[Method]] = {"groups": [groups], "counts": counted, "cover": covers}
        self._forced = named.get(only, [])

    @property
    def methods(self) -> list[Method]:
        return [
            *self.trees,
            *self._ladders,
            *self._others,
            *(m for m in self._forced if m not in self._others + self._ladders),
        ]

    @property
    def work(self) -> int:
        return sum(method.work for method in self.methods)

    @property
    def counting(self) -> bool:
        return bool(self._bounds_in_turn(self._counters, math.inf))

    def ranks(self) -> list[Rank]:
        return [rank for method in self._counters for rank in method.ranks()]

    def _trees_in_turn(self) -> list[tuple[Method, float]]:
        """The searches' own guess picks the favourite, until a ladder shows another to be far faster."""
        favourite, level = self.trees[0], self._goal.cutoff
        if level < math.inf and all(ladder.work > 2e6 for ladder in self._ladders):
            left = {t: max(m.proof_work - t.work, t.work) for t, m in zip(self.trees, self._ladders, strict=True)}
            favourite = min(self.trees, key=lambda tree: left[tree] * (1 if tree is favourite else 8))
        head_start = 500_000 * _FAVOUR
        order = sorted(self.trees, key=lambda t: t.work if t is favourite else _FAVOUR * t.work + head_start)
        return [(tree, math.inf) for tree in order]

    def _bounds_in_turn(self, methods: list[Method], horizon: float) -> list[tuple[Method, float]]:
        """Each with its own horizon. The one that is on course for the highest bound gets most of the work."""
        work = self.work
        methods = [method for method in methods if not method.spent and self._resting.get(method, 0) <= work]
        done = sum(method.work for method in methods)
        ahead = done + min(3 * done, horizon) + 1e7
        ranked = sorted(methods, key=lambda method: -method.forecast(ahead))
        shares = {method: _SHARES[min(rank, len(_SHARES) - 1)] for rank, method in enumerate(ranked)}
        order = sorted(ranked, key=lambda method: (method.work + 1e5) / shares[method])
        return [(method, horizon * shares[method] / sum(shares.values())) for method in order]

    def _in_turn(self, horizon: float) -> list[tuple[Method, float]]:
        trees, proving = self._trees_in_turn(), sum(tree.work for tree in self.trees)
        if forced := self._bounds_in_turn(self._forced, math.inf):
            return forced + trees
        if self._trees_alone or proving < min(_QUIET, horizon / 8) or not self._goal.cutoff < math.inf:
            return trees
        bounding = self.work - proving
        foreseen = min(self._ladders, key=lambda ladder: (ladder.work < 2e6, ladder.proof_work)).proof_work
        out_of_reach = foreseen - proving > 2 * horizon
        self._far_off |= bounding > 3e7 and (foreseen > _FAR_OFF or foreseen > 30 * horizon)
        # The clock steers only a run that it is going to cut short, so that the others repeat.
        bounds = self._bounds_in_turn(
            [*self._ladders, *self._others] if self._far_off else list(self._ladders),
            horizon if out_of_reach else math.inf,
        )
        due = out_of_reach or bounding < _TOLL * max(
            proving - min(_QUIET, horizon / 8), math.sqrt(foreseen * proving) / 4
        )
        return bounds + trees if due and bounding < 40 * proving else trees

    def _first_job(self, order: list[tuple[Method, float]], turn: Turn) -> tuple[Method, Job] | None:
        for method, horizon in order:
            if job := method.job(replace(turn, horizon=horizon)):
                return method, job
            if not method.running and horizon < math.inf:
                self._resting[method] = 1.03 * self.work
        return None

    def job(self, turn: Turn) -> tuple[Method, Job] | None:
        return self._first_job(self._in_turn(turn.horizon), turn)

    def counting_job(self, turn: Turn) -> tuple[Method, Job] | None:
        """One that adds to the ranks."""
        return self._first_job(self._bounds_in_turn(self._counters, turn.horizon), turn)

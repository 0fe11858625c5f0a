"""The routes: data flows from a start, through tightening and a model, to an engine or a native search."""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from ramp_backends import Engine, Feature, Unsupported
from ramp_backends.adapter import Settings, Stop
from ramp_backends.rewrites.big_m import given_big_m
from ramp_models.algebra import BigM
from ramp_models.exact.audit import audit
from ramp_models.exact.engine_run import run_formulation
from ramp_models.hyperplane import Hyperplane
from ramp_models.incumbent import FramedIncumbent, Incumbent, is_plain
from ramp_models.ledger import Ledger
from ramp_models.problems import LinearSeparation, NormSeparation, Problem
from ramp_models.problems.base import Separation
from ramp_models.problems.protocol import Formulation
from ramp_models.problems.region import Region
from ramp_models.result import StartReport

TIGHTENING_WORK = 40e9  # about half a minute of one thread


def _framed(problem: object, start: object, settings: Settings, ledger: Ledger) -> tuple[FramedIncumbent, Settings]:
    incumbent = FramedIncumbent(cast(Separation, problem), ledger)
    if isinstance(start, Hyperplane):
        incumbent.offer_start(start)
    return incumbent, replace(settings, cutoff=None if settings.cutoff is None else settings.cutoff * incumbent.factor)


def natively(problem: object, start: object, settings: Settings, ledger: Ledger) -> str:
    from ramp_models.search import NativeSearch

    incumbent, settings = _framed(problem, start, settings, ledger)
    search = NativeSearch(incumbent, settings, heuristic=start == "auto", only=settings.options.get("search"))
    stop = search.run(report_bound=True)
    if ledger.start is not None and ledger.start.feasible:
        ledger.start = replace(ledger.start, accepted=True)
    return stop


def _users_problem(
    problem: Problem, start: object, big_m: BigM, engine: Engine, settings: Settings, ledger: Ledger
) -> str:
    with ledger.timing("build"):
        model = problem.formulate(big_m=big_m)
    incumbent = Incumbent(problem, ledger)
    if isinstance(start, Hyperplane):
        if len(start.w) != model["w"].size:
            raise ValueError(f"the start's w has length {len(start.w)}, but the model's has {model['w'].size}")
        incumbent.offer_start(start)
    formulation = Formulation(model, problem.fill_in)
    if big_m is None or isinstance(big_m, str) or given_big_m(model.compile()).any():
        return run_formulation(formulation, incumbent, engine, settings)
    stop = run_formulation(formulation, incumbent, engine, settings, lambda _: 0.0)
    ledger.reason = "a big-M can be proved large enough only in rows written with `unless=` and `big_m=`"
    return stop


def _textbook(problem: Separation, big_m: BigM, engine: Engine) -> Formulation:
    if isinstance(problem, LinearSeparation):
        if big_m is None and Feature.INDICATORS not in engine.features:
            return problem.tight(Region.everything(problem.n, problem.d))
        if isinstance(big_m, str) and big_m == "derived":
            raise Unsupported("LSP has no valid big-M, as nothing bounds w: leave big_m out, or give a number")
    formulation = problem.textbook()
    return formulation if big_m is None else replace(formulation, model=formulation.model.with_big_m(big_m))


def _tightened(incumbent: FramedIncumbent, heuristic: bool, engine: Engine, settings: Settings) -> str:
    from ramp_models.search import NativeSearch

    ledger = incumbent.ledger
    # The search gets at most half of the time, and a fixed amount of work, so that the engine has its turn.
    search = NativeSearch(incumbent, replace(settings, node_limit=None), heuristic, only=None)
    with ledger.half_of_the_time_left():
        search.run(report_bound=False, most_work=TIGHTENING_WORK)
    with ledger.timing("build"):
        region, inside, outside = search.remainder()
        formulation = incumbent.problem.tight(region)
    decided = int(np.count_nonzero(region.decisions))
    ledger.steps.append("tightened to a box" + (f", with {decided} points decided" if decided else ""))
    incumbent.set_bound(min(inside, outside))
    stop = run_formulation(formulation, incumbent, engine, settings, lambda bound: min(max(bound, inside), outside))
    cut_off = settings.cutoff is not None and incumbent.level > settings.cutoff and stop in (Stop.GAP, Stop.INFEASIBLE)
    return Stop.CUTOFF if cut_off else stop


def problem_on_engine(
    problem: Problem, start: object, tight: bool, big_m: BigM, engine: Engine, settings: Settings, ledger: Ledger
) -> str:
    if not is_plain(problem):
        return _users_problem(problem, start, big_m, engine, settings, ledger)
    if isinstance(problem, NormSeparation) and problem.p not in (1, 2, math.inf):
        problem.textbook()  # refuses, before any work is done
    incumbent, settings = _framed(problem, start, settings, ledger)
    if tight and big_m is None:
        return _tightened(incumbent, start == "auto", engine, settings)
    with ledger.timing("build"):
        formulation = _textbook(incumbent.problem, big_m, engine)
    if tight:
        ledger.steps.append("textbook model, as big_m is given")
    if start == "auto":
        from ramp_models.heuristics.descent import descend

        with ledger.timing("heuristic"):
            descend(incumbent, settings.seed)
        ledger.start = StartReport(ledger.objective)
    # The trivial plane is always feasible, so a bound above it, or a claim of infeasibility, is the engine's error.
    ceiling = incumbent.problem.objective(incumbent.problem.trivial_plane()) * (1 + 1e-5) + 1e-9
    stop = run_formulation(formulation, incumbent, engine, settings, lambda bound: bound if bound <= ceiling else 0.0)
    audit(incumbent)
    return Stop.PRECISION if stop is Stop.INFEASIBLE else stop

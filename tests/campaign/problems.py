"""The library's problems on awkward data, down each route."""

import math
from dataclasses import dataclass, replace
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy import sparse

import ramp_models as rm
from awkward import HUGE, SHAPES, awkward_data, extreme_weights, with_huge_cells
from campaign.by_hand import OwnRamp, written_by_hand
from campaign.judging import Case, Trial
from oracles import ENGINES, optimum, true_value

KINDS = ("ramp", "hard-margin", "lsp", "norm")
TWISTS = (*HUGE, "extreme weights", "extreme weights", *[""] * 10)


def pick(random, choices):
    return choices[random.integers(len(choices))]


@dataclass(frozen=True)
class Drawn:
    problem: object
    description: str
    tame: bool

    def restricted(self, rows, sides):
        description = f"{self.description}, {rows.tolist()} >= {sides}"
        return replace(self, problem=self.problem.restricted(rows, sides), description=description)

    def case(self, best, trials, slack=None):
        slack = slack or 1e-9 * float(np.median(self.problem.weights)) * min(getattr(self.problem, "C", 1), 1)
        flaw = partial(plane_flaw, self.problem, slack)
        return Case(self.description, best, trials, flaw, slack, slack, tame=self.tame)

    def model_case(self, best, trials, sense=1):
        """A model's rows hold to a tolerance, which the costs multiply. Its objective's constant is a rounded sum."""
        costs = getattr(self.problem, "C", 1) * self.problem.weights
        slack, leak = 1e-7 * min(costs.min(), 1) + 1e-15 * costs.sum(), 1e-5 * costs.sum()
        return Case(self.description, best, trials, lambda _: None, slack, leak, sense, self.tame)


def _problem(random, kind, n, d, twists=TWISTS, **variant):
    shape, twist = pick(random, SHAPES), pick(random, twists)
    X, y = awkward_data(random, shape, n, d)
    weights = pick(random, [None, None, random.integers(1, 4, n), random.lognormal(size=n)])
    X = with_huge_cells(random, X, twist) if twist in HUGE else X
    X[0, 0] += (np.ptp(X, axis=0) == 0).all() * max(abs(X[0, 0]), 1)
    weights = extreme_weights(random, n) if twist == "extreme weights" else weights
    X, C = (
        sparse.csr_array(X) if random.random() < 0.08 else X,
        2.0 ** pick(random, [-12, -6, -2, 0, 0, 0, 2, 2, 6, 12]),
    )
    if kind == "norm":
        problem = rm.NormSeparation(
            X, y, pick(random, [1, 1, 1.01, 1.5, 2, 2, 3, 40, math.inf, math.inf]), weights=weights
        )
    elif kind == "lsp":
        problem = rm.LinearSeparation(X, y, weights=weights, **variant)
    else:
        problem = (rm.RampLoss if kind == "ramp" else rm.HardMargin)(X, y, C, weights=weights, **variant)
    return Drawn(problem, f"{problem!r} on {shape} data{twist and f' with {twist}'}", not twist and shape != "offset")


def random_variant(random, kind, d):
    variant = {"max_features": int(random.integers(1, d))} if d > 1 and random.random() < 0.35 else {}
    variant |= {"penalty": pick(random, ["l1", "l2"])} if kind != "lsp" else {}
    return variant | ({"cap": pick(random, [0.25, 1, 1.5, 2, 3, 10])} if kind == "ramp" else {})


def _rows(random, problem):
    """Signs, bounds, general rows or an equation on (w, b), as `rows @ (w, b) >= sides`."""
    count, width = int(random.integers(1, 3)), problem.d + 1
    rows = random.integers(-2, 3, (count, width)).astype(float)
    if random.random() < 0.5:
        rows = np.eye(width)[random.integers(width, size=count)] * random.choice([-1, 1], (count, 1))
    sides = random.choice([0, 0, -0.5, -2, 0.25, 3], count) * (not isinstance(problem, rm.LinearSeparation))
    return (np.vstack([rows, -rows[0]]), np.append(sides, -sides[0])) if random.random() < 0.15 else (rows, sides)


def plane_flaw(problem, slack, result):
    plane = result.hyperplane
    if isinstance(problem, rm.NormSeparation):
        allowed = plane.w.any() and not plane.w[list(problem.dropped_columns)].any()
    else:
        rows, sides, vector = problem.feasible_set.rows, problem.feasible_set.sides, np.append(plane.w, plane.b)
        allowed = np.all(rows @ vector >= sides - 1e-9 * (abs(rows) @ abs(vector)))
        allowed &= np.count_nonzero(plane.w) <= (problem.max_features or problem.d)
    if not allowed:
        return "the plane is not feasible"
    value = true_value(problem, plane)
    return f"the plane really costs {value}" if value > result.objective * (1 + 1e-4) + slack else None


def cut_short(random, best):
    if random.random() < 0.2:
        return {"time_limit": 10 ** random.uniform(-4, -1.7)}
    if not best or best == math.inf or random.random() < 0.6:
        return {"node_limit": pick(random, [0, 1, 2, 3, 5, 10, 20, 40, 100, 300])}
    return {"cutoff": best * pick(random, [0.5, 0.9, 0.999, 1.001, 1.1, 2])}


def random_start(random, problem):
    plane = rm.Hyperplane(random.normal(size=problem.d) * 10.0 ** random.integers(-2, 3), random.normal())
    return pick(random, [None, None, "auto", plane])


def as_if_large(problem, **options):
    """With the bounds of box search that only many points or features get."""
    eager = {"_LEAST_AGGREGATED": 1, "_AGGREGATED_FEATURES": range(5), "_LIGHT": 2.0}
    eager |= {"_REDUCED_FEATURES": range(1, 5), "_LEAST_REDUCED": 0}
    folder = "ramp_models.search.relaxators"
    with patch.multiple(f"{folder}.ramp_box", **eager), patch(f"{folder}.box_geometry._LEAST_SHEARED", 1):
        return rm.solve(problem, **options)


def _natively(random, problem, best, label, repeats):
    """Each tree, and each of the bounds that can run ahead of the trees."""
    lp, trials = isinstance(problem, rm.NormSeparation), []

    def add(route, search, **options):
        options |= {"backend": "native", "options": {"search": search}, "start": random_start(random, problem)}
        trials.append(Trial(f"{label}, {route}", problem, {"threads": 1, "seed": int(random.integers(100))} | options))

    for tree in (["direction"] * 3 if lp else ["box", "conflict"]) * repeats:
        add(f"{tree} search", tree, gap=pick(random, [1e-6, 1e-4, 1e-4, 0.03, 0.3]), threads=pick(random, [1, 1, 2]))
        add("native cut short", tree, **cut_short(random, best))
    for bound in ["ladder"] if lp else ["ladder", "groups", "counts", "cover"]:
        add(f"{bound} search", bound, time_limit=0.03)  # a bound may go on long after it has stopped rising
        add("native cut short", bound, **{"time_limit": 0.01} | cut_short(random, best))
    if not lp and not isinstance(problem, rm.HardMargin):
        boxes = [trial for trial in trials if trial.options["options"]["search"] == "box"][:4]
        groups = next(trial for trial in trials if trial.options["options"]["search"] == "groups")
        trials.append(Trial(f"{label}, groups as if large", problem, groups.options, as_if_large))
        trials += [Trial(f"{label}, box search as if large", problem, one.options, as_if_large) for one in boxes]
    return [Trial(f"{label}, auto", problem), Trial(f"{label}, heuristic", problem, {}, rm.heuristic), *trials]


def on_engines(random, subject, best, label, count):
    trials = []
    for engine in random.choice(ENGINES, count, replace=False).tolist():
        form = pick(random, ["tight", "tight", "textbook", "strengthened"])
        options = {"backend": engine, "formulation": form, "start": pick(random, ["auto", "auto", None])}
        if random.random() < 0.2:
            trials.append(Trial(f"{label}, engine cut short", subject, options | cut_short(random, best)))
        else:
            trials.append(Trial(f"{label}, {form}, {engine}", subject, options))
    return trials


def _size(random):
    return int(random.integers(4, 11)), int(random.integers(1, 4))


def _all_routes(random, drawn, label):
    best = optimum(problem := drawn.problem)
    trials = _natively(random, problem, best, label, repeats=3)
    if getattr(problem, "p", 1) in (1, 2, math.inf):
        trials += on_engines(random, problem, best, label, count=2)
    if not isinstance(problem, rm.NormSeparation):
        given = {"backend": pick(random, ENGINES), "big_m": pick(random, [1, 10, 1e3, 1e5, 1e8])}
        trials.append(Trial(f"{label}, given M", problem, given))
    return drawn.case(best, trials)


def plain_problem(random):
    yield _all_routes(random, _problem(random, pick(random, KINDS), *_size(random)), "problem")


def variant_problem(random):
    kind, (n, d) = pick(random, ["ramp", "ramp", "hard-margin", "lsp"]), _size(random)
    drawn = _problem(random, kind, min(n, 9), d, **random_variant(random, kind, d))
    drawn = drawn.restricted(*_rows(random, drawn.problem)) if random.random() < 0.6 else drawn
    yield _all_routes(random, drawn, "variant")


def rows_beside_huge_cells(random):
    """A huge cell feels a weight that is lost in the rounding of a row."""
    kind = pick(random, ["ramp", "hard-margin", "hard-margin", "lsp"])
    drawn = _problem(random, kind, int(random.integers(4, 8)), int(random.integers(1, 3)), tuple(HUGE))
    for _ in range(2):
        drawn = drawn.restricted(*_rows(random, drawn.problem))
    best = optimum(drawn.problem)
    yield drawn.case(best, _natively(random, drawn.problem, best, "variant", repeats=1))


def larger_problem(random):
    """Beyond enumeration, where the routes check each other."""
    kind, n, d = pick(random, KINDS), int(random.integers(15, 45)), int(random.integers(2, 4))
    variant = random_variant(random, kind, d) if kind != "norm" and random.random() < 0.4 else {}
    problem = (drawn := _problem(random, kind, n, d, **variant)).problem
    trials = _natively(random, problem, None, "larger problem", repeats=1)
    limited = [replace(one, options={"node_limit": 3000} | one.options) for one in trials if one.options]
    yield drawn.case(None, trials[:2] + limited)


def extended_model(random):
    """`formulate()`, and then rows on the plane, a limit on the outliers, or whole weights."""
    kind, n, d = (
        pick(random, ["ramp", "ramp", "hard-margin", "lsp"]),
        int(random.integers(4, 9)),
        int(random.integers(1, 3)),
    )
    drawn = _problem(random, kind, n, d, **random_variant(random, kind, d))
    model, extra = drawn.problem.formulate(), {}
    if (choice := random.random()) < 0.6:
        rows, sides = _rows(random, drawn.problem)
        model.require(rows @ np.concatenate([model["w"], model["b"]]) >= sides)
        drawn = drawn.restricted(rows, sides)
    if 0.45 < choice < 0.8:
        extra = {"most_outliers": int(random.integers(3))}
        model.require(model["z"].sum() <= extra["most_outliers"])
    elif choice >= 0.8:
        extra = {"whole_weights_up_to": 3}
        model.require(model["w"] == model.integer("points", d, -3, 3))
    best = optimum(drawn.problem, **extra)
    trials = [Trial("extended model, auto", model), *on_engines(random, model, best, "extended model", count=3)]
    for _ in range(0 if extra else 6):
        options = {"backend": "native", "threads": 1} | pick(random, [{"start": None}, cut_short(random, best)])
        trials.append(Trial("extended model, native", model, options))
    yield replace(drawn, description=f"{drawn.description}, {extra}").model_case(best, trials)


def extended_lp_model(random):
    """Lp separation's model, with a block that changes nothing but the route."""
    drawn = _problem(random, "norm", int(random.integers(4, 9)), 2)
    drawn = replace(drawn, problem=drawn.problem.replace(p=pick(random, [1, 1, math.inf, math.inf, 2])))
    model, best = drawn.problem.formulate(), optimum(drawn.problem)
    model.require(model.integer("idle", upper=3) >= model["w"][0])
    yield drawn.model_case(best, on_engines(random, model, best, "extended model", count=3))


def hand_written_model(random):
    """The 1-norm's oracle reaches sizes at which the tight route splits."""
    penalty, d = pick(random, ["l1", "l1", "l1", "l2"]), int(random.integers(1, 3))
    n = int(random.integers(5, 11) if penalty == "l2" else random.integers(8, 50 if d == 1 else 26))
    kind = pick(random, ["ramp", "ramp", "hard-margin"])
    cap = {"cap": pick(random, [1, 2, 2, 3])} if kind == "ramp" else {}
    drawn = _problem(random, kind, n, d, penalty=penalty, **cap)
    best = optimum(problem := drawn.problem)
    if kind == "ramp" and penalty == "l1" and random.random() < 0.35:
        subject, label, sense = (
            OwnRamp(problem.X, problem.y, problem.C * problem.weights, problem.cap),
            "user's problem",
            1,
        )
    else:
        subject, label = written_by_hand(random, problem), "model by hand"
        sense = subject.sense
    trials = [Trial(f"{label}, heuristic", subject, {}, rm.heuristic)]
    for engine in random.choice(ENGINES, 2, replace=False).tolist():
        trials.append(Trial(f"{label}, tight, {engine}", subject, {"backend": engine}))
    textbook = {"backend": pick(random, ENGINES), "formulation": "textbook", "node_limit": 200}
    trials.append(Trial(f"{label}, textbook, {textbook['backend']}", subject, textbook))
    for options in (cut_short(random, best), cut_short(random, best)):
        options |= {"cutoff": sense * options["cutoff"]} if "cutoff" in options else {}
        trials.append(Trial(f"{label}, engine cut short", subject, options | {"backend": pick(random, ENGINES)}))
    strengthened = {"backend": pick(random, ENGINES), "formulation": "strengthened"}
    trials.append(Trial(f"{label}, strengthened, {strengthened['backend']}", subject, strengthened))
    yield drawn.model_case(best, trials, sense)

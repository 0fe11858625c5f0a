"""Runs the families of cases in several processes, and counts the verdicts of each route."""

import argparse
import faulthandler
import itertools
import math
import multiprocessing
import signal
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from contextlib import suppress

import numpy as np

from campaign import changing, models, problems, structured
from campaign.judging import WILD_TIME_LIMIT, verdicts

# A family yields the cases of one seed. Its share of the seeds is small where its solves are slow.
FAMILIES = {
    "plain": (problems.plain_problem, 11),
    "variant": (problems.variant_problem, 10),
    "rows-and-cells": (problems.rows_beside_huge_cells, 2),
    "larger": (problems.larger_problem, 2),
    "extended": (problems.extended_model, 8),
    "extended-lp": (problems.extended_lp_model, 1),
    "by-hand": (problems.hand_written_model, 4),
    "structured": (structured.structured_model, 3),
    "small-model": (models.random_model, 19),
    "generated-rows": (changing.generated_rows, 4),
    "solver": (changing.changing_model, 2),
}
KINDS = ("proved", "open", "unproved", "refused", "failed", "false")
PROGRESS_SECONDS, HUNG_SECONDS = 30, 600


def cases_of(family, seed):
    return FAMILIES[family][0](np.random.default_rng([seed, *family.encode()]))


def judged(family, seed, route="", wild_limit=WILD_TIME_LIMIT):
    """Each trial of a seed whose route holds that text, with its number, its case and its verdict."""
    numbers = itertools.count()
    for case in cases_of(family, seed):
        chosen = {number: trial for trial, number in zip(case.trials, numbers, strict=False) if route in trial.route}
        found = verdicts(case, list(chosen.values()), wild_limit)
        for (number, trial), verdict in zip(chosen.items(), found, strict=True):
            yield number, case, trial, verdict


def run_seed(arguments, family, seed):
    """The tally, by route and kind of verdict."""
    faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
    tally = Counter()
    for number, _, trial, verdict in judged(family, seed, arguments.route, arguments.wild_limit):
        tally.update({(trial.route, verdict.kind): 1, (trial.route, "seconds"): verdict.seconds})
        if verdict.kind in ("failed", "false", *arguments.show):
            print(f"{verdict.kind}: --replay {family} {seed} {number}  [{trial.route}] {verdict.detail}", flush=True)
    faulthandler.cancel_dump_traceback_later()
    return tally


def replay(family, seed, wanted):
    for number, case, trial, verdict in judged(family, int(seed)):
        if number == int(wanted):
            print(case.description, f"{trial.route}: {trial.options}", verdict, trial.run(), sep="\n")
            return


def counts_of(tally, wanted=lambda route: True):
    counts = Counter()
    for (route, kind), count in tally.items():
        counts[kind] += count if wanted(route) else 0
    counts["solves"] = sum(counts[kind] for kind in KINDS if kind != "refused")
    return counts


def report(tally):
    """A trial's route reads "subject, way of solving". Each half gets a table."""
    columns = "solves", *KINDS, "seconds"
    for half, title in enumerate(("subject", "route")):
        print(f"\n{title:<24}", *(f"{kind:>8}" for kind in columns))
        for name in [*sorted({route.split(", ", 1)[half] for route, _ in tally}), "all"]:
            counts = counts_of(tally, lambda route, name=name, half=half: name in ("all", route.split(", ", 1)[half]))
            print(f"{name:<24}", *(f"{counts[kind]:>8.0f}" for kind in columns))


def run(arguments, pool, tally):
    """Adds to the tally seed by seed, so that it is whole whenever the run stops."""
    turns = [name for name in arguments.family or FAMILIES for _ in range(FAMILIES[name][1])]
    seeds, running, began, shown = itertools.count(arguments.seed), {}, time.monotonic(), 0
    while True:
        total, seconds = counts_of(tally), time.monotonic() - began
        if seconds >= shown + PROGRESS_SECONDS:
            shown = seconds
            print(f"{seconds:5.0f} s:", ", ".join(f"{total[kind]} {kind}" for kind in ("solves", *KINDS)), flush=True)
        while len(running) < arguments.processes and total["solves"] < arguments.solves and seconds < arguments.seconds:
            family = str(np.random.default_rng(seed := next(seeds)).choice(turns))
            running[pool.submit(run_seed, arguments, family, seed)] = family, seed
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            family, seed = running.pop(future)
            if error := future.exception():
                error.add_note(f"in the family {family}, with the seed {seed}")
            tally.update(future.result())


def main():
    parser = argparse.ArgumentParser(prog="campaign", description="Seeded solves, judged by independent oracles.")
    parser.add_argument("--solves", type=int, default=100_000, help="at least this many, not counting refusals")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no case after this long")
    parser.add_argument("--seed", type=int, default=0, help="of the first case")
    parser.add_argument("--processes", type=int, default=multiprocessing.cpu_count())
    parser.add_argument("--family", action="append", choices=FAMILIES, help="only cases of this family")
    parser.add_argument("--route", default="", help="only routes whose names hold this text")
    parser.add_argument("--wild-limit", type=float, default=WILD_TIME_LIMIT, help="seconds for a solve on wild data")
    parser.add_argument("--show", action="append", default=[], choices=KINDS, help="also list these verdicts")
    parser.add_argument("--replay", nargs=3, metavar=("FAMILY", "SEED", "TRIAL"), help="run one trial, and print it")
    arguments, began, tally = parser.parse_args(), time.monotonic(), Counter()
    if arguments.replay:
        return replay(*arguments.replay)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(arguments.processes, context) as pool, suppress(KeyboardInterrupt):
        try:
            run(arguments, pool, tally)
        finally:
            report(tally)
            print(f"in {time.monotonic() - began:.0f} s", flush=True)
    total = counts_of(tally)
    return 1 if total["false"] or total["failed"] else 0

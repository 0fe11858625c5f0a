"""Runs the families of cases in several processes, and counts the verdicts of each route."""

import argparse
import itertools
import multiprocessing
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from campaign import models, problems
from campaign.judging import verdicts

# Each family's share of the cases is small where its solves are slow.
FAMILIES = {
    "plain": (problems.plain_problem, 10),
    "variant": (problems.variant_problem, 8),
    "larger": (problems.larger_problem, 2),
    "extended": (problems.extended_model, 3),
    "by-hand": (problems.hand_written_model, 1),
    "small-model": (models.random_model, 5),
}
KINDS = ("proved", "open", "refused", "failed", "false")


def case_of(family, seed):
    return FAMILIES[family][0](np.random.default_rng([seed, *family.encode()]))


def run_share(arguments, share):
    """The tally, by route and kind of verdict, of every `processes`-th seed."""
    tally, solves = Counter(), 0
    turns = [name for name in arguments.family or FAMILIES for _ in range(FAMILIES[name][1])]
    for seed in itertools.count(arguments.seed + share, arguments.processes):
        if solves * arguments.processes >= arguments.solves:
            return tally
        case = case_of(family := str(np.random.default_rng(seed).choice(turns)), seed)
        chosen = {number: trial for number, trial in enumerate(case.trials) if arguments.route in trial.route}
        for (number, trial), verdict in zip(chosen.items(), verdicts(case, list(chosen.values())), strict=True):
            tally.update({(trial.route, verdict.kind): 1, (trial.route, "seconds"): verdict.seconds})
            solves += verdict.kind != "refused"
            if verdict.kind in ("failed", "false", *arguments.show):
                print(
                    f"{verdict.kind}: --replay {family} {seed} {number}  [{trial.route}] {verdict.detail}", flush=True
                )


def replay(family, seed, number):
    case = case_of(family, int(seed))
    trial = case.trials[int(number)]
    print(case.description, f"{trial.route}: {trial.options}", f"optimum: {case.best}", trial.run(), sep="\n")


def report(tally):
    def line(name, counts):
        solves = sum(counts[kind] for kind in KINDS) - counts["refused"]
        print(f"{name:<44}{solves:>8}", *(f"{counts[kind]:>7}" for kind in KINDS), f"{counts['seconds']:>7.1f}")

    print(f"{'route':<44}{'solves':>8}", *(f"{kind:>7}" for kind in (*KINDS, "seconds")))
    total = Counter()
    for route in sorted({route for route, _ in tally}):
        total.update(counts := {kind: tally[route, kind] for kind in (*KINDS, "seconds")})
        line(route, counts)
    line("all", total)
    return total


def main():
    parser = argparse.ArgumentParser(prog="campaign", description="Seeded solves, judged by independent oracles.")
    parser.add_argument("--solves", type=int, default=100_000, help="at least this many, not counting refusals")
    parser.add_argument("--seed", type=int, default=0, help="of the first case")
    parser.add_argument("--processes", type=int, default=multiprocessing.cpu_count())
    parser.add_argument("--family", action="append", choices=FAMILIES, help="only cases of this family")
    parser.add_argument("--route", default="", help="only routes whose names hold this text")
    parser.add_argument("--show", action="append", default=[], choices=KINDS, help="also list these verdicts")
    parser.add_argument("--replay", nargs=3, metavar=("FAMILY", "SEED", "TRIAL"), help="run one trial, and print it")
    arguments, began = parser.parse_args(), time.monotonic()
    if arguments.replay:
        return replay(*arguments.replay)
    with ProcessPoolExecutor(arguments.processes, multiprocessing.get_context("spawn")) as pool:
        total = report(sum(pool.map(run_share, itertools.repeat(arguments), range(arguments.processes)), Counter()))
    print(f"in {time.monotonic() - began:.0f} s")
    return 1 if total["false"] or total["failed"] else 0

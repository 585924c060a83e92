"""The prover against an independent oracle, on random true and false claims.

python tests/prover/differential.py --count 10000 --jobs 2
python tests/prover/differential.py --count 200 --kind identities --unknown
"""

import argparse
import gc
import itertools
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

sys.path.insert(0, str(Path(__file__).parent.parent))

from prover import equations, identities, judge, morphisms, referee

import symcat as sc
from symcat.prover.refute.witness import Witnesses
from symcat.prover.trusted import kernel

REFUSALS = ("out of range", "cannot be an index", "outside a sum")
# Even seeds are expressions, and odd seeds take these in turn.
MORPHISMS = {
    True: ["gradient", "binding", "functor", "gradient", "binding", "composite"],
    False: ["gradient", "binding", "gradient", "binding", "gradient", "composite"],
}
IMPOSSIBLE = [(False, "functor"), (True, "unsatisfiable")]
# How often each kind of identities.txt is drawn, if not twice. Those drawn once are slow.
SHARES = {"recurrences": 4, "tiles": 4, "maxima": 4, "assuming": 6, "large": 1, "unsatisfiable": 1}
IDENTITIES = {
    true: [
        kind
        for kind in identities.FAMILIES
        if (true, kind) not in IMPOSSIBLE
        for _ in range(SHARES.get(kind, 2))
    ]
    for true in (True, False)
}
REFEREES = {"large": referee.Large, "unsatisfiable": referee.Unsatisfiable}
ROWS = {
    "expressions": ["expression"],
    "morphisms": MORPHISMS[True],
    "  gradients": ["gradient"],
    "  subs": ["binding"],
    "  composites": ["composite"],
    "  functor laws": ["functor"],
    "identities": IDENTITIES[True],
    **{f"  {kind}": [kind] for kind in IDENTITIES[True]},
    "in all": ["expression", *MORPHISMS[True], *IDENTITIES[True]],
    "unsatisfiable": ["unsatisfiable"],  # of which each must be unknown
}
OUTCOMES = ("proved", "refuted", "unknown", "wrong", "crashed")
FAILURES = OUTCOMES[-2:]


class Trial(NamedTuple):
    true: bool
    seed: int
    kind: str
    outcome: str
    details: str
    seconds: float


def candidates(kind, true, seed):
    """Mutations that the oracle finds false, or claims meant to be true that it can evaluate."""
    for attempt in itertools.count():
        if kind == "expression":
            sides = equations.equation(f"{seed} {attempt}", mutate=not true)
            claim = sides and judge.Equation(*sides)
        elif kind in identities.FAMILIES:
            case = identities.case(kind, f"{seed} {attempt}", mutate=not true)
            claim = REFEREES.get(kind, referee.Identity)(case)
        else:
            case = morphisms.case(kind, f"{seed} {attempt}", mutate=not true)
            claim = case and judge.Morphisms(case)
        if kind == "unsatisfiable" or (
            claim and (claim.survey.fault or (true and len(claim.survey.defined) >= 3))
        ):
            yield claim


def outcome(claim, true):
    """The outcome and its details, or None if a claim that was meant to be true is not.

    A textbook gradient may be undefined where there is a slope, and a tie that another convention
    breaks may fill a region. The verdict on such a claim is judged all the same.
    """
    try:
        verdict = claim.verify()
    except sc.SymcatError as error:
        if isinstance(claim, judge.Equation) and any(cause in str(error) for cause in REFUSALS):
            return None  # a mutation, or SymPy itself, moved an index to where it has no meaning
        raise
    if error := claim.error(verdict):
        return "wrong", f"{error}\n  {verdict!r}"
    if true and (claim.survey.fault or verdict.status == "refuted"):  # by a confirmed witness
        return None
    if not true and verdict and isinstance(claim, referee.Large):  # floats alone found it false
        return None
    return verdict.status, verdict.reason or ""


def kind_of(true, seed, wanted=None):
    """Unless a kind is wanted, two seeds in five take the identities in turn."""
    if wanted == "identities":
        return IDENTITIES[true][seed % len(IDENTITIES[true])]
    if not wanted and seed % 5 > 2:
        return kind_of(true, seed // 5 * 2 + seed % 5 - 3, "identities")
    return wanted or equation_or_morphism(true, seed)


def equation_or_morphism(true, seed):
    return MORPHISMS[true][seed // 2 % len(MORPHISMS[true])] if seed % 2 else "expression"


def trial(true, seed, kind=None):
    """The first of the seed's candidates that has an outcome."""
    kind = kind or equation_or_morphism(true, seed)
    start, claim, found = time.process_time(), None, None
    try:
        for claim in candidates(kind, true, seed):
            if found := outcome(claim, true):
                break
    except Exception:
        found = "crashed", traceback.format_exc(-3)
    result, details = found
    details = details and f"{details}\n  {claim}"
    return Trial(true, seed, kind, result, details, time.process_time() - start)


def blind_trial(*arguments):
    """With no search for a witness, which would hide a rule that can prove the false case."""
    with (
        mock.patch.object(Witnesses, "refute", return_value=None),
        mock.patch.object(kernel, "BUDGET", 100_000),  # a proof that fails can spend it all
    ):
        return trial(*arguments)


def table(trials):
    lines = [" " * 28 + "".join(f"{name:>9}" for name in (*OUTCOMES, "ms each"))]
    for true, (row, kinds) in itertools.product((True, False), ROWS.items()):
        if own := [x for x in trials if x.true == true and x.kind in kinds]:
            tally = Counter(x.outcome for x in own)
            mean = round(1000 * sum(x.seconds for x in own) / len(own))
            figures = "".join(f"{x:9,}" for x in (*(tally[name] for name in OUTCOMES), mean))
            lines.append(f"{str(true).lower():6}{row:22}{figures}")
    seconds = sum(x.seconds for x in trials)
    return "\n".join([*lines, f"{len(trials):,} cases in {seconds:.0f} s of processor time"])


def report(found, blind=False):
    truth = str(found.true).lower()
    return (
        f"{found.outcome.upper()} ({truth} {found.kind}, seed {found.seed}): {found.details}\n"
        f"  replay: python tests/prover/differential.py --only {truth} --start {found.seed}"
        f" --count 1 --unknown --kind '{found.kind}'{' --blind' * blind}\n"
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=10_000, help="true cases, and false ones")
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--only", choices=["true", "false"], help="only these cases")
    kinds = dict.fromkeys([*ROWS["in all"], "unsatisfiable", "identities"])
    parser.add_argument("--kind", choices=list(kinds), help="only this kind, or all the identities")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--unknown", action="store_true", help="print the unknown cases too")
    parser.add_argument("--blind", action="store_true", help="turn the search for witnesses off")
    options = parser.parse_args(arguments)
    if min(options.count, options.jobs) < 1:
        parser.error("--count and --jobs must be at least 1")
    truths = [options.only == "true"] if options.only else [True, False]
    if not (truths := [true for true in truths if (true, options.kind) not in IMPOSSIBLE]):
        parser.error(f"no {options.only} case is of the kind {options.kind}")
    seeds = range(options.start, options.start + options.count)
    cases = [(true, seed, kind_of(true, seed, options.kind)) for seed in seeds for true in truths]
    work = zip(*cases, strict=True)
    trials = []
    with ProcessPoolExecutor(options.jobs) if options.jobs > 1 else nullcontext() as pool:
        each = partial(pool.map, chunksize=20) if pool else map
        for found in each(blind_trial if options.blind else trial, *work):
            trials.append(found)
            is_open = found.outcome == "unknown" and found.kind != "unsatisfiable"
            if found.outcome in FAILURES or (is_open and options.unknown):
                print(report(found, options.blind), flush=True)
    print(table(trials))
    return int(any(found.outcome in FAILURES for found in trials))


if __name__ == "__main__":
    gc.set_threshold(100_000)  # the default spends a twelfth of the run scanning caches
    sys.exit(main())

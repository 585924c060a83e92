"""A slice of the random identities, and their judge shown verdicts that are made up."""

import random
from types import SimpleNamespace

import pytest
import sympy as sp
from prover import differential, identities, referee
from prover.identities import Case

import symcat as sc

n = sc.sizes("n")
b, x, y = sp.Symbol("b"), sp.IndexedBase("x", shape=(n,)), sp.IndexedBase("y", shape=(n,))
KINDS = [kind for kind in identities.FAMILIES if kind != "unsatisfiable"]


@pytest.mark.sampled(9)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("true", "verdict"), [(True, "proved"), (False, "refuted")])
def test_random_cases(true, verdict, kind):
    seeds = [0] if kind == "large" else range(3)
    trials = [differential.trial(true, seed, kind) for seed in seeds]
    assert [trial for trial in trials if trial.outcome != verdict] == []


@pytest.mark.sampled(2)
@pytest.mark.parametrize("kind", identities.FAMILIES)
def test_a_false_case_is_not_proved_when_no_witness_is_sought(kind):
    assert differential.blind_trial(False, 0, kind).outcome == "unknown"


def test_the_command_runs_the_identities_alone(capsys):
    assert differential.main(["--kind", "identities", "--only", "false", "--count", "1"]) == 0
    rows = [line.split()[1] for line in capsys.readouterr().out.splitlines()[1:-1]]
    assert rows == ["identities", "recurrences", "in"]


@pytest.mark.sampled(2)
@pytest.mark.parametrize("kind", identities.FAMILIES)
def test_each_family_is_true(kind):
    """The differential test would replace a false one, and so never try its family."""
    for family in identities.FAMILIES[kind]:
        case = identities.instance(family, random.Random(family), mutate=False)
        defined, fault, _ = referee.Identity(case).survey
        assert (str(case), fault) == (str(case), None)
        assert not defined if kind == "unsatisfiable" else len(defined) >= 3


def proved(*conditions):
    return SimpleNamespace(status="proved", conditions=conditions)


def refuted(point, lhs, rhs):
    witness = SimpleNamespace(point=point, arrays={}, functions={}, index=(), lhs=lhs, rhs=rhs)
    return SimpleNamespace(status="refuted", counterexample=witness)


@pytest.mark.parametrize(
    "sides",
    [
        ("b**n", "abs(b)**n"),
        ("Sum(lambda i: b**i, n)", "when(Eq(b, 1), 1, (1 - b**n) / (1 - b))"),
        ("b**arange(n)", "when(Eq(b, 0), 0, 1) * b**arange(n)"),
        ("x.sum()", "(x * (arange(n) < 4)).sum()"),
        ("y[x.argmax()]", "(y * (x == x.max())).sum()"),
        ("last(lambda h, e: b * h + e, 0, s)", "last(lambda h, e: b * h + e, 0, s[::-1])"),
        ("inv(A) @ A.T", "eye(n)"),
    ],
    ids=str,
)
def test_a_proof_of_a_nearly_true_identity_is_wrong(sides):
    assert "the sides differ" in referee.Identity(Case(*sides)).error(proved())


def test_the_points_obey_the_assumptions_and_no_more():
    sides = "np.where(x > 0, y, 0)", "y"
    assert referee.Identity(Case(*sides, ("x > 0",))).error(proved()) is None
    assert "the sides differ" in referee.Identity(Case(*sides, ("x >= 0",))).error(proved())


def test_conditions_that_are_too_narrow():
    case = Case("(b * b - 1) / (b - 1) * x", "(b + 1) * x")
    for claim in (referee.Identity(case), referee.Large(case._replace(fixed={"n": 100}))):
        assert claim.error(proved(sp.Ne(b, 1))) is None
        assert "the conditions exclude" in claim.error(proved(b > 5))


def test_a_witness_is_evaluated_again_and_obeys_the_assumptions():
    claim = referee.Identity(Case("y @ x", "x[0]", ("y.sum() == 1",)))
    point = {n: 2, x[0]: 1, x[1]: 3, y[0]: 0, y[1]: 1}
    assert claim.error(refuted(point, 3, 1)) is None
    assert "its lhs is 3" in claim.error(refuted(point, 4, 1))
    assert "agree" in claim.error(refuted(point | {x[1]: 1}, 3, 1))
    assert "breaks the assumption" in claim.error(refuted(point | {y[1]: 2}, 6, 1))


def test_a_large_claim_is_judged_at_its_own_size():
    case = Case("x.sum()", "(x * (arange(n) < 64)).sum()")
    assert referee.Large(case._replace(fixed={"n": 64})).error(proved()) is None
    claim = referee.Large(case._replace(fixed={"n": 65}))
    assert "the sides differ" in claim.error(proved())
    last = sp.IndexedBase("x")[64]
    assert claim.error(refuted({last: 1}, 1, 0)) is None
    assert "agree" in claim.error(refuted({last: 0}, 1, 0))


def test_a_claim_that_nothing_satisfies_is_neither_proved_nor_refuted():
    claim = referee.Unsatisfiable(Case("x.sum()", "x.sum() + 1", ("x > 0", "x < 0")))
    assert "nothing meets" in claim.error(proved())
    assert "breaks the assumption x < 0" in claim.error(refuted({n: 1, x[0]: 1}, 1, 2))

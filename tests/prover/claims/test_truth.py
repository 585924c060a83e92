"""Nothing false or unchecked passes an `assert`."""

import inspect
import pickle
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest
import sympy as sp

import symcat as sc
from symcat import Lens, Para, R, SymcatError, laws, nn

x = sp.Symbol("x")
TRUE, FALSE = (2 * x, x + x), (x**2, 2 * x)
UNKNOWN = (sp.sqrt(x) * sp.sqrt(-x), x)


def claim(stated, expect="proved", **options):
    return sc.claim("mine", expect, **options)(lambda: stated)


@pytest.mark.sampled(4)
@pytest.mark.parametrize("expect", ["proved", "refuted", "unknown"])
@pytest.mark.parametrize(
    ("stated", "status"),
    [(TRUE, "proved"), (FALSE, "refuted"), (UNKNOWN, "unknown"), (None, "error"), ([], "error")],
)
def test_an_outcome_is_true_only_if_as_expected(stated, status, expect):
    made = claim(stated, expect)
    assert made.check().status == status
    for truth in (made.check(), sc.check([made]), sc.check(made), all(sc.check([made]))):
        assert bool(truth) == (status == expect)


def test_one_surprise_makes_the_outcomes_false_wherever_they_run():
    claims = [claim(TRUE), claim(FALSE), claim(TRUE)]
    with ThreadPoolExecutor(2) as pool:
        assert not sc.check(claims, executor=pool)
        assert sc.check(claims[::2], executor=pool)
    assert not sc.check(claims, jobs=2)


def test_a_failed_assert_names_the_claim_and_its_witness():
    assert not (outcomes := sc.check([claim(TRUE), claim(FALSE)]))
    assert "1 of 2 claims" in repr(outcomes)
    assert "mine (expected: proved): refuted: at x = " in repr(outcomes)


def test_outcomes_are_lazy_and_a_truth_test_uses_none_up():
    ran = []
    claims = [sc.claim(name)(lambda name=name: ran.append(name) or TRUE) for name in "abc"]
    outcomes = sc.check(claims)
    assert isinstance(outcomes, Iterator) and iter(outcomes) is outcomes and not ran
    assert next(outcomes).claim.name == "a" and ran == ["a"]
    assert outcomes
    assert [outcome.claim.name for outcome in outcomes] == ["b", "c"]
    assert outcomes and list(outcomes) == [] and ran == ["a", "b", "c"]


def test_reading_a_surprise_does_not_clear_it():
    outcomes = sc.check([claim(FALSE), claim(TRUE)])
    assert len(list(outcomes)) == 2
    assert not outcomes
    with pytest.raises(SymcatError, match=r"already read.*list\(check"):
        all(outcomes)


def test_claims_that_never_ran_do_not_pass():
    outcomes = sc.check([claim(TRUE), claim(TRUE)])
    next(outcomes)
    outcomes.close()
    assert not outcomes
    with pytest.raises(SymcatError, match="Nothing to check"):
        sc.check(iter([]))


def test_an_unchecked_claim_or_law_has_no_truth():
    with pytest.raises(SymcatError, match=r"'mine'.*check\(\)"):
        bool(claim(TRUE))
    with pytest.raises(SymcatError, match=r"verify\(law\)"):
        bool(laws.equal(*TRUE))


def test_nor_has_any_family_of_laws():
    f, k, g, s = nn.add(), nn.multiply(), nn.copy(), nn.scalar()
    one = Para.id(R)
    arguments = {
        **dict.fromkeys(["cd1", "rd1", "rd4", "symmetry"], (f, k)),
        **dict.fromkeys(["cd2", "rd2", "forward_from_reverse", "units"], (f,)),
        **dict.fromkeys(["cd3", "rd3"], (R, R)),
        **dict.fromkeys(["cartesian_differential", "reverse_differential"], (f, k, g)),
        "bimonoid": (f, nn.zero(), g, nn.discard()),
        "category": (s, s, s),
        "equivalence": (s, s, one, one),
        "functor": (Lens.derivative, s, s),
        "hexagons": (Para, R, R, R),
        "horizontal": (s, f, s, k),
        "isomorphism": (f, g),
        "lens": (Lens.swap(R, R),),
        "monoidal": (s, s, s, s),
    }
    for name in laws.__all__:
        if inspect.signature(function := getattr(laws, name)).return_annotation is not sc.Law:
            stated = function(*arguments[name])
            for truth in (bool, all, any):
                with pytest.raises(SymcatError, match=r"verify\(law"):
                    truth(stated)


def test_a_family_is_still_a_list():
    units, law = laws.units(nn.scalar()), laws.equal(*TRUE)
    left, right = units
    assert isinstance(units, list) and units == [left, right] and units[-1] is right
    derived = [units + units, units + [law], units[:1], units.copy()]  # noqa: RUF005
    assert [len(sc.verify(family).parts) for family in derived] == [4, 3, 1, 2]
    assert derived[1][-1] is law
    for family in derived:
        with pytest.raises(SymcatError):
            bool(family)
    assert not units[2:]
    units += [law]
    assert sc.verify([units, TRUE]) and law in units


def test_adding_a_family_to_a_list_in_place_keeps_the_list():
    alias = mine = [TRUE]
    mine += laws.units(nn.scalar())
    assert mine is alias and len(alias) == 3


@pytest.mark.parametrize(
    ("stated", "some", "each"),
    [
        ([FALSE, FALSE], True, True),
        (FALSE, True, True),
        ([FALSE, TRUE], True, False),
        ([UNKNOWN, FALSE], True, False),
        ([FALSE, [FALSE, TRUE, FALSE]], True, False),
        ([TRUE, TRUE], False, False),
        (None, False, False),
    ],
)
def test_a_list_is_refuted_by_any_law_unless_each_is_asked_for(stated, some, each):
    assert bool(claim(stated, "refuted").check()) == some
    strict = pickle.loads(pickle.dumps(claim(stated, "refuted", each=True)))
    assert bool(strict.check()) == each


def test_an_outcome_has_a_part_for_each_law():
    assert [part.status for part in claim(FALSE).check().parts] == ["refuted"]
    outcome = claim([TRUE, FALSE], "refuted", each=True).check()
    assert repr(outcome).startswith("mine (expected: each refuted) [proved, refuted]: refuted")
    with pytest.raises(SymcatError, match="True or False"):
        sc.claim("mine", each="refuted")

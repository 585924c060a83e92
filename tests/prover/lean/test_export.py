"""What is written, and what is refused. None of this needs Lean."""

import pickle
import re
import subprocess
from pathlib import Path

import pytest
import sympy as sp

import symcat as sc
from symcat import laws, losses, nn
from symcat.prover import lean

x, y = sp.symbols("x y")
m, n, k = sc.sizes("m n k")
square = sc.verify((x + 1) ** 2, x**2 + 2 * x + 1)


def hypotheses(verdict):
    block = verdict.to_lean().partition("structure Hypotheses")[2].partition("\n\n")[0]
    return [line.partition(" : ")[2] for line in block.splitlines()[1:]]


def test_the_statement_has_the_original_sides():
    source = sc.verify((x**2 - 1) / (x - 1), x + 1).to_lean()
    left, right = re.findall(r"^def (?:Left|Right)\..*\n  (.*)", source, re.MULTILINE)
    assert sorted(re.findall(r"\(.*?s\.x.*?\)\S*", left)) == [
        "((-1 : K) + s.x ^ 2)",
        "((-1 : K) + s.x)⁻¹",
    ]
    assert right == "(1 : K) + s.x"


def test_hypotheses_are_the_conditions_and_the_facts_used():
    assert hypotheses(square) == []
    assert hypotheses(sc.verify((x**2 - 1) / (x - 1), x + 1)) == ["s.x ≠ (1 : K)"]
    assert hypotheses(sc.verify(sp.exp(x + y), sp.exp(x) * sp.exp(y))) == [
        "∀ a b, s.exp (a + b) = s.exp a * s.exp b"
    ]


def test_conditions_on_arrays_hold_only_in_range():
    """Arrays are 0 elsewhere, so a condition h ≠ 0 at every integer would be contradictory."""
    sigma, L = sp.Function("sigma"), sc.GradientDescent(x, losses.cross_entropy)
    verdict = sc.verify(laws.composition(L, nn.dense(m, n, sigma), nn.dense(n, k, sigma)))
    about_arrays = [line for line in hypotheses(verdict) if " s i0" in line]
    assert len(about_arrays) == len(verdict.domain) > 0
    assert all(re.match(r"∀ i0 : Int, 0 ≤ i0 ∧ i0 < s\.[mnk] → ", x) for x in about_arrays)


def test_the_field_is_ordered_only_if_need_be():
    assert "OrderedRing" not in square.to_lean()
    assert "OrderedRing" in sc.verify(nn.relu(x) - nn.relu(-x), x).to_lean()


def test_the_same_claim_gives_the_same_file():
    again = sc.verify((x + 1) ** 2, x**2 + 2 * x + 1)
    assert again.to_lean() == square.to_lean() == pickle.loads(pickle.dumps(square)).to_lean()


def test_a_refuted_list_exports_its_refutations():
    source = sc.verify([(x + x, 2 * x), (x * x, 2 * x)]).to_lean()
    assert re.findall(r"^namespace (\w+)", source, re.MULTILINE) == ["Part2"]


i = sp.Symbol("i", integer=True)
REFUSED = [
    (lambda: sc.verify(sp.sqrt(x) * sp.sqrt(-x), x), "the verdict is unknown"),
    (lambda: sc.verify(sp.exp(1), sp.pi), "not rational"),
    (lambda: sc.verify(sp.Sum(1 / ((i + 1) * (i + 2)), (i, 0, n - 1)), n / (n + 1)), "step 1"),
]


@pytest.mark.parametrize(("make", "reason"), REFUSED)
def test_a_refusal_says_why_and_leaves_no_stale_file(make, reason, tmp_path):
    verdict = make()
    with pytest.raises(sc.SymcatError, match=reason):
        verdict.to_lean()
    assert lean.certify(square, "claim", tmp_path, run=False).status == "exported"
    result = lean.certify(verdict, "claim", tmp_path, run=True)
    assert result.status == "not exported" and reason in result.reason
    assert pickle.loads(pickle.dumps(result)) == result
    assert not list(tmp_path.iterdir())


def test_any_name_gives_its_own_file_in_the_folder(tmp_path):
    names = ["CD.1", "../up", "a/b", "a b", "a-b", "σ", "τ", "NUL", "-", "\0", "x" * 300, "x" * 301]
    for name in names:
        assert lean.certify(square, name, tmp_path / "out", run=False).status == "exported"
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) == len(names) and {path.parent for path in files} == {tmp_path / "out"}
    assert (tmp_path / "out" / "CD.1.lean").read_text("utf-8") == square.to_lean()


def test_a_folder_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(sc.SymcatError, match="Choose another folder"):
        lean.certify(square, "claim", tmp_path / "file", run=False)


def test_without_lean_the_message_says_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("SYMCAT_LEAN", raising=False)
    with pytest.raises(sc.SymcatError, match=r"not on the PATH.*micromamba"):
        lean.certify(square, "claim", tmp_path, run=True)
    monkeypatch.setenv("SYMCAT_LEAN", str(tmp_path / "nowhere"))
    with pytest.raises(sc.SymcatError, match=r"nowhere, which is not a program"):
        lean.require_lean()


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo 'error: no default toolchain configured' >&2; exit 1", "no default toolchain"),
        ('[ "$1" = --version ] || { echo "error: unknown module Init"; exit 1; }', "module Init"),
        ("exit 0", "status 0 and no output"),
    ],
)
def test_a_lean_that_cannot_run_rejects_nothing(script, said, monkeypatch, tmp_path):
    (program := tmp_path / "lean").write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("SYMCAT_LEAN", str(program))
    with pytest.raises(sc.SymcatError, match=f"cannot check even.*{said}.*Install Lean"):
        lean.certify(square, "claim", tmp_path, run=True)


@pytest.mark.parametrize(
    ("status", "output", "expected"),
    [
        (0, "'sides_agree' depends on axioms: [propext,\n Quot.sound]", "accepted"),
        (0, "'sides_agree' depends on axioms: [propext, Lean.ofReduceBool]", "rejected"),
        (0, "", "rejected"),
        (137, "'sides_agree' does not depend on any axioms", "rejected"),
    ],
)
def test_only_a_clean_run_is_accepted(status, output, expected, monkeypatch, tmp_path):
    monkeypatch.setattr(lean.checking, "require_lean", lambda: Path("lean"))
    done = subprocess.CompletedProcess([], status, output)
    monkeypatch.setattr(subprocess, "run", lambda *arguments, **options: done)
    assert lean.certify(square, "claim", tmp_path, run=True).status == expected

import pytest

import symcat as sc
from symcat.prover import lean
from symcat.prover.lean.checking import check


@pytest.fixture
def with_lean():
    try:
        lean.require_lean()
    except sc.SymcatError:
        pytest.skip("Lean 4 is not installed: put lean on the PATH or set SYMCAT_LEAN")


@pytest.fixture
def accepted(tmp_path):
    def check(claim, status="proved"):
        verdict = claim if isinstance(claim, sc.Verdict) else sc.verify(claim)
        assert {part.status for part in verdict.parts or [verdict]} == {status}
        assert lean.certify(verdict, "claim", tmp_path, run=True) == lean.LeanResult("accepted")
        source = (tmp_path / "claim.lean").read_text("utf-8")
        assert source.count("\n#print axioms ") == max(len(verdict.parts), 1)
        return source

    return check


@pytest.fixture
def checked(tmp_path):
    def run(source):
        path = tmp_path / "altered.lean"
        path.write_text(source, "utf-8")
        return check(path)

    return run


@pytest.fixture
def rejected(checked):
    """Lean must reject a file with the first `old` after some text replaced."""

    def run(source, after, old, new):
        start = source.index(after)
        assert old in source[start:]
        result = checked(source[:start] + source[start:].replace(old, new, 1))
        assert result.status == "rejected"
        return result.reason

    return run

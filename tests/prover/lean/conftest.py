import pytest

import symcat as sc
from symcat.prover import lean


@pytest.fixture
def with_lean():
    try:
        lean.require_lean()
    except sc.SymcatError:
        pytest.skip("Lean 4 is not installed: put lean on the PATH or set SYMCAT_LEAN")

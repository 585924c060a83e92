"""Verdicts as Lean 4 theorems, so that another kernel can check them.

`syntax`, `notation`, `names`, `hypotheses`, `statement`, `refutation`, `source` and the library's
definitions say what a theorem states. The other modules write proofs, and a fault in them can only
make Lean reject a file.
"""

from symcat.prover.lean.checking import LeanResult, certify, require_lean
from symcat.prover.lean.source import Export, export

__all__ = ["Export", "LeanResult", "certify", "export", "require_lean"]

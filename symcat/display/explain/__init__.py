"""Derivations, proofs and refutations as documents."""

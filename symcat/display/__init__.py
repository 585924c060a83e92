"""Formulas, string diagrams and reports.

A program's own terms are laid out once, as a `formula`, and a morphism's form once, as a `picture`.
Derivations and proofs arrange those in a `document`, which each format then writes.
"""

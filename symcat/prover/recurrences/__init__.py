"""Guessing what a recurrence computes, as lemmas for the kernel to check by induction."""

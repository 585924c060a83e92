"""Deciding whether two sides agree: a small kernel, the search around it, and counterexamples."""

"""Spaces, the categories of morphisms between them, and the functors between those."""

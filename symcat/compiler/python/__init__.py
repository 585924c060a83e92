"""Lowered programs as Python source, for the NumPy and JAX back ends."""

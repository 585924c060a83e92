"""Lenses and optics: morphisms whose wires run both ways."""

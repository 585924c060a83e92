"""Compiled models: calling them, fitting them and storing their parameters."""

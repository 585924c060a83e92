"""Worked examples and complete training runs."""

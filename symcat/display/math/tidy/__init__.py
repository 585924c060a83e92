"""Rewriting equations as a person would before printing them. Each rewrite keeps their values."""

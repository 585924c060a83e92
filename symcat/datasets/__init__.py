"""Data to train on."""

from symcat.datasets.loading import mnist

__all__ = ["mnist"]

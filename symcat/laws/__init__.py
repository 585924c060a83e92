"""The laws, as functions of your own morphisms. Each gives a `Law` or a list, for `verify`."""

from symcat.laws.functors import composition, identity, tensor

__all__ = ["composition", "identity", "tensor"]

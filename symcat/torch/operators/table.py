"""The one table from PyTorch's operators to operations on symcat's tensors.

A row takes the arguments of its operator's schema: tensors as `Factored`, and sizes as integers or
SymPy expressions. An operator without a row is expanded by PyTorch's own decomposition, or refused.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import torch

from symcat.torch.factored import Factored

Row = TypeVar("Row", bound=Callable[..., Any])

TABLE: dict[str, Callable[..., Any]] = {}  # by name and overload, as in "add.Tensor"
LIBRARY = torch.library.Library("symcat", "FRAGMENT")  # for operators of symcat's own
RANDOM = (
    "It draws random numbers. Draw them outside and pass them in as a tensor, or call eval() on "
    "the module."
)


class Lens(NamedTuple):
    """What a row gives for a view: its entries, and the whole tensor once they are assigned to."""

    get: Factored
    put: Callable[[Factored], Factored]


def row(names: str) -> Callable[[Row], Row]:
    """Enter a function under these operators. A bare name is the default overload."""

    def entered(function: Row) -> Row:
        TABLE.update((x if "." in x else f"{x}.default", function) for x in names.split())
        return function

    return entered

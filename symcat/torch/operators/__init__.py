"""The table of operators. Each module here enters the rows of one family."""

from symcat.torch.operators import (  # noqa: F401
    entrywise,
    filling,
    indexing,
    products,
    recurrent,
    reductions,
    views,
    windows,
)
from symcat.torch.operators.table import TABLE

__all__ = ["TABLE"]

"""PyTorch's code, checked for every shape; and models, carried between PyTorch and symcat."""

from symcat.errors import SymcatError

try:
    import torch
except ImportError as error:
    raise SymcatError('symcat.torch needs PyTorch. Install "symcat[torch]".') from error

from symcat.torch.checks import verify, verify_gradient
from symcat.torch.export import to_module
from symcat.torch.modules import from_module

del torch

__all__ = ["from_module", "to_module", "verify", "verify_gradient"]

"""The LLVM back end: machine code for this processor, from a program's own equations."""

from symcat.compiler.llvm.calls import function, loop
from symcat.compiler.numpy import is_native, source  # the source for reading is NumPy's

__all__ = ["function", "is_native", "loop", "source"]

"""The LLVM back end: machine code for this processor, from a program's own equations."""

from symcat.compiler.llvm.calls import function, loop

__all__ = ["function", "loop"]

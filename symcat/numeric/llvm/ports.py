"""How a compiled program meets its caller."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from symcat.algebra.variables import Var
from symcat.numeric.llvm.loops import Nest


@dataclass(frozen=True)
class Ports:
    inputs: tuple[Var, ...]
    outputs: tuple[Var, ...]
    carried: Mapping[Var, Var] = field(default_factory=dict)  # an input, and its next value
    streams: tuple[Var, ...] = ()  # inputs that are gathered row by row, so keep their layout
    sparse: frozenset[Var] = frozenset()  # inputs that are mostly 0: a hint, which may be wrong
    ahead: Mapping[Var, Var] = field(default_factory=dict)  # a stream, and its next step's batch
    prologue: tuple[Nest, ...] = ()  # what the step before the first would have computed

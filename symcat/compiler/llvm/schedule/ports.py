"""How a compiled program meets its caller."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from symcat.compiler.llvm.schedule.loops import Block, Nest, statements
from symcat.ir.terms import Entry
from symcat.ir.variables import Var


@dataclass(frozen=True)
class Ports:
    inputs: tuple[Var, ...]
    outputs: tuple[Var, ...]
    carried: Mapping[Var, Var] = field(default_factory=dict)  # an input, and its next value
    streams: tuple[Var, ...] = ()  # inputs that are gathered row by row, so keep their layout
    sparse: frozenset[Var] = frozenset()  # arrays that are mostly 0: a hint, which may be wrong
    ahead: Mapping[Var, Var] = field(default_factory=dict)  # a stream, and its next step's batch
    prologue: tuple[Nest, ...] = ()  # what the step before the first would have computed

    def following(self, blocks: Sequence[Block]) -> "Ports":
        """With the copies of sparse arrays, such as a flattened image, marked sparse too."""
        sparse = set(self.sparse)
        for s in statements(*blocks):
            if isinstance(s.body, Entry) and s.body.var in sparse and not s.over:
                sparse.add(s.var)
        return replace(self, sparse=frozenset(sparse))

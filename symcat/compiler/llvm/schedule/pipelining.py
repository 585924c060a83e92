"""Starting each step of a training loop within the step before.

With one example a step, a large matrix passes through the cache twice: to be multiplied by the
data, and to be updated. But the next step's data are known, so its product can be taken from the
new entries while they are still in registers. The product is then carried like a parameter.
"""

from collections.abc import Sequence
from dataclasses import replace

from symcat.compiler.backend import volume
from symcat.compiler.llvm.machine import CACHE, Machine
from symcat.compiler.llvm.schedule.fusion import LIGHT, fused
from symcat.compiler.llvm.schedule.layout import Lanes
from symcat.compiler.llvm.schedule.loops import Assign, Command, Nest, Ports, whole
from symcat.ir.index import Index, Letter, at_axes
from symcat.ir.terms import Entry, substitute
from symcat.ir.variables import Var


def pipelined(
    commands: Sequence[Command], lanes: Lanes, ports: Ports, machine: Machine
) -> tuple[list[Command], Lanes, Ports]:
    """The commands fused, with the first suitable product moved into the step before."""
    for product in commands:
        if isinstance(product, Assign) and (matrix := _matrix(product, ports, machine)):
            ahead = {e.var: replace(e.var) for e in product.entries if e is not matrix}
            early = _early(product, matrix, {**ahead, matrix.var: ports.carried[matrix.var]})
            rest = fused([command for command in commands if command is not product])
            for k, update in enumerate(rest):
                if isinstance(update, Nest) and _can_host(update, early, ports.carried[matrix.var]):
                    rest[k] = Nest((early, *update.statements), within=True)
                    ports = replace(
                        ports,
                        inputs=(*ports.inputs, product.var, *ahead.values()),
                        outputs=(*ports.outputs, early.var),
                        carried={**ports.carried, product.var: early.var},
                        ahead=ahead,
                        prologue=(Nest((product,)),),
                    )
                    return rest, {**lanes, early.var: lanes[product.var]}, ports
    return fused(commands), lanes, ports


def _matrix(s: Assign, ports: Ports, machine: Machine) -> Entry | None:
    """The large parameter of a sum that reads it once, whole, and otherwise reads only data."""
    if not s.over or s.guards or s.scatters or s.sparse or s.lane is None or not s.ranges:
        return None
    match [entry for entry in s.entries if entry.var not in ports.streams]:
        case [matrix] if matrix.var in ports.carried:
            sizes, own = {**s.ranges, **s.over}, whole(matrix.var)[1]
            moving = [matrix.indices[axis.number].letter for axis in own]
            is_whole = dict(zip(moving, own.values(), strict=True)) == sizes
            if is_whole and len(own) == len(sizes):
                return matrix if volume(matrix.var) * machine.dtype.itemsize > 2 * CACHE else None
    return None


def _early(s: Assign, matrix: Entry, variables: dict[Var, Var]) -> Assign:
    """The product on other variables, and in the letters of the matrix's own axes."""
    names: dict[Letter | None, Letter] = {
        index.letter: axis for axis, index in at_axes(matrix.indices).items() if index.letters
    }
    letters = {old: Index.of(names[old]) for old in (*s.ranges, *s.over)}
    at = tuple(index.substitute(letters) for index in s.target.indices)
    return replace(
        s,
        target=Entry(replace(s.var), at),
        ranges={names[letter]: size for letter, size in s.ranges.items()},
        over={names[letter]: size for letter, size in s.over.items()},
        body=substitute(s.body, letters, variables),
        lane=names[s.lane],
    )


def _can_host(update: Nest, product: Assign, new: Var) -> bool:
    """Whether this nest computes the new matrix, cheaply and entry by entry."""
    return (
        any(s.var is new and s.target in product.entries for s in update.statements)
        and not update.first.over
        and update.first.lane == product.lane
        and sum(s.work + 1 for s in update.statements) <= LIGHT
    )

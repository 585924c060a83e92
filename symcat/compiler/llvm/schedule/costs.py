"""Rough counts of a processor's cycles, by which work is cut up and shared out."""

import math

from symcat.compiler.backend import volume
from symcat.compiler.llvm.machine import Machine
from symcat.compiler.llvm.schedule.loops import Assign, Command, turns, walk
from symcat.ir.terms import Entry

# In multiples of the time that a barrier takes:
_TRANSFER = 0.06  # for a cache line to reach another core, with many on their way
_SHARE = 20  # the least work in a step that is worth a thread
START = 1000  # and in a call, which must start the thread

CALL = 40  # the cycles of a nest that does nothing


def cycles(machine: Machine, *commands: Command, is_laid_out: bool = True) -> float:
    """Until lanes are chosen, every statement is taken to fill them."""
    total = 0.0
    for nest, around in walk(commands):
        time = float(CALL)
        for s in nest.statements:
            count = math.prod(s.sizes.values())
            if s.over:
                # An operand that is not reused comes from beyond the nearest cache.
                fetches = max((touched(s, entry) for entry in s.entries), default=0)
                own = max(count * max(s.work, 2) / 4, fetches) * (0.4 if s.sparse else 1)
            else:
                own = count * (s.work / 2 + 0.5)
            time += own if is_laid_out and s.lane is None else own / machine.width
        total += time * turns(around)
    return total


def touched(s: Assign, entry: Entry) -> int:
    """How many numbers of an array a statement reads or writes through this entry."""
    sizes = s.sizes
    return min(volume(entry.var), math.prod(sizes.get(letter, 1) for letter in entry.letters))


def transfer(count: float, machine: Machine) -> float:
    """For so many numbers to pass from one core to another."""
    return count / machine.line * _TRANSFER * machine.barrier


def worthwhile(time: float, machine: Machine) -> int:
    """How many of the machine's threads a step of this length can use."""
    return max(1, min(machine.threads, int(time / _SHARE / machine.barrier)))

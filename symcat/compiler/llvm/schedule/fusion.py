"""Joining statements into nests, so that values pass in registers and not through memory.

Statements are placed last to first, each as late as its readers allow. Those that nothing reads,
such as updates, thereby come after every other use of the old values, and can overwrite them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from symcat.compiler.llvm.schedule.loops import Assign, Command, Loop, Nest, statements
from symcat.ir.terms import Entry
from symcat.ir.variables import Var

_LIGHT = 12  # the work that may be repeated for every register of a contraction's tile
_MOST = 600  # the work of one nest; LLVM's time grows faster than the size of a block


@dataclass(eq=False)
class _Group:
    position: int
    members: list[Assign] = field(default_factory=list)  # last first
    loop: Loop | None = None
    reads: dict[Var, set[Entry]] = field(default_factory=dict)

    def accepts(self, s: Assign) -> bool:
        if self.loop or not _is_joinable(s) or not _is_joinable(last := self.members[0]):
            return False
        if (s.ranges, s.lane) != (last.ranges, last.lane):
            return False
        reducing = [member for member in (*self.members, s) if member.over]
        work = sum(member.work + 1 for member in (*self.members, s) if not member.over)
        if len(reducing) > 1 or work > (_LIGHT if reducing else _MOST):
            return False
        # A reduction runs first, so it cannot take a value from the others.
        if any(entry.var is s.var for member in reducing for entry in member.entries):
            return False
        if any(entry.var is s.var for member in self.members for entry in member.picked):
            return False
        return self.reads.get(s.var, set()) <= {s.target}

    def command(self) -> Command:
        if self.loop:
            return self.loop.map(fused)
        in_order = self.members[::-1]
        return Nest(tuple(sorted(in_order, key=lambda s: not s.over)))


def _is_joinable(s: Assign) -> bool:
    return not s.scatters and s.lane not in s.over


def fused(commands: Sequence[Command]) -> list[Command]:
    """The same work, as nests and loops of nests."""
    groups: list[_Group] = []
    readers: dict[Var, list[_Group]] = {}
    for command in reversed(commands):
        group = _host(command, groups, readers) if isinstance(command, Assign) else None
        if group is None:
            is_last = isinstance(command, Assign) and not (
                command.scatters or command.var in readers
            )
            group = _Group((1 if is_last else -1) * (len(groups) + 1))
            groups.append(group)
        if isinstance(command, Loop):
            group.loop = command
        for s in statements(command):
            group.members.append(s)
            for entry in s.entries:
                group.reads.setdefault(entry.var, set()).add(entry)
                readers.setdefault(entry.var, []).append(group)
    return [group.command() for group in sorted(groups, key=lambda group: group.position)]


def _host(s: Assign, groups: Sequence[_Group], readers: dict[Var, list[_Group]]) -> _Group | None:
    """The group that a statement should join: its first reader's, or one with the same operands."""
    if s.var in readers:
        first = min(readers[s.var], key=lambda group: group.position)
        candidates = [first]
        if not s.ranges and groups[-1].position < first.position:
            candidates.append(groups[-1])
    else:
        shared = (entry for entry in s.entries if entry.letters >= s.ranges.keys())
        candidates = [group for entry in shared for group in readers.get(entry.var, ())[-4:]]
    return next((group for group in candidates if group.accepts(s)), None)

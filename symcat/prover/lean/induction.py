"""The kernel's rule of induction along a recurrence, as one Lean theorem."""

from collections.abc import Sequence
from typing import TypeVar

from symcat.ir.index import Index, Letter, axes
from symcat.ir.program import Scan
from symcat.ir.terms import Entry
from symcat.ir.variables import Var
from symcat.prover.lean.arithmetic import Equal
from symcat.prover.lean.expansion import Expansion
from symcat.prover.lean.notation import Translation
from symcat.prover.lean.scopes import Context
from symcat.prover.lean.script import Have, Proof, Tactics, applied, chain, flipped

T = TypeVar("T")


class Induction:
    """Pairs of variables that agree at each time, given that they do at all earlier ones."""

    def __init__(self, notation: Translation, pairs: Sequence[tuple[Var, Var]], scan: Scan) -> None:
        self._write, self._pairs, self._scan = notation, pairs, scan
        self._time = Letter("running", 0)
        self._ranks = {var: rank for rank, pair in enumerate(pairs) for var in pair}

    def statement(self) -> str:
        write, time = self._write, Index.of(self._time)
        claims = (self._claim(pair, axes(len(pair[0].shape))) for pair in self._pairs)
        body = " ∧\n      ".join(f"({claim})" for claim in claims)
        during = write.in_range([time], (self._scan.steps,))
        return f"∀ {write.index(time)} : Int, {during} →\n      {body}"

    def _claim(self, pair: tuple[Var, Var], indices: Sequence[Index]) -> str:
        write, axis = self._write, self._scan.axis
        at = (*indices[:axis], Index.of(self._time), *indices[axis + 1 :])
        equation = " = ".join(write.text(Entry(var, at)).source for var in pair)
        ranges = zip(self._others(at), self._others(pair[0].shape), strict=True)
        binders = (f"∀ {write.index(i)} : Int, {write.in_range([i], (n,))} → " for i, n in ranges)
        return "".join(binders) + equation

    def _others(self, items: Sequence[T]) -> list[T]:
        return [item for k, item in enumerate(items) if k != self._scan.axis]

    def instance(self, source: str, rank: int, entry: Entry, _: Entry, scope: Context) -> Proof:
        """One pair's equation at an entry, from a proof of the whole statement."""
        time = entry.indices[self._scan.axis]
        whole = f"({source} {self._write.index(time)} {scope.tactic(time, self._scan.steps)})"
        part = ".2" * rank + (".1" if rank < len(self._pairs) - 1 else "")
        return self._at(whole + part, entry, scope)

    def _at(self, proof: Proof, entry: Entry, scope: Context) -> Proof:
        ranges = zip(self._others(entry.indices), self._others(entry.var.shape), strict=True)
        return applied(
            proof, *(x for i, n in ranges for x in (self._write.index(i), scope.tactic(i, n)))
        )

    def proof(self, expansion: Expansion, scope: Context) -> Proof:
        write, scan = self._write, self._scan
        now = scope.ranging([self._time], (scan.steps,))
        proved: list[Proof] = []

        def assumed(entry: Entry, inner: Context) -> Equal | None:
            rank = self._ranks.get(entry.var)
            if rank is None or not inner.within(entry.indices, entry.var.shape):
                return None
            lead = (Index.of(self._time) - entry.indices[scan.axis]) * (-1 if scan.reverse else 1)
            later, earlier = self._pairs[rank]
            partner = Entry(earlier, entry.indices)
            if inner.entails(lead - 1):
                if entry.var == earlier:
                    return Equal(entry)
                return Equal(partner, self.instance("before", rank, entry, partner, inner))
            if rank >= len(proved) or not inner.entails(lead, -lead):
                return None
            if entry.var == earlier:
                return Equal(entry)
            # If the scope solves the time letter, the entry holds its value: rewrite by congruence.
            time = inner.simplified(write.spelling(Index.of(self._time)))[1]
            moved = [time if k == scan.axis else None for k in range(len(entry.indices))]
            a, b = (
                expansion.congruence(write.variable(var), None, moved) for var in (later, earlier)
            )
            return Equal(partner, chain(flipped(a), self._at(proved[rank], entry, inner), b))

        expansion.assumed = assumed
        for pair in self._pairs:
            letters = [expansion.fresh() for _ in pair[0].shape]
            letters[scan.axis] = self._time
            at = tuple(map(Index.of, letters))
            inner = now.ranging(self._others(letters), tuple(self._others(pair[0].shape)))
            proof = expansion.entrywise(Entry(pair[0], at), Entry(pair[1], at), inner)
            binders = " ".join(f"{write.letter(letter)} _" for letter in self._others(letters))
            proved.append(Have(now, self._claim(pair, at), Tactics(inner, binders, proof)))
        whole = proved[-1]
        for part in reversed(proved[:-1]):
            whole = applied("And.intro", part, whole)
        step = Tactics(now, f"{write.letter(self._time)} _ before", whole)
        return applied("downwards" if scan.reverse else "upwards", write.index(scan.steps), step)

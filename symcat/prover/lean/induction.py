"""The kernel's rule of induction, as one Lean theorem about all pairs at each time."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from symcat.ir.index import Index, at_axes, axes
from symcat.ir.terms import Entry
from symcat.ir.variables import Var
from symcat.prover.lean.arithmetic import Equal
from symcat.prover.lean.expansion import Expansion
from symcat.prover.lean.notation import Translation
from symcat.prover.lean.scopes import Context
from symcat.prover.lean.script import ITSELF, Lemma, Proof, Tactics, applied, conjunction
from symcat.prover.trusted.problem import Inference


class Induction:
    """Pairs of variables that agree at each time, given that they do at all earlier ones.

    A time is a step's clock at some indices, moved so that none of its parts is negative.
    """

    def __init__(
        self, notation: Translation, pairs: Sequence[tuple[Var, Var]], steps: Sequence[Inference]
    ) -> None:
        self._write, self._pairs, self._steps = notation, pairs, steps
        self._ranks = {var: rank for rank, pair in enumerate(pairs) for var in pair}
        self._times = [f"t{k}" for k in range(max(len(step.clock) for step in steps))]

    def _clock(self, rank: int, at: Sequence[Index]) -> list[Index]:
        step = self._steps[rank]
        ends = {-axis: size - 1 for axis, size in zip(axes(len(at)), step.lhs.shape, strict=True)}
        parts = [(x + ends.get(x, 0)).substitute(at_axes(at)) for x in step.clock]
        return parts + [Index()] * (len(self._times) - len(parts))

    def statement(self) -> str:
        claims = " ∧\n      ".join(f"({self._claim(k)})" for k in range(len(self._pairs)))
        return f"∀ {' '.join(self._times)} : Int,\n      {claims}"

    def _claim(self, rank: int) -> str:
        write, pair = self._write, self._pairs[rank]
        at = axes(len(pair[0].shape))
        ranges = zip(at, pair[0].shape, strict=True)
        binders = (f"∀ {write.index(i)} : Int, {write.in_range([i], (n,))} → " for i, n in ranges)
        clock = zip(self._times, self._clock(rank, at), strict=True)
        when = " ∧ ".join(f"{time} = {write.index(x)}" for time, x in clock)
        equation = " = ".join(write.text(Entry(var, at)).source for var in pair)
        return f"{''.join(binders)}{when} → {equation}"

    def instance(
        self, source: str, rank: int, entry: Entry, _: Entry, scope: Context, *earlier: Proof
    ) -> Proof:
        """One pair's equation at an entry, from a proof of the statement at some times."""
        write = self._write
        part = applied(source, *map(write.index, self._clock(rank, entry.indices)), *earlier)
        for side in ["And.right"] * rank + ["And.left"] * (rank < len(self._pairs) - 1):
            part = applied(side, part)
        ranges = zip(entry.indices, entry.var.shape, strict=True)
        places = (x for i, n in ranges for x in (write.index(i), scope.inside(i, n)))
        return applied(part, *places, scope.tactic(*entry.indices))

    def proof(self, expansion: Expansion, scope: Context) -> Proof:
        own = [expansion.fresh() for _ in range(max(len(a.shape) for a, _ in self._pairs))]
        proved = []
        for rank, (later, earlier) in enumerate(self._pairs):
            letters = own[: len(later.shape)]
            at = tuple(map(Index.of, letters))
            # What holds at one pair's time is kept from the others.
            inner = replace(scope.ranging(letters, later.shape), outer=None)
            expansion.assumed = partial(self._assumed, self._clock(rank, at))
            expansion.present = {
                var: [time.substitute(at_axes(at)) for time in times]
                for var, times in self._steps[rank].present
            }
            proof = expansion.entrywise(Entry(later, at), Entry(earlier, at), inner)
            binders = "".join(f"{self._write.letter(letter)} _ " for letter in letters)
            proved.append(Tactics(inner, f"{binders}_", proof))
        step = f"fun {' '.join(self._times)} before =>"
        return applied(self._principle(), applied(step, conjunction(proved)))

    def _assumed(self, now: list[Index], entry: Entry, scope: Context) -> Equal | None:
        rank = self._ranks.get(entry.var)
        if rank is None or not scope.within(entry.indices, entry.var.shape):
            return None
        for present, past in zip(now, self._clock(rank, entry.indices), strict=True):
            if not scope.entails(present - past):
                return None
            if scope.entails(present - past - 1):
                partner = Entry(self._pairs[rank][1], entry.indices)
                if partner is entry:
                    return Equal(entry)
                is_earlier = scope.tactic(*entry.indices)
                return Equal(
                    partner, self.instance("before", rank, entry, entry, scope, is_earlier)
                )
        return None

    def _principle(self) -> Lemma:
        """Strong induction in lexicographic order."""
        new, old = self._times, [f"u{k}" for k in range(len(self._times))]
        less = "False"
        for t, u in zip(reversed(new), reversed(old), strict=True):
            less = f"0 ≤ {u} ∧ {u} < {t}" + f" ∨ {u} = {t} ∧ ({less})" * (less != "False")
        a, b = " ".join(new), " ".join(old)
        step = f"∀ {a} : Int, (∀ {b} : Int, {less} → P {b}) → P {a}"
        measure = ", ".join(f"{t}.toNat" for t in new)
        return Lemma(
            f"{{P : {'Int → ' * len(new)}Prop}} (step : {step}) ({a} : Int) : P {a}",
            f"exact step {a} fun {b} _ => {ITSELF} step {b}\ntermination_by ({measure})\n"
            "decreasing_by simp only [Prod.lex_def]; omega",
        )

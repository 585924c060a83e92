"""What a theorem is about: the setting, each side's own definitions, and the hypotheses."""

import re
from collections.abc import Iterable, Iterator, Sequence

from symcat.ir.index import Shape, axes, axis
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.program import Equation, Step
from symcat.ir.terms import own_entry
from symcat.ir.variables import Opaque, Var
from symcat.prover.lean.hypotheses import Hypotheses
from symcat.prover.lean.names import declared, remark
from symcat.prover.lean.notation import Translation, bounded, restricted
from symcat.prover.lean.syntax import LOOSE, ROOT, Unsupported, is_defined, meaning, parameters
from symcat.prover.trusted.problem import Problem

_HEADINGS = {
    "Left": "The left side's equations",
    "Right": "The right side's equations",
    "Auxiliary": "Equations that only an assumption or the proof reads",
}


class Preamble:
    def __init__(self, problem: Problem, notation: Translation, hypotheses: Hypotheses) -> None:
        self._problem, self._write, self._hypotheses = problem, notation, hypotheses

    def declarations(self, proofs: str) -> tuple[list[str], set[str]]:
        """The declarations that these proofs rest on, and the fields of the setting."""
        sides = [*self._inputs(), *self._sides()]
        hypotheses = self._hypotheses_structure(set(re.findall(r"\bH\.(\w+)", proofs)))
        text = "\n".join([*sides, hypotheses, proofs])
        functions = self._functions(_fields_in(text))
        used = _fields_in("\n".join([text, *functions]))
        tables = list(self._tables(text))
        return [self._setting(used), *tables, *functions, *sides, hypotheses], used

    def _setting(self, used: set[str]) -> str:
        write = self._write
        fields = [(name, "Int", "a size") for name in write.sizes.values()]
        for var, name in write.inputs.items():
            shape = f" of shape {self._shape(var.shape)}" if bounded(var.shape) else ""
            fields.append((name, _type(var.shape), f"{var.port or 'value'} {var.name}{shape}"))
        for (function, positions), name in write.derivatives.items():
            if name in used:
                fields.append((name, _signature(function, positions), _role(function, positions)))
        for primitive, name in write.primitives.items():
            if name in used and not is_defined(primitive):
                note = f"the root of degree {primitive.removeprefix(ROOT)}"
                note = note if primitive.startswith(ROOT) else "known only by the hypotheses"
                fields.append((name, "K" if primitive == "pi" else "K → K", note))
        lines = (f"\n  {declared(name)} : {kind}  -- {remark(note)}" for name, kind, note in fields)
        return (
            "/-- All that the two sides depend on. -/\n"
            f"structure Setting (K : Type) : Type where{''.join(lines)}"
        )

    def _shape(self, shape: Shape) -> str:
        return " × ".join(self._write.index(size) for size in shape)

    def _tables(self, text: str) -> Iterator[str]:
        for table, name in self._write.tables.items():
            yield f"def {name} : Int → Int := lookup {list(table)}"
            if f"{name}_bounds" in text:
                yield (
                    f"theorem {name}_bounds (k : Int) : {table.least} ≤ {name} k ∧ {name} k ≤ "
                    f"{table.most} :=\n  lookup_bounds _ _ _ k (by decide +kernel)"
                )

    def _functions(self, used: set[str]) -> list[str]:
        """The primitives that have definitions, each after those that it calls."""
        found = []
        for name in reversed(PRIMITIVES):
            if name in used and is_defined(name):
                variables = parameters(name)
                write = self._write.naming({var: var.name for var in variables})
                body = write.text(meaning(name, [own_entry(var) for var in variables])).source
                binders = f"(s : Setting K) ({' '.join(var.name for var in variables)} : K)"
                found.append(f"def Setting.{name} {binders} : K :=\n  {body}")
                used |= _fields_in(body)
        return found[::-1]

    def _inputs(self) -> Iterator[str]:
        arrays = {var: name for var, name in self._write.inputs.items() if restricted(var)}
        if arrays:
            yield "/-! Every array is 0 out of range, so no function can see anything there. -/"
        for var, name in arrays.items():
            body = " ".join([f"s.{name}", *map(self._write.index, axes(len(var.shape)))])
            if var.below is not None:
                if var.shape and not bounded(var.shape):
                    raise Unsupported("an array of integers has no shape")
                body = f"count (pick {self._write.index(var.below)} ({body}))"
            yield self._definition(var, body)

    def _sides(self) -> Iterator[str]:
        side = None
        for step in self._problem.program.steps:
            placed = list(self._placed(step, ()))
            if side != (side := self._write.name(placed[0][0].var).partition(".")[0]):
                yield f"/-! {_HEADINGS[side]}. -/"
            if isinstance(step, Equation):
                yield self._definition(step.var, self._write.text(step.body).source)
            else:
                yield "\n".join(["mutual", *self._recurrence(placed), "end"])

    def _placed(
        self, step: Step, place: tuple[str, ...]
    ) -> Iterator[tuple[Equation, tuple[str, ...]]]:
        """Each equation, and its turn in each loop around it: by time, and then by position."""
        if isinstance(step, Equation):
            yield step, place
            return
        time = step.steps - axis(step.axis) if step.reverse else axis(step.axis) + 1
        clock = f"{len(step.body)} * ({self._write.index(time, level=LOOSE)}).toNat"
        for position, inner in enumerate(step.body):
            yield from self._placed(inner, (*place, f"{clock} + {position}"))

    def _recurrence(self, placed: Sequence[tuple[Equation, tuple[str, ...]]]) -> Iterator[str]:
        depth = max(len(place) for _, place in placed)
        for equation, place in placed:
            yield self._definition(equation.var, self._write.text(equation.body).source)
            measure = ", ".join([*place, *["0"] * (depth - len(place))])
            yield f"termination_by {measure if depth == 1 else f'({measure})'}"
            ordering = "" if depth == 1 else "simp only [Prod.lex_def, true_and] <;> "
            yield f"decreasing_by all_goals {ordering}omega"

    def _definition(self, var: Var, body: str) -> str:
        write, at = self._write, axes(len(var.shape))
        if not at:
            return f"def {write.name(var)} (s : Setting K) : K :=\n  {body}"
        return (
            f"def {write.name(var)} (s : Setting K) ({' '.join(map(write.index, at))} : Int) : K :="
            f"\n  if {write.in_range(at, var.shape)} then\n    {body}\n  else 0"
        )

    def _hypotheses_structure(self, used: set[str]) -> str:
        hypotheses = self._hypotheses
        lines = [f"\n  {x.name} : {hypotheses.written(x)}" for x in hypotheses.stated]
        lines += [f"\n  {name} : {fact}" for name, fact in hypotheses.facts.items() if name in used]
        return (
            "/-- The verdict's conditions, and the facts about functions that the proof uses. -/\n"
            f"structure Hypotheses (s : Setting K) : Prop where{''.join(lines)}"
        )


def _fields_in(text: str) -> set[str]:
    return set(re.findall(r"\bs\.(\w+)", text))


def _type(shape: Shape) -> str:
    return "Int → " * len(shape) + "K"


def _signature(function: Opaque, positions: Iterable[int]) -> str:
    """Its entry's indices, then those of each partial derivative, and then its arguments."""
    rank = len(function.shape) + sum(len(function.arguments[k]) for k in positions)
    arguments = (f"({_type(shape)})" if shape else "K" for shape in function.arguments)
    return " → ".join([*["Int"] * rank, *arguments, "K"])


def _role(function: Opaque, positions: Sequence[int]) -> str:
    name = f"the inverse of {function.inverts.name}'s slope" if function.inverts else function.name
    if not positions:
        return name if function.inverts else f"any function {name}"
    return f"{name}, differentiated in argument {', then '.join(str(k + 1) for k in positions)}"

"""Lean proofs as values, so that an attempt that fails leaves nothing behind in the file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

ITSELF = "«itself»"  # in a lemma's proof, its own name


@dataclass(frozen=True, eq=False)
class Application:
    """A function applied to proofs and other text."""

    parts: tuple[Proof, ...]


@dataclass(frozen=True, eq=False)
class Have:
    """A fact that is stated and proved once, in the block of its scope."""

    scope: Hashable
    statement: str
    proof: Proof


@dataclass(frozen=True, eq=False)
class Tactics:
    """A proof within a scope, after `fun binders =>`."""

    scope: Hashable
    binders: str
    proof: Proof


@dataclass(frozen=True, eq=False)
class Using:
    """A proof by a tactic that finds these facts in its context."""

    facts: tuple[Proof, ...]
    proof: Proof


@dataclass(frozen=True)
class Lemma:
    """A fact of algebra, about variables alone. Away from any context, `grind` finds it quickly."""

    signature: str
    tactic: str = "grind"


Proof: TypeAlias = str | Application | Have | Tactics | Using | Lemma


def applied(*parts: Proof | None) -> Proof:
    """None stands for the proof that a term equals itself."""
    return Application(tuple("rfl" if part is None else part for part in parts))


def chain(*proofs: Proof | None) -> Proof | None:
    """From a = b and b = c, a = c."""
    result = None
    for proof in reversed(proofs):
        if proof is not None:
            result = proof if result is None else applied("Eq.trans", proof, result)
    return result


def conjunction(proofs: Sequence[Proof]) -> Proof:
    first, *rest = proofs
    return applied("And.intro", first, conjunction(rest)) if rest else first


def flipped(proof: Proof | None) -> Proof | None:
    return None if proof is None else applied("Eq.symm", proof)


class Script:
    """Writes proofs out, each after the `opening` tactics, and keeps the lemmas that they use."""

    def __init__(self, opening: list[str]) -> None:
        self._opening = opening
        self._lemmas: dict[Lemma, str] = {}
        self._names: dict[Hashable, dict[Have, str]] = defaultdict(dict)
        self._lines: dict[Hashable, list[str]] = defaultdict(list)
        self._serial = 0

    def theorem(self, heading: str, scope: Hashable, proof: Proof) -> str:
        """A theorem after the new lemmas that it needs."""
        self._serial, written = 0, len(self._lemmas)
        body = _indented("\n".join([*self._opening, *self._tactics(scope, proof)]))
        new = list(self._lemmas.items())[written:]
        lemmas = (
            f"theorem {name} {x.signature} := by\n  {x.tactic.replace(ITSELF, name)}"
            for x, name in new
        )
        return "\n\n".join([*lemmas, f"{heading} := by\n{body}"])

    def _tactics(self, scope: Hashable, proof: Proof) -> list[str]:
        while isinstance(proof, Have) and proof.scope is scope and proof not in self._names[scope]:
            proof = proof.proof
        last = self._term(proof)
        self._names.pop(scope, None)
        return [*self._lines.pop(scope, []), f"exact {last}"]

    def _term(self, proof: Proof) -> str:
        match proof:
            case Application(parts):
                return " ".join(map(self._argument, parts))
            case Have(scope, statement, reason):
                if proof not in self._names[scope]:
                    text = self._term(reason)
                    self._serial += 1
                    name = self._names[scope][proof] = f"h{self._serial}"
                    self._lines[scope].append(f"have {name} : {statement} :=\n{_indented(text)}")
                return self._names[scope][proof]
            case Tactics(scope, binders, inner):
                body = _indented("\n".join(self._tactics(scope, inner)))
                return f"fun {binders} => by\n{body}" if binders else f"by\n{body}"
            case Using(facts, inner):
                for fact in facts:
                    self._term(fact)
                return self._term(inner)
            case Lemma():
                return self._lemmas.setdefault(proof, f"algebra{len(self._lemmas) + 1}")
        return proof

    def _argument(self, proof: Proof) -> str:
        text = self._term(proof)
        while isinstance(proof, Using):
            proof = proof.proof
        return f"({text})" if isinstance(proof, Application | Tactics) and " " in text else text


def _indented(text: str) -> str:
    return "  " + text.replace("\n", "\n  ")

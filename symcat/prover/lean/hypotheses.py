"""All that a theorem may assume: the verdict's conditions, and named facts about functions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from symcat.ir.index import Index, axes
from symcat.ir.primitives import PRIMITIVES
from symcat.ir.terms import Test, having, own_entry
from symcat.prover.lean.names import Names
from symcat.prover.lean.notation import Derivative, Translation
from symcat.prover.lean.syntax import ROOT
from symcat.prover.trusted.positivity import Positivity
from symcat.prover.trusted.problem import Condition, Problem

_ENTRY = "∀ {i j : Int}, 0 ≤ i ∧ i < n → 0 ≤ j ∧ j < n →"
_REGULAR = f"∀ {{n}} (A : Int → Int → K), det n A ≠ 0 → {_ENTRY}"
_TRANSPOSES = (
    "∀ {n} (A B : Int → Int → K), (∀ i, 0 ≤ i ∧ i < n → ∀ j, 0 ≤ j ∧ j < n → A i j = B j i) →"
)
# Each is true of the real functions, however `log` and the roots are extended beyond their domains.
_LAWS = {
    "exp_zero": "s.exp 0 = 1",
    "exp_add": "∀ a b, s.exp (a + b) = s.exp a * s.exp b",
    "exp_neg": "∀ a, s.exp (-a) = (s.exp a)⁻¹",
    "exp_pos": "∀ a, s.exp a > 0",
    "exp_log": "∀ a, a > 0 → s.exp (s.log a) = a",
    "exp_increases": "∀ a b, a > b → s.exp a > s.exp b",
    "exp_monotone": "∀ a b, a ≥ b → s.exp a ≥ s.exp b",
    "log_exp": "∀ a, s.log (s.exp a) = a",
    "log_one": "s.log 1 = 0",
    "log_mul": "∀ a b, a > 0 → b > 0 → s.log (a * b) = s.log a + s.log b",
    "log_inv": "∀ a, a > 0 → s.log a⁻¹ = -s.log a",
    "pi_pos": "s.pi > 0",
    "sin_zero": "s.sin 0 = 0",
    "sin_add": "∀ a b, s.sin (a + b) = s.sin a * s.cos b + s.cos a * s.sin b",
    "cos_zero": "s.cos 0 = 1",
    "cos_add": "∀ a b, s.cos (a + b) = s.cos a * s.cos b - s.sin a * s.sin b",
    "sin_sq": "∀ a, s.sin a ^ 2 = 1 - s.cos a ^ 2",
    "inverse_left": f"{_REGULAR} (∑ k < n, inverse n i k A * A k j) = if i = j then 1 else 0",
    "inverse_right": f"{_REGULAR} (∑ k < n, inverse n k i A * A j k) = if i = j then 1 else 0",
    "inverse_transposed": f"{_TRANSPOSES} {_ENTRY} inverse n i j A = inverse n j i B",
    "det_transposed": f"{_TRANSPOSES} det n A = det n B",
}
_ROOT_LAWS = {
    "pow": "∀ a, a ≥ 0 → {root} a ^ {degree} = a",
    "zero": "{root} 0 = 0",
    "one": "{root} 1 = 1",
    "mul": "∀ a b, a ≥ 0 → b ≥ 0 → {root} (a * b) = {root} a * {root} b",
    "inv": "∀ a, a ≥ 0 → {root} a⁻¹ = ({root} a)⁻¹",
    "pos": "∀ a, a > 0 → {root} a > 0",
    "nonneg": "∀ a, a ≥ 0 → {root} a ≥ 0",
}


@dataclass(frozen=True)
class Hypothesis(Condition):
    """A condition, with its name in the structure `Hypotheses`."""

    name: str = field(kw_only=True)


class Hypotheses:
    """`stated` are in every theorem. A fact is listed once a proof refers to it.

    With `left_only`, the conditions that the right side alone needs are `withheld`.
    """

    def __init__(
        self,
        problem: Problem,
        domain: Sequence[Condition],
        notation: Translation,
        *,
        left_only: bool = False,
    ) -> None:
        self._notation, self._names = notation, Names()
        self.withheld = [x for x in domain if left_only and x.side == "right"]
        kept = [x for x in domain if x not in self.withheld]
        self.stated = tuple(self._stated(problem, kept))
        self.assumed = [x for x in self.stated if x.name.startswith("assumed")]
        self.pinned = problem.pinned
        self.positivity = Positivity(problem.program, problem.signs)  # what is worth proving
        self.facts: dict[str, str] = {}

    def _stated(self, problem: Problem, domain: Sequence[Condition]) -> Iterator[Hypothesis]:
        for size, name in self._notation.sizes.items():
            if size.least is not None:
                test = Test(">=", Index.of(size) - size.least)
                yield Hypothesis(test, (), (), "both", name=self._names.of(size, f"size_{name}"))
        for var, signs in problem.signs.items():
            if var in self._notation.inputs and (sign := having(own_entry(var), signs)):
                name = self._names.of(var, f"sign_{self._notation.inputs[var]}")
                yield Hypothesis(sign, var.shape, (), "both", name=name)
        for stem, conditions in (("assumed", problem.assumptions), ("defined", domain)):
            for number, x in enumerate(conditions, 1):
                name = self._names.of((stem, number), f"{stem}{number}")
                yield Hypothesis(x.term, x.shape, x.guards, x.side, name=name)

    def written(self, hypothesis: Condition) -> str:
        write, at = self._notation, axes(len(hypothesis.shape))
        parts = [
            f"∀ {write.index(i)} : Int, {write.in_range([i], (n,))}"
            for i, n in zip(at, hypothesis.shape, strict=True)
        ]
        for guard, truth in hypothesis.guards:
            parts.append(write.condition(guard) if truth else f"¬({write.condition(guard)})")
        return " → ".join([*parts, write.condition(hypothesis.term)])

    def law(self, function: str, name: str) -> str:
        if function.startswith(ROOT):
            root, degree = self._notation.primitive(function), function.removeprefix(ROOT)
            statement = _ROOT_LAWS[name].format(root=root, degree=degree)
        elif name == "neg" and (parity := PRIMITIVES[function].parity):
            f = self._notation.primitive(function)
            statement = f"∀ a, {f} (-a) = {'-' * (parity == 'odd')}{f} a"
        else:
            statement = _LAWS[f"{function}_{name}"]
            for mentioned in re.findall(r"s\.(\w+)", statement):
                self._notation.primitive(mentioned)
        return self._fact(f"{function}_{name}", statement)

    def inverse_law(self, outer: Derivative, inner: Derivative) -> str:
        """One of an opaque loss's slope and its inverse undoes the other."""
        f, g = (self._notation.derivative(*function) for function in (outer, inner))
        return self._fact(f"{f[2:]}_cancels", f"∀ x y, {f} x ({g} x y) = y")

    def symmetry(self, derivative: Derivative, order: Sequence[int]) -> str:
        """Partial derivatives may be taken in another order."""
        function, positions = derivative
        entry = [f"i{k}" for k in range(len(function.shape))]
        values = [f"x{k}" for k in range(len(function.arguments))]
        partials = [
            [f"j{n}_{k}" for k in range(len(function.arguments[position]))]
            for n, position in enumerate(positions)
        ]

        def side(order: Sequence[int]) -> list[str]:
            head = self._notation.derivative(function, tuple(positions[n] for n in order))
            return [head, *entry, *(j for n in order for j in partials[n]), *values]

        lhs, rhs = side(range(len(positions))), side(order)
        statement = f"∀ {' '.join(lhs[1:])}, {' '.join(lhs)} = {' '.join(rhs)}"
        return self._fact(f"{lhs[0][2:]}_symmetric", statement)

    def _fact(self, wish: str, statement: str) -> str:
        name = self._names.of(statement, wish)
        self.facts[name] = statement
        return f"H.{name}"

"""Products over a range: they split as sums do, and they are multiplicative."""

from symcat.ir.index import Index
from symcat.ir.terms import ONE, Apply, Count, Monoid, Reduce, Term, mul, number, power
from symcat.prover.lean.arithmetic import Equal
from symcat.prover.lean.notation import NOTHING
from symcat.prover.lean.ranges import Body
from symcat.prover.lean.scopes import Context
from symcat.prover.lean.script import Proof, applied, chain, flipped
from symcat.prover.lean.sums import Sums
from symcat.prover.lean.syntax import Operation, operation
from symcat.prover.trusted.normal.cases import factored


class Products(Sums):
    monoid, name, operator = Monoid.PRODUCT, "prod", "*"

    def _picked(self, body: Body, size: Index, root: Index, scope: Context) -> Equal:
        return self._split(body, size, root if scope.require(root - 1) else root + 1, scope)

    def _distributed(self, term: Reduce, inner: Context, scope: Context) -> tuple[Term, Equal]:
        rewriter, letter = self._rewriter, term.letter
        scale, factors = factored(rewriter.value(term.body, inner))
        powers = [(rewriter.canonical(factor), k) for factor, k in factors]
        body = mul(number(scale), *(power(x, k) for x, k in powers if letter not in x.letters))
        for factor, k in powers:
            for _ in range(abs(int(k)) if letter in factor.letters else 0):
                body = operation("*", body, factor if k > 0 else operation("inv", factor))
        return body, self._factorwise(Reduce(self.monoid, letter, term.size, body), scope)

    def _factorwise(self, term: Reduce, scope: Context) -> Equal:
        rewriter, size = self._rewriter, term.size
        match term.body:
            case body if body is ONE:
                return Equal(ONE, "prod_one")
            case body if term.letter not in body.letters:
                if not scope.require(size):
                    return Equal(ONE, applied("prod_empty", scope.tactic(size)))
                rule: Proof | None = applied("prod_constant", scope.tactic(size))
                whole = Apply("ipow", (body, Count(size)))
            case Operation("*" | "inv" as operator, operands):
                ranged = (Reduce(self.monoid, term.letter, size, x) for x in operands)
                parts = [self._factorwise(x, scope) for x in ranged]
                name = "prod_mul" if operator == "*" else "prod_inv"
                found = operation(operator, *(part.term for part in parts))
                return Equal(found, applied(name, *(part.proof for part in parts)))
            case body if rewriter.identities and (exponent := self._exponent(term, scope)):
                laws = (rewriter.hypotheses.law("exp", name) for name in ("zero", "add"))
                rule = chain(exponent.proof, applied("prod_exp", *laws))
                whole = Apply("exp", (Reduce(Monoid.SUM, term.letter, size, exponent.term),))
            case _:
                return self._aligned(term, scope) or self._representative(Equal(term), scope)
        first = rewriter.noted(self._write.text(term), whole, rule, scope)
        second = rewriter.renamed(whole, NOTHING, scope)
        return Equal(second.term, chain(first.proof, second.proof))

    def _exponent(self, term: Reduce, scope: Context) -> Equal | None:
        """A positive body's logarithm, and the proof that the product is of exp of that."""
        rewriter, inner = self._rewriter, scope.ranging([term.letter], (term.size,))
        if isinstance(term.body, Apply) and term.body.function == "exp":
            return Equal(term.body.arguments[0])
        if not (sign := rewriter.sign(term.body, inner)) or not sign.strict:
            return None
        same = flipped(applied(rewriter.hypotheses.law("exp", "log"), "_", sign.proof))
        return Equal(Apply("log", (term.body,)), self._under("congr", inner, same))

"""The one term that only lowered programs hold."""

from symcat.ir.terms import OnIndex, OnTerm, Reduction, Term


class Greatest(Reduction):
    """The maximum over `0 <= letter < size`, where the size is at least 1."""

    def map(self, on_term: OnTerm, on_index: OnIndex = lambda index: index) -> Term:
        letter, body = self.opened()
        return Greatest.over(letter, on_index(self.size), on_term(body))

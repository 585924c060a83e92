"""Claims: named laws with the verdicts that they should get."""

import inspect
import pickle
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from symcat.errors import SymcatError
from symcat.ir.budget import deadline
from symcat.prover.claims import pickling
from symcat.prover.claims.timeouts import within
from symcat.prover.verdict import Verdict
from symcat.prover.verification import check_limits, verify

# The global in which a module lists the claims declared while it ran, even those in loops.
DECLARED = "__symcat_claims__"
_STATUSES = ("proved", "refuted", "unknown")


@dataclass(frozen=True)
class Claim:
    """A function that returns a law, a pair of sides, or a list of them. Calling it gives those."""

    name: str
    expect: str
    source: str
    statement: str
    file: str
    line: int
    function: Callable[[], Any]
    each: bool = False
    home: str = ""  # the file whose top level declared it, which a factory's `file` is not

    def __call__(self) -> Any:
        return self.function()

    def __bool__(self) -> bool:
        raise SymcatError(
            f"The claim {self.name!r} is neither true nor false until it is checked. "
            "Use its check(), or symcat.check([...]) for several."
        )

    @property
    def expectation(self) -> str:
        return f"each {self.expect}" if self.each else self.expect

    def check(self, timeout: float | None = None) -> "Outcome":
        """Verify it. An exception in the claim's own code is reported, not raised.

        The claim's code and the prover share the `timeout`.
        """
        check_limits(timeout, None)
        start = time.perf_counter()
        try:
            laws = self.function() if timeout is None else within(timeout, self.function)
            if self.each and isinstance(laws, tuple) and all(isinstance(x, tuple) for x in laws):
                laws = list(laws)  # two pairs are then two laws, not the sides of one
            with deadline(timeout and timeout - (time.perf_counter() - start)):
                verdict, error = verify(laws, timeout=timeout), None
        except (Exception, SystemExit) as raised:
            verdict, error = None, located(raised, self.file, self.line)
        return Outcome(self, verdict, error, time.perf_counter() - start)

    def __reduce__(self) -> tuple[Any, ...]:
        # A claim in a proof file or a notebook cannot be imported by name, so it travels by value.
        return _unpickled, (pickling.dumps(vars(self)),)


def _unpickled(fields: bytes) -> Claim:
    return Claim(**pickle.loads(fields))


@dataclass(frozen=True)
class Outcome:
    """What became of a claim. It is true only if it is as expected.

    `lean` is what Lean made of it, if Lean was asked.
    """

    claim: Claim
    verdict: Verdict | None
    error: str | None
    seconds: float
    lean: Any = None

    @property
    def status(self) -> str:
        return "error" if self.verdict is None else self.verdict.status

    @property
    def parts(self) -> tuple[Verdict, ...]:
        """The verdict on each of the claim's laws, even if it has only one."""
        return () if self.verdict is None else self.verdict.parts or (self.verdict,)

    @property
    def named_parts(self) -> list[tuple[str, Verdict]]:
        """Each of the parts, after the name or the number of its law."""
        return [
            ((part.law is not None and part.law.name) or f"law {number}", part)
            for number, part in enumerate(self.parts, 1)
        ]

    @property
    def as_expected(self) -> bool:
        parts = self.parts if self.claim.each else ()
        return {self.status, *(part.status for part in parts)} == {self.claim.expect}

    def __bool__(self) -> bool:
        return self.as_expected

    def __repr__(self) -> str:
        surprise = "" if self else f" (expected: {self.claim.expectation})"
        statuses = [part.status for part in self.parts]
        mixed = f" [{', '.join(statuses)}]" if len(set(statuses)) > 1 else ""
        return f"{self.claim.name}{surprise}{mixed}: {self.error or self.verdict}"


def claim(
    name: str, expect: str = "proved", source: str = "", *, each: bool = False
) -> Callable[[Callable[[], Any]], Claim]:
    """Declare a claim for `symcat verify` and pytest. Its docstring is its statement.

    A list of laws is refuted when any of them is. With `each`, every one of them must get the
    expected verdict.

    >>> import sympy as sp
    >>> @claim("squares-are-not-doubles", expect="refuted")
    ... def squares():
    ...     x = sp.Symbol("x")
    ...     return x**2, 2 * x
    >>> squares.check().as_expected
    True
    """
    if not isinstance(name, str) or not name.strip():
        raise SymcatError('A claim needs a name: write @claim("my-claim") above the function.')
    if expect not in _STATUSES:
        raise SymcatError(f"expect must be one of {', '.join(_STATUSES)}, not {expect!r}.")
    if not isinstance(each, bool):
        raise SymcatError(f"each must be True or False, not {each!r}.")

    def declare(function: Callable[[], Any]) -> Claim:
        code = getattr(function, "__code__", None)
        file, line = (code.co_filename, code.co_firstlineno) if code else ("<unknown>", 0)
        statement = inspect.getdoc(function) or ""
        modules = _running_modules()
        home = modules[0]["__file__"] if modules else ""
        made = Claim(name, expect, source, statement, file, line, function, each, home)
        for module in modules:
            module.setdefault(DECLARED, []).append(made)
        return made

    return declare


def _running_modules() -> list[dict[str, Any]]:
    """The globals of each file that is being imported or run, from the innermost to the script.

    The script is left out, since it runs for as long as the process does.
    """
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    found = {id(x.f_globals): x.f_globals for x in frames if x.f_code.co_name == "<module>"}
    return [x for x in found.values() if x.get("__file__") and x.get("__name__") != "__main__"]


def located(error: BaseException, file: str, line: int) -> str:
    """An error with the last line of the user's file that led to it."""
    lines = [
        frame.lineno
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename == file
    ]
    if isinstance(error, SyntaxError) and error.filename == file:
        lines.append(error.lineno)
    kind = "" if isinstance(error, SymcatError) else f"{type(error).__name__}: "
    return f"{file}:{lines[-1] if lines else line}: {kind}{error}"

"""Claims: named laws with the verdicts that they should get, and the files that hold them."""

import inspect
import runpy
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from symcat.errors import SymcatError
from symcat.prover.verdict import Verdict
from symcat.prover.verification import verify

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
        """Verify it. An exception in the claim's own code is reported, not raised."""
        start = time.perf_counter()
        try:
            laws = self.function()
            if self.each and isinstance(laws, tuple) and all(isinstance(x, tuple) for x in laws):
                laws = list(laws)  # two pairs are then two laws, not the sides of one
            verdict, error = verify(laws, timeout=timeout), None
        except (Exception, SystemExit) as raised:
            verdict, error = None, _located(raised, self.file, self.line)
        return Outcome(self, verdict, error, time.perf_counter() - start)

    def __reduce__(self) -> tuple[Any, ...]:
        # A claim in a proof file or a notebook cannot be imported by name, so it travels by value.
        return cloudpickle.loads, (cloudpickle.dumps(_ByValue(vars(self))),)


class _ByValue(dict[str, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return Claim, tuple(self.values())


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
    """Declare a claim for `symcat verify`. Its docstring is its statement.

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
        made = Claim(name, expect, source, statement, file, line, function, each)
        if (found := _loading.get()) is not None:
            found.append(made)
        return made

    return declare


# While a file runs, the claims that it declares, even those in loops or under one function name.
_loading: ContextVar[list[Claim] | None] = ContextVar("loading", default=None)


def catalogue() -> Path:
    """The folder of built-in claims: inside an installed package, or beside a checked-out one."""
    package = Path(__file__).parents[2]
    return package / "proofs" if (package / "proofs").is_dir() else package.parent / "proofs"


def load(paths: Sequence[Path | str] = ()) -> list[Claim]:
    """The claims in some files and folders, or the catalogue's. The files are run as Python."""
    files: dict[Path, None] = {}
    for path in map(Path, paths or [catalogue()]):
        if not path.exists():
            raise SymcatError(f"{path} does not exist. Give a Python file of claims, or a folder.")
        if path.is_file() and path.suffix != ".py":
            raise SymcatError(f"{path} is not a Python file. Claims live in files named *.py.")
        found = sorted(path.rglob("*.py")) if path.is_dir() else []
        visible = [x for x in found if not any(p[0] in "._" for p in x.relative_to(path).parts)]
        files |= dict.fromkeys(file.resolve() for file in (visible if path.is_dir() else [path]))
    claims: dict[str, Claim] = {}
    for made in (made for file in files for made in _declared_in(file)):
        first = claims.setdefault(made.name, made)
        if first is not made:
            raise SymcatError(
                f"Two claims are named {made.name!r}: at {first.file}:{first.line} and "
                f"{made.file}:{made.line}. Rename one."
            )
    if not claims:
        raise SymcatError(
            f"No claims in {', '.join(map(str, paths))}. Mark a function with @symcat.claim(name)."
        )
    return list(claims.values())


def _declared_in(file: Path) -> list[Claim]:
    found: list[Claim] = []
    token = _loading.set(found)
    try:
        with _importing_beside(file), redirect_stdout(sys.stderr):
            runpy.run_path(str(file), run_name="__proof__")
    except (Exception, SystemExit) as raised:
        raise SymcatError(_located(raised, str(file), 1)) from raised
    finally:
        _loading.reset(token)
    # Claims that came from importing a neighbour belong to the neighbour.
    neighbours = {str(other) for other in file.parent.glob("[!_]*.py")} - {str(file)}
    return [made for made in found if made.file not in neighbours]


@contextmanager
def _importing_beside(file: Path) -> Iterator[None]:
    """Let a proof file import its neighbours, as a script can.

    They are then forgotten, so that they travel to workers by value, and another folder may have
    its own of the same names.
    """
    before = set(sys.modules)
    sys.path.insert(0, str(file.parent))
    try:
        yield
    finally:
        sys.path.remove(str(file.parent))
        for name in sys.modules.keys() - before:
            if getattr(sys.modules[name], "__file__", None) == str(file.with_name(f"{name}.py")):
                del sys.modules[name]


def _located(error: BaseException, file: str, line: int) -> str:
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

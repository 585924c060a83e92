"""Checking many claims, here or on any executor."""

import multiprocessing
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

from symcat.errors import SymcatError
from symcat.prover.claims.declaration import Claim, Outcome


class Outcomes(Iterator[Outcome]):
    """Outcomes, worked out as they are asked for. It is true only if all are as expected."""

    def __init__(self, running: Generator[Outcome, None, None], total: int) -> None:
        self._running, self._total = running, total
        self._ahead: deque[Outcome] = deque()  # what a truth test worked out, yet to be handed out
        self._passed, self._surprise, self._spent = 0, "", False

    def _advance(self) -> bool:
        outcome = next(self._running, None)
        if outcome is not None:
            self._ahead.append(outcome)
            self._passed += outcome.as_expected
            self._surprise = self._surprise or ("" if outcome else repr(outcome))
        return outcome is not None

    def __next__(self) -> Outcome:
        if self._ahead or self._advance():
            return self._ahead.popleft()
        self._spent = True
        raise StopIteration

    def __iter__(self) -> "Outcomes":
        # A second pass would be empty, and all() of nothing would hide the surprise.
        if self._spent and self._surprise:
            raise SymcatError(
                "These outcomes were already read. To read them twice, keep list(check(...)). "
                f"One was not as expected: {self._surprise}"
            )
        return self

    def __bool__(self) -> bool:
        while self._advance():
            pass
        return self._passed == self._total

    def close(self) -> None:
        """Give up the claims that have not run."""
        self._running.close()

    def __repr__(self) -> str:
        tally = f"{self._passed} of {self._total} claims checked and as expected"
        return f"<{'; '.join(filter(None, [tally, self._surprise]))}>"


def check(
    claims: Iterable[Claim] | Claim,
    *,
    jobs: int = 1,
    executor: Executor | str | None = None,
    timeout: float | None = None,
) -> Outcomes:
    """For each claim in order, an outcome with its `claim`, `status`, `as_expected`, `verdict`,
    `parts`, `error` and `seconds`. An outcome is true only if it is as expected, and the iterator
    only if they all are.

    They run in `jobs` processes, or on any `concurrent.futures` executor, or on the Dask scheduler
    at an address. A claim that raises, or whose worker dies, is an error; the others still run.

    >>> import sympy as sp
    >>> from symcat import claim
    >>> x = sp.Symbol("x")
    >>> square = claim("square")(lambda: ((x + 1) ** 2, x**2 + 2 * x + 1))
    >>> [outcome.status for outcome in check([square])]
    ['proved']
    >>> assert check([square])
    """
    claims = [claims] if isinstance(claims, Claim) else list(claims)
    if not claims:
        raise SymcatError("Nothing to check. Give at least one claim made by @claim(name).")
    if strangers := [x for x in claims if not isinstance(x, Claim)]:
        raise SymcatError(f"check takes claims made by @claim(name), not {strangers[0]!r}.")
    if not isinstance(jobs, int) or jobs < 1:
        raise SymcatError(f"jobs must be a positive integer, not {jobs!r}.")
    if executor is None:
        here = (claim.check(timeout) for claim in claims)
        return Outcomes(_in_processes(claims, jobs, timeout) if jobs > 1 else here, len(claims))
    if not isinstance(executor, Executor | str):
        raise SymcatError(
            f"executor must be an Executor or a scheduler's address, not {executor!r}."
        )
    return Outcomes(_on_executor(claims, executor, timeout), len(claims))


def _on_executor(
    claims: list[Claim], where: Executor | str, timeout: float | None
) -> Generator[Outcome, None, None]:
    with _connected(where) as executor:
        yield from map(_or_error, claims, _results(claims, executor, timeout))


def _in_processes(
    claims: list[Claim], jobs: int, timeout: float | None
) -> Generator[Outcome, None, None]:
    while claims:
        # One death breaks a whole pool. The first claim that it cost runs alone, to see whether it
        # was the cause, and the rest go to a new pool.
        with _pool(min(jobs, len(claims))) as pool:
            for result in _results(claims, pool, timeout):
                claim, *claims = claims
                if not isinstance(result, BrokenExecutor):
                    yield _or_error(claim, result)
                    continue
                with _pool(1) as alone:
                    yield from _on_executor([claim], alone, timeout)
                break


def _pool(workers: int) -> Executor:
    return ProcessPoolExecutor(workers, mp_context=multiprocessing.get_context("spawn"))


def _results(claims: list[Claim], executor: Executor, timeout: float | None) -> Iterator[Any]:
    """Each claim's outcome, or the exception that stands in its way."""
    futures: list[Any] = []
    try:
        for claim in claims:
            try:
                futures.append(executor.submit(_checked, claim, timeout))
            except Exception as error:
                futures.append(error)
        for future in futures:
            yield future if isinstance(future, Exception) else future.exception() or future.result()
    finally:
        for future in futures:
            if not isinstance(future, Exception):
                future.cancel()


def _checked(claim: Claim, timeout: float | None) -> tuple[Any, ...]:
    outcome = claim.check(timeout)
    return outcome.verdict, outcome.error, outcome.seconds


def _or_error(claim: Claim, result: Any) -> Outcome:
    if isinstance(result, BaseException):
        cause = f"{type(result).__name__}: {result!s:.200}"
        return Outcome(claim, None, f"{claim.file}:{claim.line}: its worker failed ({cause})", 0.0)
    return Outcome(claim, *result)


@contextmanager
def _connected(where: Executor | str) -> Iterator[Executor]:
    if isinstance(where, Executor):
        yield where
        return
    try:
        from distributed import Client
    except ImportError:
        raise SymcatError("A scheduler needs Dask. Install symcat with its `dask` extra.") from None
    try:
        client = Client(where, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SymcatError(f"No Dask scheduler answers at {where}: {error}") from error
    with client:
        yield client.get_executor(pure=False)

"""Checking many claims, here or on any executor."""

import multiprocessing
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

from symcat.errors import SymcatError
from symcat.prover.claims.declaration import Claim, Outcome


def check(
    claims: Iterable[Claim],
    *,
    jobs: int = 1,
    executor: Executor | str | None = None,
    timeout: float | None = None,
) -> Iterator[Outcome]:
    """For each claim in order, an outcome with its `claim`, `status`, `as_expected`, `verdict`,
    `error` and `seconds`.

    They run in `jobs` processes, or on any `concurrent.futures` executor, or on the Dask scheduler
    at an address. A claim that raises, or whose worker dies, is an error; the others still run.

    >>> import sympy as sp
    >>> from symcat import claim
    >>> x = sp.Symbol("x")
    >>> square = claim("square")(lambda: ((x + 1) ** 2, x**2 + 2 * x + 1))
    >>> [outcome.status for outcome in check([square])]
    ['proved']
    """
    claims = list(claims)
    if strangers := [x for x in claims if not isinstance(x, Claim)]:
        raise SymcatError(f"check takes claims made by @claim(name), not {strangers[0]!r}.")
    if not isinstance(jobs, int) or jobs < 1:
        raise SymcatError(f"jobs must be a positive integer, not {jobs!r}.")
    if executor is None:
        return (
            _in_processes(claims, jobs, timeout) if jobs > 1 else (c.check(timeout) for c in claims)
        )
    if not isinstance(executor, Executor | str):
        raise SymcatError(
            f"executor must be an Executor or a scheduler's address, not {executor!r}."
        )
    return _on_executor(claims, executor, timeout)


def _on_executor(
    claims: list[Claim], where: Executor | str, timeout: float | None
) -> Iterator[Outcome]:
    with _connected(where) as executor:
        yield from map(_or_error, claims, _results(claims, executor, timeout))


def _in_processes(claims: list[Claim], jobs: int, timeout: float | None) -> Iterator[Outcome]:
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

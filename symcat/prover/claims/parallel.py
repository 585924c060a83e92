"""Checking many claims: here, in processes, or on any executor."""

import pickle
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache, partial
from typing import Any

from symcat.errors import SymcatError
from symcat.prover.claims import pickling
from symcat.prover.claims.declaration import Claim, Outcome
from symcat.prover.claims.loading import Loaded, Reference
from symcat.prover.claims.workers import Failed, Overran, Workers, is_worker
from symcat.prover.verification import check_limits

_GRACE = 2  # seconds past the timeout for a worker to stop by itself and send its verdict

_Running = Generator[Outcome, None, None]


class Outcomes(Iterator[Outcome]):
    """Outcomes, worked out as they are asked for. It is true only if all are as expected."""

    def __init__(self, running: _Running, total: int) -> None:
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
    Each has `timeout` seconds for its own code and its proof.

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
    if not isinstance(executor, Executor | str | None):
        raise SymcatError(
            f"executor must be an Executor or a scheduler's address, not {executor!r}."
        )
    check_limits(timeout, None)
    if executor is not None:
        return Outcomes(_on_executor(claims, executor, timeout), len(claims))
    # Only a process can be killed whatever it does, and a proof file runs the same in any.
    may_kill = timeout is not None and all(map(_reference, claims))
    # A worker imports the claims' modules. One that checks as it is imported must start no more.
    if (jobs > 1 or may_kill) and not is_worker():
        return Outcomes(_in_processes(claims, jobs, timeout), len(claims))
    return Outcomes((claim.check(timeout) for claim in claims), len(claims))


def _in_processes(claims: list[Claim], jobs: int, timeout: float | None) -> _Running:
    with ThreadPoolExecutor(jobs) as threads, closing(Workers()) as workers:

        def submit(claim: Claim) -> Future[Any]:
            request = _request(_reference(claim) or claim, timeout)
            return threads.submit(workers.call, request, timeout and timeout + _GRACE)

        yield from _in_order(claims, submit, timeout)


def _on_executor(claims: list[Claim], where: Executor | str, timeout: float | None) -> _Running:
    run = uuid.uuid4().hex
    with _connected(where) as executor:

        def submit(claim: Claim) -> Future[Any]:
            if isinstance(executor, ThreadPoolExecutor):
                return executor.submit(claim.check, timeout)
            try:
                request = _request(claim, timeout)
            except SymcatError:
                if (reference := _reference(claim)) is None:
                    raise
                request = _request(reference, timeout)  # for workers that see the same files
            return executor.submit(_isolated, run, request, timeout and timeout + _GRACE)

        yield from _in_order(claims, submit, timeout)


def _isolated(run: str, request: bytes, seconds: float | None) -> bytes:
    """An executor's task. A crash in its own process would cost the other tasks there."""
    return _workers_for(run).call(request, seconds)


@lru_cache(8)
def _workers_for(run: str) -> Workers:
    """Each run has its own, which import the user's modules as they then are. They end if idle."""
    return Workers()


def _reference(claim: Claim) -> Reference | None:
    function = claim.function
    return Reference(function.files, claim.name) if isinstance(function, Loaded) else None


def _request(claim: Any, timeout: float | None) -> bytes:
    """A pickled call that checks a claim, or the claim of a reference."""
    try:
        return pickle.dumps(partial(_reply, claim, timeout))
    except Exception as error:
        raise SymcatError(
            f"it cannot be sent to a worker ({error}). Make that value inside the claim"
        ) from error


def _reply(claim: Claim, timeout: float | None) -> bytes:
    outcome = claim.check(timeout)
    return pickling.dumps((outcome.verdict, outcome.error, outcome.seconds))


def _in_order(
    claims: list[Claim], submit: Callable[[Claim], Future[Any]], timeout: float | None
) -> _Running:
    with ExitStack() as unfinished:
        futures = []
        for claim in claims:
            try:
                future = submit(claim)
            except Exception as error:
                (future := Future()).set_exception(error)
            unfinished.callback(future.cancel)
            futures.append(future)
        for claim, future in zip(claims, futures, strict=True):
            yield _outcome(claim, future, timeout)


def _outcome(claim: Claim, future: Future[Any], timeout: float | None) -> Outcome:
    seconds = 0.0
    try:
        result = future.result()
        return result if isinstance(result, Outcome) else Outcome(claim, *pickle.loads(result))
    except CancelledError:
        cause = "it was cancelled, as when a cluster closes. Check it again on one that is running"
    except Overran:
        seconds = (timeout or 0) + _GRACE
        cause = f"the timeout of {timeout} s passed, and its worker had to be killed"
    except SymcatError as error:
        cause = str(error)
    except Exception as error:
        kind = "" if isinstance(error, Failed) else f"{type(error).__name__}: "
        cause = f"its worker failed ({kind}{error!s:.300})"
    return Outcome(claim, None, f"{claim.file}:{claim.line}: {cause}", seconds)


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

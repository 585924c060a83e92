"""Processes that each run one call at a time, so that a crash or a kill costs only that call.

`multiprocessing` and loky will not do: neither starts a process from within one of Dask's workers,
which are daemons. A worker runs this file as a script, and so never the user's main script. It
imports nothing of symcat until it has its parent's `sys.path`.
"""

import io
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import IO, Any

_IDLE = 30  # seconds after which a worker with nothing to do ends


class Failed(Exception):
    """A call gave no result. The message says why."""


class Overran(Failed):
    """A call took too long, and its worker was killed."""


class _Died(Failed):
    pass


def is_worker() -> bool:
    return getattr(sys.modules["__main__"], "__file__", None) == __file__


class Workers:
    """As many workers as there are threads in `call` at once."""

    def __init__(self) -> None:
        self._all: list[_Worker] = []
        self._idle: list[_Worker] = []
        self._lock, self._is_closed = threading.Lock(), False

    def call(self, request: bytes, seconds: float | None) -> bytes:
        """The result of a pickled function, which has so long once it has been unpickled.

        A death may be the doing of an earlier call, or of the system, so a new worker tries again.
        """
        with suppress(_Died):
            return self._call(self._taken(may_reuse=True), request, seconds)
        return self._call(self._taken(may_reuse=False), request, seconds)

    def _taken(self, *, may_reuse: bool) -> "_Worker":
        with self._lock:
            if self._is_closed:
                raise Failed("the workers were closed")
            self._idle = [worker for worker in self._idle if worker.is_alive]
            if may_reuse and self._idle:
                return self._idle.pop()
            self._all.append(worker := _Worker())
            return worker

    def _call(self, worker: "_Worker", request: bytes, seconds: float | None) -> bytes:
        try:
            return worker.call(request, seconds)
        finally:
            with self._lock:
                self._idle.append(worker)

    def close(self) -> None:
        """Kill the workers, whatever they are doing."""
        with self._lock:
            self._is_closed = True
        for worker in self._all:
            worker.kill()


class _Worker:
    """A reply is a kind and a content. After "started" comes "returned", or "spent" for a result
    from a worker that must not be used again, or one of the `_FAILURES`."""

    def __init__(self) -> None:
        command = [sys.executable, "-u", "-P", __file__, *map(str, sys.path)]
        pipe = subprocess.PIPE
        self._process: Any = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
        self._replies: SimpleQueue[Any] = SimpleQueue()
        _start(_receive, self._process.stdout, self._replies, self._ended)
        self._relay = _start(_relay, self._process.stderr)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, request: bytes, seconds: float | None) -> bytes:
        with suppress(OSError, ValueError):  # the reply tells of a death
            _send(self._process.stdin, request)
        kind, content = self._replies.get()
        if kind == "started":
            try:
                kind, content = self._replies.get(
                    timeout=seconds and min(float(seconds), threading.TIMEOUT_MAX)
                )
            except Empty:
                kind, content = "overran", "it would not stop"
        if kind != "returned":
            self.kill()
        if kind in _FAILURES:
            raise _FAILURES[kind](content)
        return content

    def _ended(self) -> None:
        status = self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()
        cause = f"exited with status {status}" if status >= 0 else f"got signal {-status}"
        self._replies.put(("died", f"the process {cause}"))

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._relay.join(1)  # a process that the call started may hold the pipe open


_FAILURES = {"raised": Failed, "overran": Overran, "died": _Died}


def _start(function: Callable[..., None], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _send(pipe: IO[bytes], message: Any) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _receive(pipe: IO[bytes], messages: SimpleQueue[Any], at_end: Callable[[], None]) -> None:
    with pipe, suppress(EOFError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(pipe))
    at_end()


def _relay(pipe: IO[bytes]) -> None:
    """Pass what a worker prints to `sys.stderr`, which in a notebook or a test is not a file."""
    with io.TextIOWrapper(pipe, "utf-8", "backslashreplace") as lines:
        for line in lines:
            with suppress(AttributeError, OSError, ValueError):
                sys.stderr.write(line)


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C is the parent's to report
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    sys.stdout, sys.path[:], sys.argv[1:] = sys.stderr, sys.argv[1:], []
    requests: SimpleQueue[bytes] = SimpleQueue()
    _start(_receive, incoming, requests, partial(os._exit, 0))  # no worker outlives its parent
    with suppress(Empty, BrokenPipeError):
        while True:
            _answer(requests.get(timeout=_IDLE), outgoing)


def _answer(request: bytes, pipe: IO[bytes]) -> None:
    try:
        function = pickle.loads(request)
        threads = threading.active_count()
        _send(pipe, ("started", None))
        result = function()
        # A thread that the call left running could disturb the next call.
        reply = "returned" if threading.active_count() <= threads else "spent", result
    except BaseException as error:
        reply = "raised", f"{type(error).__name__}: {error}"
    _send(pipe, reply)


if __name__ == "__main__":
    _serve()
    os._exit(0)

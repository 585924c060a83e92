"""A time limit on a user's code, which never calls the prover's `checkpoint`."""

import ctypes
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from types import TracebackType
from typing import Any

from symcat.errors import SymcatError

_UNWINDING = 0.1  # seconds for a stopped function's `finally` clauses


def within(seconds: float, function: Callable[[], Any]) -> Any:
    """What a function returns in time, or else an error with the traceback of where it was.

    It runs in a thread of its own, so this needs no signal, and need not wait for a call that
    blocks. A late function gets a `SystemExit` at its next line of Python.
    """
    result: Future[Any] = Future()

    def run() -> None:
        try:
            result.set_result(function())
        except BaseException as raised:
            result.set_exception(raised)

    thread = threading.Thread(target=copy_context().run, args=[run], daemon=True)
    thread.start()
    try:
        wait([result], min(float(seconds), threading.TIMEOUT_MAX))
        place = _traceback(thread)
        if not result.done():
            message = f"the timeout of {seconds} s passed before the claim returned its laws"
            raise SymcatError(message).with_traceback(place)
        return result.result()
    finally:
        if not result.done():
            identity = ctypes.c_ulong(thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(identity, ctypes.py_object(SystemExit))
        thread.join(_UNWINDING)


def _traceback(thread: threading.Thread) -> TracebackType | None:
    found, innermost = None, sys._current_frames().get(thread.ident or 0)
    for frame, line in traceback.walk_stack(innermost) if innermost else ():
        found = TracebackType(found, frame, frame.f_lasti, line or frame.f_code.co_firstlineno)
    return found

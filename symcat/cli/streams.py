"""Standard output and error as every command needs them."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO


@contextmanager
def lenient() -> Iterator[None]:
    """Escape what an encoding lacks, and drop what has no reader, so that a command finishes."""
    with redirect_stdout(_lenient(sys.stdout)), redirect_stderr(_lenient(sys.stderr)):
        yield


def _lenient(stream: TextIO) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.flush()
    sink: Any = _Sink(stream.buffer)
    return io.TextIOWrapper(sink, stream.encoding, "backslashreplace", write_through=True)


class _Sink(io.RawIOBase):
    def __init__(self, target: Any) -> None:
        self._target = target

    def write(self, data: Any) -> int:
        try:
            self._target.write(data)
            self._target.flush()
        except BrokenPipeError:
            # What is still in the buffer would fail again at exit, and change the status.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self.fileno())
        return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._target.fileno()

    def isatty(self) -> bool:
        return self._target.isatty()


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Divert standard output, even that of a subprocess or of code that holds the stream."""
    streams = [x for x in (sys.stdout, sys.__stdout__) if x is not None]
    with ExitStack() as undo:
        with suppress(OSError):  # a process may be started without one of the two
            undo.callback(os.close, saved := os.dup(1))
            undo.callback(os.dup2, saved, 1)
            os.dup2(2, 1)
        for stream in streams:
            undo.callback(stream.flush)
        with redirect_stdout(sys.stderr):
            yield

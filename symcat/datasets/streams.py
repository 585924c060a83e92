"""Bytes from files that may be compressed, damaged, or far larger than they look."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, cast

import numpy as np
from numpy.typing import NDArray

from symcat.errors import SymcatError

MAX_BYTES = 2 << 30
MAX_EXPANSION = 200  # real digits compress about 5 times, and deflate can reach 1,000
SMALL = 64 << 20  # bytes allocated without checking a header's size; MNIST's images take 45 MiB
CHUNK = 1 << 20

FETCH_AGAIN = "Delete it and fetch it again."


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Report whatever goes wrong with the bytes of `path` as the user's error."""
    try:
        yield
    except EOFError as error:
        raise SymcatError(f"{path} is truncated. {FETCH_AGAIN}") from error
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise SymcatError(f"{path} is damaged or truncated ({error}). {FETCH_AGAIN}") from error
    except OSError as error:
        raise SymcatError(
            f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions."
        ) from error
    except MemoryError as error:
        raise SymcatError(
            f"{path} does not fit in memory. Free some, or use fewer examples."
        ) from error


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """The contents of a file, gzipped or not."""
    with reading(path), path.open("rb") as file, unpacking(file, path) as stream:
        yield stream


@contextmanager
def unpacking(file: IO[bytes], source: Path | str) -> Iterator[IO[bytes]]:
    """An open file's contents. Its first bytes say whether it is gzipped, since names often lie."""
    file.seek(0)
    compressed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    with (
        cast(IO[bytes], gzip.GzipFile(fileobj=file)) if compressed else nullcontext(file) as stream
    ):
        start = stream.read(256).removeprefix(b"\xef\xbb\xbf").lstrip().lower()
        if start.startswith((b"<!doctype", b"<html", b"<head", b"<?xml")):
            raise SymcatError(
                f"{source} is a web page, as a failed download leaves behind. {FETCH_AGAIN}"
            )
        if start.startswith(b"version https://git-lfs"):
            raise SymcatError(f"{source} is only a Git LFS pointer. Run `git lfs pull`.")
        stream.seek(0)
        yield stream


def _check_size(size: int, stored: int, source: Path | str) -> None:
    """Refuse to draw `size` bytes from a file of `stored` bytes, if that is past the limits."""
    if size > MAX_BYTES:
        raise SymcatError(
            f"{source} holds more than the limit of {MAX_BYTES >> 30} GiB. "
            "Use fewer examples, or save them as uint8."
        )
    if size > max(SMALL, MAX_EXPANSION * stored):
        raise SymcatError(
            f"{source} would unpack to over {MAX_EXPANSION} times its size, which "
            f"digits never do: it is truncated, damaged or a decompression bomb. {FETCH_AGAIN}"
        )


def check_whole(stream: IO[bytes], path: Path) -> None:
    """Hold a file that does not state its size to the limits, before any of it is kept."""
    while stream.read(CHUNK):
        consumed = os.lseek(stream.fileno(), 0, os.SEEK_CUR)  # so that a bomb shows at its start
        _check_size(stream.tell(), consumed, path)
    stream.seek(0)


def read_rest(stream: IO[bytes], size: int, stored: int, source: Path | str) -> NDArray[np.uint8]:
    """The rest of a stream, which a header says is `size` bytes long."""
    _check_size(size, stored, source)
    if size > SMALL:  # see that it is all there before finding room for it
        start = stream.tell()
        for _ in _chunks(stream, size, source):
            pass
        stream.seek(start)
    data = np.empty(size, np.uint8)
    for offset, chunk in _chunks(stream, size, source):
        data[offset : offset + len(chunk)] = np.frombuffer(chunk, np.uint8)
    return data


def _chunks(stream: IO[bytes], size: int, source: Path | str) -> Iterator[tuple[int, bytes]]:
    offset = 0
    while offset < size:
        chunk = stream.read(min(CHUNK, size - offset))
        if not chunk:
            raise SymcatError(
                f"{source} is truncated: its header promises {size:,} bytes of data "
                f"but {offset:,} follow. {FETCH_AGAIN}"
            )
        yield offset, chunk
        offset += len(chunk)
    if stream.read(1):  # reaching the end also makes gzip and zip compare their checksums
        raise SymcatError(
            f"{source} holds more than the {size:,} bytes that its header promises. {FETCH_AGAIN}"
        )

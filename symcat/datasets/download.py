"""Fetching MNIST from its public mirrors.

Pooch makes the requests. Its `retrieve` is not used: that hashes a file as it was compressed, takes
a reply of any length, replaces a file whose hash differs, and leaves a partial one if it is killed.
"""

import hashlib
import io
from pathlib import Path
from typing import IO, Any

from symcat import files
from symcat.datasets.streams import CHUNK, SMALL, reading, unpacked, unpacking
from symcat.errors import SymcatError

MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
)
# SHA-256 of the unpacked bytes, which stay the same however a mirror or a proxy compresses them.
FILES = {
    "train images": (
        "train-images-idx3-ubyte.gz",
        "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    ),
    "train labels": (
        "train-labels-idx1-ubyte.gz",
        "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
    ),
    "test images": (
        "t10k-images-idx3-ubyte.gz",
        "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    ),
    "test labels": (
        "t10k-labels-idx1-ubyte.gz",
        "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
    ),
}
TIMEOUT = 30.0  # seconds of silence before the next mirror is tried


def cache_folder() -> Path:
    import pooch

    return Path(pooch.os_cache("symcat")) / "mnist"


def complete(folder: Path, present: dict[str, Path]) -> dict[str, Path]:
    """Fetch the IDX files that are not `present` into `folder`, and give all four by part."""
    # Fashion-MNIST has the same names and sizes, so its images would pass with MNIST's labels.
    for part, file in present.items():
        with unpacked(file) as stream:
            if _checksum(stream) != FILES[part][1]:
                raise SymcatError(
                    f"{file} is not MNIST's file of {part}: its checksum differs. "
                    "Move it away, or download to another folder."
                )
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        raise SymcatError(f"Cannot write to {folder}: {error}. Choose another folder.") from error
    found, mirrors = dict(present), list(MIRRORS)
    for part, (name, checksum) in FILES.items():
        if part not in found:
            found[part] = files.destination(folder / name)
            good = _fetch(found[part], checksum, mirrors)
            mirrors.sort(key=good.__ne__)  # wait for a silent mirror once, not four times
    return found


def _fetch(file: Path, checksum: str, mirrors: list[str]) -> str:
    """Create `file`, whole and checked or not at all, and say which mirror had it."""
    import pooch

    get = pooch.HTTPDownloader(timeout=TIMEOUT, chunk_size=1 << 16)
    failures = []
    for mirror in mirrors:
        try:
            get(mirror + file.name, reply := _Reply(), None)
            with reading("the reply"), unpacking(reply, "the reply") as stream:
                if _checksum(stream) != checksum:
                    raise SymcatError("its checksum differs")
        except (OSError, ValueError, SymcatError) as error:  # Requests' errors are OSErrors
            failures.append(f"\n  {mirror}: {str(error).partition('. ')[0]}")
        else:
            files.write(file, reply.getvalue())
            return mirror
    raise SymcatError(
        f"Cannot download {file.name}:{''.join(failures)}\n"
        f"Check the connection and try again, or put the file in {file.parent} yourself."
    )


def _checksum(stream: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while stream.tell() <= SMALL and (chunk := stream.read(CHUNK)):
        digest.update(chunk)
    return digest.hexdigest()


class _Reply(io.BytesIO):
    """Keeps a mirror that never stops sending from filling the memory."""

    def write(self, data: Any, /) -> int:
        if self.tell() + len(data) > SMALL:
            raise SymcatError(f"it sent more than the limit of {SMALL >> 20} MiB")
        return super().write(data)

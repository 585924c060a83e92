"""The files that a report links to, in a folder beside it.

Each is named after a digest of its content. So writing one changes nothing that an old report
shows, and a file that is still as symcat wrote it can be told from any other.
"""

import hashlib
import itertools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from symcat import files
from symcat.errors import SymcatError


class Attachments:
    def __init__(self, report: Path) -> None:
        self._report = Path(os.path.realpath(report))
        self._folder = self._report.with_name(f"{self._report.stem}_files")
        self._contents: dict[str, bytes] = {}

    def check(self) -> None:
        if os.path.lexists(self._folder) and not os.path.isdir(self._folder):
            raise SymcatError(
                f"The diagrams of {self._report.name!r} go in the folder {str(self._folder)!r}, "
                "but a file has that name. Move it, or choose another path."
            )

    def link(self, svg: str) -> str:
        """The address, from the report, at which `writing` will put this drawing."""
        content = f"{svg}\n".encode()
        names = (f"{_stem(content)}{f'-{k}' * (k > 1)}.svg" for k in itertools.count(1))
        name = next(
            name
            for name in names
            if not os.path.lexists(path := self._folder / name) or _read(path) == content
        )
        self._contents[name] = content
        return self._address(name)

    def _address(self, name: str) -> str:
        return f"{quote(os.fsencode(self._folder.name))}/{name}"

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Write the files, and take them back unless the report is then written too.

        If it is, the unedited files that only the report's old version linked to are removed.
        """
        links = re.escape(self._address("")).encode() + rb"(diagram-[-\da-f]+\.svg)"
        old = {name.decode() for name in re.findall(links, _read(self._report))}
        new = [name for name in self._contents if not os.path.lexists(self._folder / name)]
        was_there = os.path.lexists(self._folder)
        try:
            if new:
                files.folder(self._folder)
            for name in new:
                files.write(self._folder / name, self._contents[name])
            yield
        except BaseException:
            self._remove(new, with_folder=not was_there)
            raise
        stale = old - self._contents.keys()
        self._remove([x for x in stale if x.startswith(_stem(_read(self._folder / x)))], bool(old))

    def _remove(self, names: list[str], with_folder: bool) -> None:
        for name in names:
            with suppress(OSError):
                (self._folder / name).unlink()
        if with_folder:
            with suppress(OSError):  # it stays unless it is empty
                self._folder.rmdir()


def _stem(content: bytes) -> str:
    return f"diagram-{hashlib.sha256(content).hexdigest()[:16]}"


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError:
        return b""

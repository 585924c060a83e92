"""Keeping only the sections of a report that were asked for."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from symcat.display.document import plain
from symcat.display.document.blocks import Block, Figure, Paragraph, Section
from symcat.errors import SymcatError

SECTIONS = (
    *("summary", "statement", "diagram", "implementation", "error", "chain rule", "update"),
    *("request", "get", "put", "conventions", "proof", "witness", "notation"),
)
_OPENINGS = {"backward pass": "chain rule", "the witness": "witness", "to see it": "witness"}
_OPENINGS |= {name: name for name in SECTIONS}


def chosen(sections: Any) -> set[str]:
    """The names of sections, from one name, several, or None for all."""
    if sections is None:
        return set(SECTIONS)
    is_many = isinstance(sections, Collection) and not isinstance(sections, str)
    names = list(sections) if is_many else [sections]
    unknown = [x for x in names if not isinstance(x, str) or x.lower() not in SECTIONS]
    if unknown or not names:
        fault = f"There is no section {unknown[0]!r:.60}" if unknown else "No section was named"
        raise SymcatError(f"{fault}. The sections are {', '.join(map(repr, SECTIONS))}.")
    return {name.lower() for name in names}


def selected(blocks: Sequence[Block], names: Collection[str]) -> list[Block]:
    """Those blocks of a derivation or an argument that belong to one of these sections."""
    kept: list[Block] = []
    for block, name in zip(blocks, _names(blocks), strict=True):
        if isinstance(block, Section) and not name:  # one law of several
            inside = selected(block.blocks, names)
            kept += [replace(block, blocks=inside)] if inside or "statement" in names else []
        elif name in names:
            kept.append(block)
    return kept


def _names(blocks: Sequence[Block]) -> Iterator[str | None]:
    """What precedes the first section is the statement, and what follows the last, conventions."""
    loose = "statement"
    for before, block in zip((None, *blocks), blocks, strict=False):
        if isinstance(block, Section):
            title = plain.text(block.title).lower()
            name = next((own for x, own in _OPENINGS.items() if title.startswith(x)), None)
            loose = "conventions" if name and not block.folded else loose
            yield name
        elif isinstance(block, Figure) or (
            isinstance(block, Paragraph)
            and isinstance(before, Figure)
            and any(picture.hidden for picture in before.pictures)
        ):
            yield "diagram"
        else:
            yield loose

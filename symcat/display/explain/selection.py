"""Keeping only the sections of a report that were asked for."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, get_args

from symcat.display.document.blocks import Block, Figure, Kind, Paragraph, Section
from symcat.errors import SymcatError

SECTIONS = get_args(Kind)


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
    for block, kind in zip(blocks, _kinds(blocks), strict=True):
        if isinstance(block, Section) and not kind:  # one law of several
            inside = selected(block.blocks, names)
            kept += [replace(block, blocks=inside)] if inside or "statement" in names else []
        elif kind in names:
            kept.append(block)
    return kept


def _kinds(blocks: Sequence[Block]) -> Iterator[Kind | None]:
    """What precedes the first section is the statement, and what follows the last, conventions."""
    loose: Kind = "statement"
    for before, block in zip((None, *blocks), blocks, strict=False):
        if isinstance(block, Section):
            loose = "conventions" if block.kind else loose
            yield block.kind
        elif isinstance(block, Figure) or (
            isinstance(block, Paragraph)
            and isinstance(before, Figure)
            and any(picture.hidden for picture in before.pictures)
        ):
            yield "diagram"
        else:
            yield loose

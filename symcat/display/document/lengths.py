"""TeX's lengths."""

import re
from typing import Any

from symcat.errors import SymcatError

_POINTS = {"cm": 72.27 / 2.54, "mm": 72.27 / 25.4, "in": 72.27, "pt": 1, "pc": 12, "bp": 72.27 / 72}
_POINTS["em"] = 10


def ems(width: Any) -> float | None:
    """A width in ems of 10-point type.

    >>> ems("20pc"), ems(None)
    (24.0, None)
    """
    if width is None:
        return None
    match = isinstance(width, str) and re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]+)\s*", width)
    if not match or match[2] not in _POINTS:
        raise SymcatError(
            f'width must be a number and a unit, such as "8.5cm", not {width!r:.60}. The units are '
            f"{', '.join(_POINTS)}. In a paper, \\the\\columnwidth prints the width of a column."
        )
    points = float(match[1]) * _POINTS[match[2]]
    if not 5 <= round(points / _POINTS["cm"], 6) <= 100:
        raise SymcatError(f"width must be from 5cm to 100cm, not {width.strip():.60}.")
    return points / _POINTS["em"]

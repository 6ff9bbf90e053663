"""Markdown tables, padded so that they also read well in a terminal."""

import re
from collections.abc import Sequence


def escape(text: object) -> str:
    """Keeps a user's text from being read as markup. Brackets are harmless unless they make a link."""
    return re.sub(r"[\\|<*`$~&]|(?<=\])\(|\b_|_\b", r"\\\g<0>", " ".join(str(text).splitlines()))


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    cells = [[escape(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)

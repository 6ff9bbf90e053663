"""Markdown tables, padded so that they also read well in a terminal."""

import re
from collections.abc import Sequence

from tabulate import tabulate


def escape(text: object) -> str:
    """Keeps a user's text from being read as markup. Brackets are harmless unless they make a link."""
    return re.sub(r"[\\|<*`$~&]|(?<=\])\(|\b_|_\b", r"\\\g<0>", " ".join(str(text).splitlines()))


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    cells = [[escape(cell) for cell in row] for row in (header, *rows)]
    return tabulate(cells, headers="firstrow", tablefmt="github", disable_numparse=True)

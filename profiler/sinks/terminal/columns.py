"""A table whose cells wrap within their columns."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from textwrap import wrap

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from profiler.sinks.terminal.page import INDENT, Page

_GAP = 3
_WORD = re.compile(r"^ *\S+|\S+", re.MULTILINE)  # the first with its indent


def print_columns(page: Page, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A cell that begins with spaces keeps them."""
    table = [
        [" " * (len(cell) - len(cell.lstrip(" "))) + page.safe(cell) for cell in row]
        for row in (heads, *rows)
    ]
    widths = _widths(table, room=page.width - INDENT - _GAP * (len(heads) - 1))
    for number, row in enumerate(table):
        wrapped = (wrap(cell, width) for cell, width in zip(row, widths, strict=True))
        for parts in zip_longest(*wrapped, fillvalue=""):
            cells = (
                set_cell_size(part, max(width, cell_len(part)))
                for part, width in zip(parts, widths, strict=True)
            )
            page.line(Text(" " * INDENT + (" " * _GAP).join(cells), "" if number else "dim"))


def _widths(table: Sequence[Sequence[str]], room: int) -> list[int]:
    """Cells wrap between their words first. Only then is a long name cut across lines."""
    columns = list(zip(*table, strict=True))
    widths = [max(1, *map(cell_len, column)) for column in columns]
    words = [max(map(cell_len, _WORD.findall("\n".join(each))), default=1) for each in columns]
    for least in (words, [1] * len(widths)):
        while sum(widths) > room and widths != least:
            spare = (place for place, width in enumerate(widths) if width > least[place])
            widths[max(spare, key=widths.__getitem__)] -= 1
    return widths

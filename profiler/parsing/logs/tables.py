"""CSV and its kin: any delimiter, with or without titles, with cells that span lines."""

import csv
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

from profiler.model.errors import BadInput
from profiler.parsing.logs import fast, klog
from profiler.parsing.logs.entry import Entry
from profiler.parsing.logs.fields import holds_line, role_of
from profiler.parsing.logs.limits import MAX_LINE
from profiler.parsing.logs.stamps import STAMP
from profiler.parsing.logs.unwrap import Unwrapper
from profiler.parsing.patterns import regex

_TITLE = regex(r"(?:[@_]?[^\W\d][\w .@/\[\]()-]{0,100}(?:\[[^\]]{1,80}\])?)?")
_MOST_TITLE_ROWS = 30
_MOST_COLUMNS = 1000
_ROWS_AT_ONCE = 1000

csv.field_size_limit(MAX_LINE)


class Layout(NamedTuple):
    delimiter: str
    titles: list[str]
    first_row: int  # how many lines stand before the data
    padded: bool = False  # a space follows each delimiter
    column: int = 0  # where the log line is, if there are no titles


def layout_of(start: str) -> Layout | None:
    """How the text that begins so is laid out, if it is a table."""
    lines = start.split("\n", _MOST_TITLE_ROWS)[:-1]
    for index, line in enumerate(lines):
        if line.lstrip().startswith(("{", "[")):
            return None
        rows = sorted(((_split(line, each), each) for each in ",;\t|"), key=lambda r: -len(r[0]))
        if holds_line(line.replace('""', '"')):
            # Newest first, the rows of a stack stand above the first that has a header.
            first = next((n for n in range(index) if STAMP.match(lines[n].lstrip('"'))), index)
            return next(filter(None, (_untitled(*row, line, first) for row in rows)), None)
        cells, delimiter = rows[0]
        titles = [cell.strip() for cell in cells]
        if (
            all(map(_TITLE.fullmatch, titles))
            and "message" in map(role_of, titles)
            and not line.startswith("|")  # Markdown, whose cells are not quoted
            and (len(titles) > 1 or '\n"' in start)  # a heading alone does not make a table
        ):
            return Layout(delimiter, titles, index + 1, f"{delimiter} " in line)
    return None


def _untitled(cells: list[str], delimiter: str, line: str, index: int) -> Layout | None:
    """A row is a table's if the log line fills a cell, and is not merely last after a prefix."""
    for column, cell in enumerate(cells[:_MOST_COLUMNS]):
        if (klog.HEADER.match(cell) or cell.startswith('{"')) and holds_line(cell):
            quoted = '"' + cell.replace('"', '""') in line
            if delimiter == "\t":
                is_table = quoted or 0 < column < len(cells) - 1
            else:
                is_table = delimiter != "|" and (quoted or delimiter + cell in line)
            if is_table and '\\"' not in line.replace('\\""', ""):
                return Layout(delimiter, [], index, f'{delimiter} "{cell[:5]}' in line, column)
    return None


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:MAX_LINE]], delimiter=delimiter, skipinitialspace=True), [])


class _Row(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]


def read_table(
    lines: Iterable[str],
    layout: Layout,
    unwrapper: Unwrapper,
    spare: Callable[[list[str]], Iterable[bool]],
) -> Iterator[Entry]:
    """`lines` are those from the first row on. `spare` says which log lines may be left unread."""
    unwrapper.kinds["CSV"] = None
    roles = [role_of(title) for title in layout.titles]
    column = roles.index("message") if roles else layout.column
    pods = [place for place, role in enumerate(roles) if role in ("pod", "stream")]

    def read(row: _Row, _: str) -> list[Entry]:
        if cells := unwrapper.cells(_named(row.cells, layout)):
            each = (_down(unwrapper.cell(row.first_line, cell), row.last_line) for cell in cells)
            return list(chain.from_iterable(each))
        return [Entry(row.first_line, layout.delimiter.join(row.cells).rstrip(layout.delimiter))]

    def line_in(row: _Row) -> str:
        """With its pod before it, as kubectl would print it. Empty unless it fills its cell."""
        if row.first_line != row.last_line or len(row.cells) != max(len(roles), column + 1):
            return ""
        return " ".join([*map(row.cells.__getitem__, pods), row.cells[column]])

    rows = _rows(lines, layout)
    while part := list(islice(rows, _ROWS_AT_ONCE)):
        texts = list(map(line_in, part))
        yield from fast.read_wrapped(zip(part, texts, spare(texts), strict=False), read)


def _rows(lines: Iterable[str], layout: Layout) -> Iterator[_Row]:
    rows = csv.reader(
        (f"{line}\n" for line in lines), delimiter=layout.delimiter, skipinitialspace=layout.padded
    )
    number = layout.first_row + 1
    try:
        for row in rows:
            last = layout.first_row + rows.line_num
            if any(row) and row != layout.titles:
                yield _Row(number, last, row)
            number = last + 1
    except csv.Error as error:
        raise BadInput(
            f"the cell at line {number} is longer than the limit of 4 MiB; is a quote left open?"
        ) from error


def _down(entries: list[Entry], last_line: int) -> list[Entry]:
    """A cell's lines are lines of the file too, unless they were escaped in JSON."""
    for above, entry in pairwise(entries):
        entry.line = min(above.line + entry.glued, last_line)
    return entries


def _named(row: list[str], layout: Layout) -> dict[str, Any]:
    """The row as the object that it was flattened from: `a.b` is a field of `a`."""
    titles = layout.titles
    if not titles:
        cells = enumerate(row[:_MOST_COLUMNS])
        return {"message" if at == layout.column else str(at): cell for at, cell in cells}
    if (spare := len(row) - len(titles)) > 0 and any(row[len(titles) :]):
        # The message had delimiters in it and was not quoted.
        at = [role_of(title) for title in titles].index("message")
        glue = layout.delimiter + " " * layout.padded
        row = [*row[:at], glue.join(row[at : at + spare + 1]), *row[at + spare + 1 :]]
    fields: dict[str, Any] = {}
    for title, cell in zip(titles, row, strict=False):
        parent, dot, name = title.rpartition(".")
        if cell or role_of(title) == "message":
            (fields.setdefault(parent + dot, {}) if dot else fields)[name] = cell
    return fields

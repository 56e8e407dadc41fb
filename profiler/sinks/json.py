"""Writes the report as JSON, schema 1. A field of the type `Time` is written in RFC 3339."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Struct, structs

from profiler.model.figures import Basis, Time
from profiler.text import rfc3339

_ITEMS_AT_ONCE = 200
_AS_IT_IS = (str, str | None, tuple[str, ...], int, int | None, bool, Basis, Basis | None)


def encode(report: object) -> bytes:
    """Returns a report, a part of one or a list of them as one line."""
    return msgspec.json.encode(_plain(report)) + b"\n"


def in_parts(report: Struct) -> Iterator[bytes]:
    """Yields the same bytes as `encode`, without copying a week's iterations in memory."""
    converters = _converters(type(report))
    names = zip(report.__struct_fields__, report.__struct_encode_fields__, strict=True)
    for place, (name, key) in enumerate(names):
        yield (b"," if place else b"{") + f'"{key}":'.encode()
        value = getattr(report, name)
        if isinstance(value, tuple):
            yield b"["
            for first in range(0, len(value), _ITEMS_AT_ONCE):
                items = msgspec.json.encode(_plain(value[first : first + _ITEMS_AT_ONCE]))
                yield b"," * bool(first) + items[1:-1]
            yield b"]"
        else:
            convert = converters.get(name, _plain)
            yield msgspec.json.encode(None if value is None else convert(value))
    yield b"}\n"


def _plain(value: Any) -> Any:
    """Returns a copy that is only fit to be encoded, with its times as text and numbers rounded."""
    if isinstance(value, float):
        return round(value, 6)
    if isinstance(value, Struct):
        return _plain_structs(type(value), [value])[0]
    if isinstance(value, (tuple, list)):
        items: list[Any] = []
        for kind, alike in groupby(value, type):
            if issubclass(kind, Struct):
                items += _plain_structs(kind, alike)
            else:
                items += map(_plain, alike)
        return items
    return {key: _plain(item) for key, item in value.items()} if isinstance(value, dict) else value


def _plain_structs(kind: type[Struct], values: Iterable[Struct]) -> list[Struct]:
    copies = list(map(structs.replace, values))
    for name, convert in _converters(kind).items():
        for plain in copies:
            if (item := getattr(plain, name)) is not None:
                structs.force_setattr(plain, name, convert(item))
    return copies


@cache
def _converters(struct: type[Struct]) -> dict[str, Callable[[Any], Any]]:
    """Returns what converts each field that is not written as it is."""
    return {
        field.name: rfc3339 if field.type in (Time, Time | None) else _plain
        for field in structs.fields(struct)
        if field.type not in _AS_IT_IS
    }

"""Reads a list from the API one item at a time, so that its size costs no memory.

Pages alone would not do: the server ignores `limit` for a list that it serves from its cache.
"""

import asyncio
import codecs
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import msgspec
from msgspec import Struct

from profiler.sources.gaps import SourceError

Object = dict[str, Any]
Pause = Callable[[], Awaitable[None]]  # between two pieces of a list, so that other tasks run

NOT_THE_API = "the answer is not that of a Kubernetes API server"
_LONGEST = 2**23  # characters of one item; etcd refuses an object of over 1.5 MiB
_ITEMS = re.compile(r'"items"\s*:\s*\[')
_SEPARATOR = re.compile(r"[\s,]*")
_decode_first = json.JSONDecoder().raw_decode


class ListMetadata(Struct, rename={"version": "resourceVersion", "more": "continue"}):
    version: str
    more: str = ""


class _Envelope(Struct):
    metadata: ListMetadata


async def one_turn() -> None:
    await asyncio.sleep(0)


async def read_items(
    chunks: AsyncIterator[bytes], take: Callable[[Object], None], pause: Pause = one_turn
) -> ListMetadata:
    """Gives each item to `take` as soon as it is whole, and pauses after each chunk."""
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    head = rest = ""  # up to the items' opening bracket, and what is not yet taken
    async for chunk in chunks:
        rest += decode(chunk)
        if not head and (opening := _ITEMS.search(rest)):
            head, rest = rest[: opening.end()], rest[opening.end() :]
        if head:
            rest = _take_whole_items(rest, take)
        if len(rest) > _LONGEST:
            raise SourceError(NOT_THE_API)
        await pause()
    try:
        return msgspec.json.decode(head + rest, type=_Envelope).metadata
    except (msgspec.DecodeError, RecursionError):
        raise SourceError(NOT_THE_API) from None


def _take_whole_items(text: str, take: Callable[[Object], None]) -> str:
    """Returns the rest: an item that is still arriving, or what follows the last."""
    end = 0
    while (gap := _SEPARATOR.match(text, end)) and text.startswith("{", gap.end()):
        try:
            item, end = _decode_first(text, gap.end())
        except (ValueError, RecursionError):
            break
        take(item)
    return text[end:]

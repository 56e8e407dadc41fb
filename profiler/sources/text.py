"""Reads a file or stdin, plain or compressed, as text."""

import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase, IncrementalNewlineDecoder
from pathlib import Path
from typing import BinaryIO, Literal, cast

import webencodings

from profiler.model.errors import BadInput
from profiler.parsing.logs.limits import MAX_LINE
from profiler.remote.lean_imports import as_if_not_installed

STDIN = Path("-")
_CHUNK = 2**18


class TruncatedArchive(BadInput):
    """The archive was cut short. This is raised after its last whole line."""


def name_of(path: Path) -> str:
    return "stdin" if path == STDIN else str(path)


@contextmanager
def naming_the_file(path: Path) -> Iterator[None]:
    """Puts the file's name before any complaint about its content."""
    try:
        yield
    except BadInput as problem:
        raise type(problem)(f"{name_of(path)}: {problem}") from problem


def read_lines(path: Path) -> Iterator[str]:
    """Yields each line without its ending."""
    with naming_the_file(path):
        for block in read_blocks(path):
            yield from block[:-1].split("\n")


def read_blocks(
    path: Path, reached: Callable[[int], None] | None = None
) -> Generator[str, None, None]:
    """Yields blocks of whole lines, and calls `reached` with each block's offset on disk."""
    newlines = IncrementalNewlineDecoder(None, translate=True)
    rest = ""
    for text, offset in _read_text(path):
        text = rest + newlines.decode(text)
        first_end = text.find("\n")
        if (first_end if first_end >= 0 else len(text)) > MAX_LINE:
            hint = "; if it is JSON, spread it over lines with `jq .`" if text[0] in "[{" else ""
            raise BadInput(f"a line is longer than the limit of 4 MiB{hint}")
        end = text.rfind("\n") + 1
        rest = text[end:]
        if reached:
            reached(offset)
        if end:
            yield text[:end]
    if rest:
        yield rest + "\n"


def open_compressed(file: BinaryIO, mode: Literal["rb", "wb"]) -> BinaryIO:
    """Opens a file to read it whether it is compressed or not, or to write it as quick gzip."""
    # xopen takes 2 MB, which `run` does not need. It uses isal for gzip, and zlib-ng is slow to
    # import.
    with as_if_not_installed("zlib_ng"):
        from xopen import xopen

    return xopen(file, mode, compresslevel=1, threads=0, format="gz" if mode == "wb" else None)


def _read_text(path: Path) -> Iterator[tuple[str, int]]:
    with ExitStack() as stack:
        try:
            raw = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
        except OSError as error:
            raise BadInput(f"cannot be read: {error.strerror}") from error
        try:
            plain = stack.enter_context(open_compressed(raw, "rb"))
            texts, _ = webencodings.iter_decode(_chunks(plain), "utf-8")
            for text in texts:
                yield text, raw.tell() if raw.seekable() else 0
        except EOFError as error:
            raise TruncatedArchive(
                "the archive is truncated; download or compress it again"
            ) from error
        except Exception as error:  # Each decompressor has its own class of error.
            raise BadInput(f"cannot be read or unpacked: {error}") from error


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    pieces, size = list[bytes](), 0
    try:
        # `read` gives nothing if it meets the end of a truncated archive on the way.
        while piece := cast(BufferedIOBase, file).read1(_CHUNK):
            pieces.append(piece)
            if (size := size + len(piece)) >= _CHUNK:
                yield b"".join(pieces)
                pieces, size = [], 0
    except EOFError:
        yield b"".join(pieces)
        raise
    yield b"".join(pieces)

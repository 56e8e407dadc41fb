"""Reads the bearer token for Grafana, Jaeger or Tempo."""

import os
import re
from pathlib import Path

import webencodings

from profiler.model.errors import BadInput


def token_from(file: Path | str | None, variable: str) -> str | None:
    """From the file, which Windows may have written, else from that environment variable."""
    if not file:
        return os.environ.get(variable, "").strip() or None
    try:
        token: str = webencodings.decode(Path(file).read_bytes(), "utf-8")[0].strip()
    except OSError as error:
        raise BadInput(f"cannot read the token file {file}: {error.strerror}") from error
    if not token:
        raise BadInput(f"the token file {file} is empty")
    return token


def is_one_word(text: str) -> bool:
    """Of printable ASCII, and so safe as a header's value. A client's own error would quote it."""
    return bool(re.fullmatch("[!-~]+", text))

"""Removes credentials from what is observed, before any of it is read, cut short or recorded."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

from msgspec import Struct, structs

T = TypeVar("T")

REMOVED = "[removed]"

_SURE_NAME = (
    r"pass(?:word|wd|phrase)|(?<=_)pass|(?<![a-z])pwd|client[_-](?:key-data|assertion)"
    r"|(?:client|app|api|credential|key)[_-]?secret|secret[_-]?id"
    r"|(?:secret|access|account|api|certificate|private|subscription)[_-]?key"
)
# These also end a link in a chain of Go errors, as in "cannot get token: connection refused".
_UNSURE_NAME = r"token|secret|signature"
_NAME = rf"(?i:{_SURE_NAME}|{_UNSURE_NAME})"
_WORD = r"(?:[A-Z]?[a-z']{1,15}(?:[A-Z][a-z]{1,15}){0,5}|[A-Z]{2,5}|[1-5]\d\d)"
_ERROR_TEXT = (
    rf"{_WORD}(?:[./]{_WORD}){{0,2}}[:,]? \S"
    r"|(?:EOF|Unauthorized|Forbidden|timeout|oauth2|x509|http2|AADSTS\d+|invalid_[a-z]+)\b"
)
_QUOTE = r"\\{0,7}+[\"']"  # which wrappers may have escaped
_NO_SECRET = (
    r"(?!(?:true|false|null|nil)\b|\[removed\]|<\w+>|&?\{|\[\]"
    rf"|\[?{_QUOTE}[,}}\]](?:{_QUOTE}|$))"  # this quote closes a JSON string that ends in the name
)
# In quotes, all up to the closing one. Without them, up to a space or the next parameter, less the
# punctuation at its end.
_VALUE = (
    rf"{_NO_SECRET}(?P<open>\[?+(?P<quote>{_QUOTE})?+){_NO_SECRET}"
    r"(?(quote)(?!(?P=quote)).+?(?=(?<!\\)(?P=quote)|$)"
    r"|(?:(?![&;,][\w.-]{1,64}=|\\{1,7}+[\"'nu])[^\s\"'])+(?<![,;})\]]))"
)
_OPAQUE = r"(?=[\w.~+-]{0,64}\d)[\w.~+-]{20,}+=*"  # longer than a scheme's or a user's name
_NAMED = "token pass pwd secret signature key assertion"
# Each row: words of which one must be there, what stays before the secret, and the secret.
_ROWS = (
    (
        "authorization",
        r"(?i:authorization\W{1,7}(?:bearer|basic|token|apikey) )",
        r"[\w.~+/:-]+=*",
    ),
    ("authorization", r"\bAuthorization[\\\"']*:[\\\"' \[]{0,9}+", _OPAQUE),
    ("bearer", r"(?i:\bbearer +)", r"(?=[\w.~+/-]*[\d=]|\S{20})[\w.~+/-]{6,}=*"),
    ("@", r"://[^\s/:@\"]*+:", r"[^\s/\"]+(?=@)"),
    ("@tcp(", r"(?<![\w.-])[\w.-]{1,64}+:", r"[^\s:@]++(?=@tcp\()"),  # Go's MySQL driver
    ("@", r"\bhttps?://", rf"{_OPAQUE}(?=@)"),
    ("sig key credential", r"(?i:(?:[?&;]|u0026)(?:sig|key|x-\w+-credential)=)", r"[^\s&\"'\\]+"),
    (_NAMED, rf"{_NAME}(?:=|%3[Dd]| += *|{_QUOTE} *[:=] *)", _VALUE),
    (_NAMED, rf"(?<![\w-])--?[\w-]{{0,64}}?{_NAME}(?: +|{_QUOTE}, ?)(?![\\\"']*-)", _VALUE),
    (
        _NAMED,  # After a slash, it is the name of an object or an image.
        r"(?<![\w./-])[\w.-]{0,64}?"
        rf"(?:(?i:{_SURE_NAME}):[ \t]*+|{_NAME}:(?: ++(?!{_ERROR_TEXT}))?)",
        _VALUE,
    ),
    # A container's variable, as Go or JSON prints a Pod.
    (_NAMED, rf"{_NAME},Value:", r"[^,\s]\S*?(?=,ValueFrom:|,?}|\s|$)"),
    (_NAMED, rf"{_NAME}(?:{_QUOTE})?,? ?(?:{_QUOTE}value{_QUOTE}: ?|(?<= )Value:)", _VALUE),
    (_NAMED, rf"<\w{{0,64}}?{_NAME}>", r"[^<]++(?=</)"),
    ("eyj", r"(?<![\w-])", r"eyJ[\w-]{8,}+\.[\w-]{4,}+(?:\.[\w-]*)?"),
    ("akia asia", r"\b", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    (
        "ya29. aiza k8s-aws-v1. ghp_ ghs_ github_pat_ glsa_ dop_v1_ sha256~",
        r"\b",
        r"(?:ya29\.|AIza|k8s-aws-v1\.|gh[ps]_|github_pat_|glsa_|dop_v1_|sha256~)[\w.-]{20,}",
    ),
    ("key", r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----", r"[\w+/=\s\\]+"),
)
_DIGITS = b"0123456789"
_LOWER = bytes(range(256)).lower()
_HINTS = [set(hints.encode().translate(None, _DIGITS).split()) for hints, _, _ in _ROWS]
_ALL_HINTS = tuple(set().union(*_HINTS))
_LONGEST_CACHED = 1024
_SPANS_LINES = "PRIVATE KEY-----"  # no other secret does


def without_tokens(text: str) -> str:
    is_long = len(text) > _LONGEST_CACHED
    # In a long text, such as a page of metrics, only the few lines with a hint are searched.
    if is_long and "\n" in text and _SPANS_LINES not in text:
        return "\n".join(map(without_tokens, text.split("\n")))
    # A log repeats itself but for its numbers, so nearly every line is cleared by one look-up.
    letters = text.encode("ascii", "ignore").translate(_LOWER, _DIGITS)
    for secret in _suspected.__wrapped__(letters) if is_long else _suspected(letters):
        text = secret.sub(_removed, text)
    return text


def without_credentials(value: T) -> T:
    """An observation, or any other nest of structs, lists and dicts, with each text cleaned."""
    return map_texts(value, without_tokens)


def map_texts(value: T, change: Callable[[str], str]) -> T:
    """A copy, with `change` applied to each text but the keys."""
    mapped: Any = value
    if isinstance(value, str):
        mapped = change(value)
    elif isinstance(value, dict):
        mapped = {key: map_texts(item, change) for key, item in value.items()}
    elif isinstance(value, Struct):
        mapped = structs.replace(value, **map_texts(structs.asdict(value), change))
    elif isinstance(value, tuple | list):
        mapped = type(value)(map_texts(item, change) for item in value)
    return cast(T, mapped)


def texts_in(value: object) -> list[str]:
    """Each once, in the order of their fields."""
    texts: dict[str, str] = {}
    map_texts(value, lambda text: texts.setdefault(text, text))
    return list(texts)


@lru_cache(maxsize=1024)
def _suspected(letters: bytes) -> list[re.Pattern[str]]:
    found = {hint for hint in _ALL_HINTS if hint in letters}
    return [_pattern(row) for row, hints in enumerate(_HINTS) if found & hints] if found else []


@lru_cache
def _pattern(row: int) -> re.Pattern[str]:
    _, before, secret = _ROWS[row]
    return re.compile(f"(?P<before>{before})(?:{secret})", re.MULTILINE)


def _removed(found: re.Match[str]) -> str:
    return found["before"] + found.groupdict().get("open", "") + REMOVED

"""Numbers, names and quotations as a person would write them."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from operator import attrgetter
from string import Formatter
from typing import Any

from msgspec import to_builtins

_BLANK = re.compile(r"<([a-z-]+)>")
_RBAC_LISTS = ("api-groups", "resources", "verbs")  # parts of a YAML rule, not words of a command
# Control characters, and the marks that reorder the text around them.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# These parts of a cloud's error say nothing: ids, the SDK's wrappers, and pointers to its docs.
_FILLER = re.compile(
    r"(?i),? \brequest ?id: [\w-]{16,}| Encoded authorization failure message: \S+"
    r"|\. (?:Review the documentation at \S+ \. )?Trace ID: [\w-]{36}.*"
    r"|Retriable: \w+, RetryAfter: \w+, "
    r"| Failure \w+ (?:to )?request: StatusCode=\d+ -- Original Error:"
    r"|, https response error StatusCode: 400(?=,)| autorest/azure: Service returned an error\."
    r"|(?<=\.) (?:Please )?(?:read more|learn more|for more \w+|submit a request)\b.*"
)
_TENSES = re.compile(r"\[\[([a-z ]*)\|([a-z ]*)\]\]")
_Field = tuple[str, str, Callable[[Any], Any] | None, str]


class Text:
    """A sentence that has not been put into words yet: our own template, and its values.

    The template is a format string. A verb that depends on the time is written `[[present|past]]`.
    A field can name how its value is worded: `{error:quoted}`,
    `{seconds:duration}`, `{time:clock}`, `{names:listed}`, `{names:listed 4}`,
    `{number:count node}`, `{name:group}`, `{names:groups}` or `{clause:sentence}`.

    A value can be another text, None for nothing, or a function that is called only when the words
    are needed. Values are never read as templates.
    """

    __slots__ = ("template", "values")

    def __init__(self, template: str = "", /, **values: object) -> None:
        self.template, self.values = template, values

    def __add__(self, other: "Text | None") -> "Text":
        return Text("{first}{second}", first=self, second=other) if other else self

    def find(self, name: str) -> object:
        """Returns the first value of this name, in this text or in one that it holds."""
        inner = (each.find(name) for each in self.values.values() if isinstance(each, Text))
        return self.values.get(name) or next(filter(None, inner), None)

    def __bool__(self) -> bool:
        return bool(self.template)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Text):
            return NotImplemented
        return self.template == other.template and self.values == other.values


def _worded(value: Any, style: str, past: bool) -> str:
    """Puts one value of a text into words, in the style that its field names."""
    if callable(value):
        value = value()
    if type(value) is Text:
        words = []
        for literal, name, attribute, own_style in _fields_of(value.template, past):
            words.append(literal)
            if name:
                own = value.values[name]
                words.append(_worded(attribute(own) if attribute else own, own_style, past))
        value = "".join(words)
    return _styled(value, style) if style else "" if value is None else str(value)


def _styled(value: Any, style: str) -> str:
    match style.split(" ", 1):
        case ["quoted"]:
            return quoted(value)
        case ["listed", *most]:
            return listed(value, *map(int, most))
        case ["count", noun]:
            return count(value, noun)
        case ["duration"]:
            return duration(value)
        case ["clock"]:
            return clock(value)
        case ["group" | "groups" as noun]:
            return _node_groups([value] if noun == "group" else value)
        case ["sentence"]:
            return f"{value[:1].upper()}{value[1:]}."
    return "" if value is None else format(value, style)


@lru_cache(maxsize=512)
def _fields_of(template: str, past: bool) -> list[_Field]:
    """Returns each literal part, with the name, the attribute and the style of the next field."""
    fields: list[_Field] = []
    for literal, field, style, _ in Formatter().parse(in_tense(template, past=past)):
        name, _, path = (field or "").partition(".")
        fields.append((literal, name, attrgetter(path) if path else None, style or ""))
    return fields


def joined(separator: str, parts: Iterable[Text | None]) -> Text:
    """Joins the texts that are not empty."""
    values = {f"part{place}": part for place, part in enumerate(filter(None, parts))}
    return Text(separator.join(f"{{{name}}}" for name in values), **values)


def in_brackets(text: Text) -> Text | None:
    return Text(" ({text})", text=text) if text else None


def pods_text(names: Sequence[str], total: int) -> Text:
    """Names some pending pods, as in "3 pending pods (a/b, a/c and 1 more)"."""
    if total == 1 and names:
        return Text("pod {name}", name=names[0])
    if not total:
        return Text("the pending pods")
    some = Text(" ({names})", names=listed(names, 2, total)) if names else None
    return Text("{total:count pending pod}", total=total) + some


def _node_groups(names: Sequence[str]) -> str:
    known = [name for name in dict.fromkeys(names) if name]
    return f"node group{'s' if known[1:] else ''} {listed(known)}" if known else "a node group"


def render(text: Text | str, *, past: bool = False) -> str:
    """Puts a text into words, in the present or in the past tense."""
    if isinstance(text, str):
        return in_tense(text, past=past)
    return _worded(text, "", past)


def in_tense(text: str, *, past: bool) -> str:
    """Chooses one of each `[[present|past]]`."""
    return _TENSES.sub(lambda both: both[1 + past], text) if "[[" in text else text


def fill_blanks(advice: str, values: Mapping[str, str]) -> str:
    """Fills in the <blanks> of some advice, with each value quoted for the shell."""

    def fill(blank: re.Match[str]) -> str:
        value = values.get(blank[1], "").replace("`", "")
        if not value:
            return blank[1].upper().replace("-", "_")
        return value if blank[1] in _RBAC_LISTS else shlex.quote(value)

    return _BLANK.sub(fill, advice)


def rbac_rule(group: str, resources: Iterable[str], verbs: Iterable[str]) -> str:
    """Returns a rule of a role, as one line of YAML."""
    names, actions = (", ".join(dict.fromkeys(each)) for each in (resources, verbs))
    return f'{{apiGroups: ["{group}"], resources: [{names}], verbs: [{actions}]}}'


def clock(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%H:%M:%S}"


def day(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}"


def rfc3339(time: float) -> str:
    """Returns the time with microseconds. msgspec writes it much faster than `isoformat` does."""
    text: str = to_builtins(datetime.fromtimestamp(time, UTC))
    return text if "." in text else f"{text[:-1]}.000000Z"


def one_line(text: str) -> str:
    """Folds white space, and spells out each character that a terminal would obey."""
    text = " ".join(text.split())
    return text if text.isprintable() else _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def duration(seconds: float) -> str:
    if seconds < 0.0005:
        return "under 1 ms" if seconds else "0 s"
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{round(seconds, 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s" if rest else f"{minutes} min"
    hours, rest = divmod(minutes, 60)
    if hours < 48:
        return f"{hours} h {rest} min" if rest else f"{hours} h"
    days, rest = divmod(hours, 24)
    return f"{days} days {rest} h" if rest else f"{days} days"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(names: Sequence[str], most: int = 3, total: int | None = None) -> str:
    """As in "a, b and 4 more". `total` is for when there are more than the names given."""
    total = max(total or 0, len(names))
    shown = list(names if total == len(names) == most + 1 else names[:most])
    if total > len(shown):
        shown.append(f"{total - len(shown):,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quoted(text: str, most: int = 400) -> str:
    """Quotes text from outside. A long one loses its filler first, and then its middle."""
    text = " ".join(text.split()).replace("`", "'")  # Backticks mark the commands that we advise.
    if len(text) > most // 2:
        text = _FILLER.sub("", text)
    if len(text) > most:
        # Go wraps errors from the inside out, so the end says more than the start.
        head, tail = text[: most // 3], text[-(2 * most // 3) :]
        text = f"{head.rpartition(' ')[0] or head} ... {tail.partition(' ')[2] or tail}"
    return f"'{text}'" if '"' in text else f'"{text}"'

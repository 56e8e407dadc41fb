"""One row of the catalogue: a format string of the autoscaler's, and the fact that it states.

Formats are Go's, read strictly: `%s` is one word, `%v` any text, `%q` a quoted string and `%d` an
integer. `%_` is a word that is not kept and `%*` such a text. A row may stop before the line does.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from profiler.model.facts.loop import Fact, Stage
from profiler.parsing.patterns import regex

_VERB = regex(r"(%[svqd_*])")
_INNER = {
    "%s": r"(\S+?)",
    "%v": r"(.*?)",
    "%q": r'"((?:[^"\\]|\\.)*)"',
    "%d": r"(-?\d{1,18})",
    "%_": r"\S+?",
    "%*": r".*?",
}
_WHOLE_WORD = {"%s": r"(\S++)", "%_": r"\S++"}  # the same before a space, and faster
_LAST = _INNER | {"%s": r"(\S+)", "%v": r"(.*)", "%_": r"\S"}


class Wording(NamedTuple):
    format: str
    make: Callable[..., Fact]  # takes the evidence, then the fields as text or int, then `stage`
    stage: Stage | None = None

    @property
    def pattern(self) -> str:
        """Each field ends at the first place where it can, so matching never backtracks."""
        opening, *rest = _VERB.split(self.format)
        fields = map(_field, rest[::2], rest[1::2])
        return re.escape(opening) + "".join(fields)

    @property
    def literals(self) -> list[str]:
        return _VERB.split(self.format)[::2]

    @property
    def integers(self) -> list[int]:
        """The places, among its kept fields, of those that are integers."""
        kept = [verb for verb in _VERB.findall(self.format) if verb not in ("%_", "%*")]
        return [place for place, verb in enumerate(kept) if verb == "%d"]


def _field(verb: str, text: str) -> str:
    if not text:
        return _LAST[verb]
    if text[0] == " " and verb in _WHOLE_WORD:
        return _WHOLE_WORD[verb] + re.escape(text)
    return f"(?>{_INNER[verb]}{re.escape(text)})"


def rows(make: Callable[..., Fact], *formats: str, stage: Stage | None = None) -> list[Wording]:
    """Several wordings of one fact, as different versions put it."""
    return [Wording(text, make, stage) for text in formats]

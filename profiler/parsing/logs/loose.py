"""Tells what a line with no header is: more of the record before, a cut, or a person's words."""

import re
from enum import Enum, auto

from profiler.model.observations import Level
from profiler.parsing.logs.stamps import ANY_STAMP
from profiler.parsing.patterns import regex


class Loose(Enum):
    BLANK = auto()
    CONTINUATION = auto()
    CUT = auto()  # says that lines are missing
    PROSE = auto()  # it ends the record before it
    FOREIGN = auto()  # another program's line


_DOTS = r"(?:\.{2,}+|…++|⋮|(?:\. ){2,}+\.?)"
_OMISSION = r"\b(?:snip(?:ped)?|truncated|omitted|skipp(?:ed|ing)|cut|trimmed|repeat(?:s|ed)?)\b"
_CUT = regex(
    rf"[\[(<]? ?{_DOTS} ?[\])>]?|\.|--|{_DOTS}.*{_DOTS}"
    rf"|(?:[\[(<*#~=-]|{_DOTS}).*(?:{_OMISSION}|\blines\b).*|{_OMISSION}",
    re.IGNORECASE,
)
_MACHINE = regex(
    r"\t| {2,}\S| >|[{}\])]|\[(?:signal|recovered|originating)|caused by: |status code: |Trace\["
    r"|goroutine \d|created by |runtime stack:|exit status \d|-{20}|RESPONSE \d|ERROR CODE: "
    r"|(?:GET|PUT|POST|PATCH|DELETE) http|[\w./%-]++(?:\(\*?\w+\)[\w.]++)?\(.*\)$|\S+\.go:\d+"
)
_MARKUP = regex(
    r"\s*(?:```|~~~|</?(?:details|summary|pre|code|p|br)\b|#{1,6} |[$%\u276f➜] |PS \S+>"
    r"|\S+@\S+.*[$#] |kubectl |\^C|-+ ?\|[-| ]*$|-{3,19}$|==> )"
)
_SENTENCE = regex(r"[A-Za-z][a-z']*,?(?: [\w'`/.-]+[,.!?]?)*[:.!?]?")
_FIRST_PERSON = regex(r"(?:^| )(?:I|[Ww]e|[Mm]y|[Oo]ur)[ '][a-z]")
_VIEWER = regex(r"[+-] \S+ (?:\S+ )?\u203a |Stream closed |unexpected EOF$|Log file created at: ")
_MAY_GO_ON = regex(r"[:<{\[(,]$|\b(?:[Ee]rr|[Ff]ail)")


def kind_of(line: str, level: Level | None, above: str) -> Loose:
    """`level` is that of the open record, if there is one, and `above` is its latest line."""
    bare = line.strip()[:300]
    if not bare:
        return Loose.BLANK
    if _CUT.fullmatch(bare):
        return Loose.CUT
    if _MARKUP.match(line, 0, 300):
        return Loose.PROSE
    if _VIEWER.match(bare) or ANY_STAMP.match(bare.lstrip("[")):
        return Loose.FOREIGN
    if level and _MACHINE.match(line, 0, 2000):
        return Loose.CONTINUATION
    is_sentence = _SENTENCE.fullmatch(bare) and not (level and above.endswith(":"))
    if is_sentence or _FIRST_PERSON.search(bare):
        return Loose.PROSE
    # Most lines of level I are whole, and are recognised only if nothing is added to them.
    if level and above and (level != "I" or _MAY_GO_ON.search(above)):
        return Loose.CONTINUATION
    return Loose.FOREIGN if above else Loose.PROSE

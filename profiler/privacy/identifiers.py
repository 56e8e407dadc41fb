"""`--redact`: replaces account ids, project ids, hosts and IP addresses with pseudonyms."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from ipaddress import ip_address
from itertools import filterfalse, islice
from typing import TypeVar

from msgspec import structs

from profiler.model.comparison import Comparison
from profiler.model.profile import TimeTree
from profiler.model.report import Report
from profiler.model.review import Review
from profiler.model.trace import Span, Trace
from profiler.privacy.secrets import cleaned
from profiler.privacy.texts import map_texts, texts_in

T = TypeVar("T")
R = TypeVar("R", Report, Comparison, Review)

MOST_REMEMBERED = 8192  # This bounds each cache of texts, words or spans.
_UUID = r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
_PROJECT = r"[a-z][a-z\d-]{4,28}[a-z\d]|\d{6,}"
# Punctuation between a name and its value, which a URL in the message may have encoded.
_GAP = r"(?:%[\da-f]{2}|\W){1,5}"
_NAME = r"[a-z\d][a-z\d-]{0,62}+(?:\.[a-z\d][a-z\d-]{0,62}+){0,10}+"
# Any country's, but for the endings of files and of field paths such as `status.ip`.
_DOMAINS = (
    r"com|net|org|edu|gov|mil|biz|dev|app|tech|xyz|cloud|example|test"
    r"|internal|local|localdomain|lan|corp|intra|svc"
    r"|(?-i:info|network|online|site|systems|tools)"
    r"|(?-i:(?!go|py|md|gz|xz|db|js|pb|so|id|ip|os|up)[a-z]{2})"
)
# A value is recognised by what stands around it, and is then replaced wherever it stands.
_PATTERNS = {
    "account": (
        # In a name too, but not as the end of a UUID.
        r"(?:(?<![a-z\d.])|(?<=%3a|%2f))(?<!-[\da-f]{4}-[\da-f]{4}-)(\d{12})(?![a-z\d]|\.\d)",
        r"(?:subscription|tenant|client|object|principal|identity|identifier|directory|issuer"
        rf"|app(?:lication)?)s?[ _-]?(?:id)?{_GAP}({_UUID})",
        r"/id/([\da-f]{32})\b",  # an EKS cluster's OIDC issuer
        rf"(?:microsoftonline\.\w+|windows\.net)/({_UUID})",
    ),
    "ocid": (r"\bocid1\.[\w.-]{1,100}\.([a-z\d]{20,})\b",),
    "project": (
        rf"(?:projects(?:/|%2f)|gce://)({_PROJECT})\b",
        rf"(?:\b(?<!k8s\.)(?<!gke\.)gcr\.io|\.pkg\.dev)/(?!k8s-|google-)({_PROJECT})/",
        rf"\b(?:used in|enabled for) project ({_PROJECT})\b",
        rf"\bproject(?:[ _-]?number)?{_GAP}(\d{{6,}})\b",
        r"\b(\d{6,})(?:-compute)?@[a-z]+\.gserviceaccount",
        rf"(?<![\w-])(?!locations/)({_PROJECT})(?:\.svc\.id\.goog|/[a-z]+-[a-z]+\d+-[a-z]/)",
        rf"\bproject(?:[ _-]?id)?(?:\\?\"?[=:]\\?\"?|:? \\?['\"])({_PROJECT})\b",
        rf"(?:@|\.c\.)({_PROJECT})\.(?:iam\.gserviceaccount|internal)",
    ),
    "host": (
        rf"\b(?:https?|wss?|grpcs?|tcp)(?:://|%3a%2f%2f)(?:[^\s/@]*+@)?({_NAME})",
        rf"\w@(?=[\w-]++\.[a-z])({_NAME})",
        rf"\blookup ({_NAME})(?: on |: no such)",
        rf"\bimage \\?\"(?=[\w-]++\.)({_NAME})[:/]",
        rf"(?<![\w.-])(?=[\w-]++\.)({_NAME})(?<!\.go):\d{{2,5}}\b(?!:\d)",
        rf"(?:(?<![\w.%-])|(?<=%2f))(?=[\w.-]{{1,250}}?\.(?:{_DOMAINS})(?![\w(-]|\.\w))({_NAME})",
    ),
}
_OWN_ID = re.compile(r"(?:[\da-f]{16}){1,2}")  # A span's or a trace's id holds no clue.
# The patterns treat all digits alike, except in these words.
_WITH_CERTAIN_DIGIT = re.compile(r"%[23]|[oO](?i:cid)|\.(?i:(?<=gcr\.)io|pkg\.dev)")
_DIGITS_TO_ZERO = str.maketrans("123456789", "000000000")
# A stack has new pointers each time.
_POINTER = re.compile(r"0x(?<=[ ({+=]0x)[0a-f]++(?=[\s,)}?\]]|$)")
_CERTIFIED = re.compile(r"certificate is valid for ((?:[\w*.-]++, )++not [\w.-]++)")
_CLUES = [
    (kind, re.compile(pattern, re.IGNORECASE | re.ASCII))
    for kind, patterns in _PATTERNS.items()
    for pattern in patterns
]
# The domains of label keys, API groups and public images, which every cluster shares.
PUBLIC_DOMAIN = re.compile(
    r"localhost|kubernetes\.default.*|.*\.csi\..*|.*\.(?:log|txt|json|csv|gz|xz)|[\d.]+"
    r"|ip-\d+(?:-host)?|(?:.*\.)?(?:(?:(?:x-)?k8s|kubernetes|openshift|cilium|gke)\.io"
    r"|(?:karpenter|kured|keda|volcano)\.(?:sh|dev)|(?:github|nvidia|amd|k8s)\.(?:com|aws))"
    r"|(?:k8s\.|gke\.)?gcr\.io|(?:docker|quay|ghcr)\.io|(?:google\.)?golang\.org|gopkg\.in"
    r"|(?:eks|vpc|k8s)\.amazonaws\.com|aws\.amazon\.com|cloud\.google\.com|kubernetes\.azure\.com"
)
# An escape is matched apart, or its last character would pass for the start of the next word.
_ESCAPE = r"%[2-7][\dA-Fa-f]|\\[nt]"
_WORD = re.compile(_ESCAPE + r"|[a-z\d]+(?:[.-][a-z\d]+)*", re.IGNORECASE | re.ASCII)
_ADDRESS = re.compile(
    r"(?<![a-z\d])ip-\d{1,3}(?:-\d{1,3}){3}(?!\d)(?:(?:\.[a-z\d-]+){1,3}?\.internal)?"
    r"|(?:(?<![A-Za-z\d.])|(?<=\\[nt])|(?<=%[23][A-Fa-f]))"
    r"(?:\d{1,3}\.){3}\d{1,3}(?![A-Za-z\d]|\.\d)"
    r"|(?:(?<![\w:.])|(?<=[g-z]:)(?!:))(?:[\da-fA-F]{0,4}:){2,7}(?:[\da-fA-F]{1,4}|(?<=::))(?!\w|\.\d)",
    re.ASCII,
)


class Redactor:
    """Numbers each value in the order of meeting, so a pseudonym says nothing about its value."""

    replaces = "account ids, hosts and IP addresses"

    def __init__(self) -> None:
        self._pseudonyms: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._searched: set[str] = set()  # These texts have no more names to teach.
        # What has been redacted is remembered until something new is learned.
        self._spans: dict[bytes, Span] = {}
        self._text = lru_cache(MOST_REMEMBERED)(self._redacted_text)

    def apply(self, value: T) -> T:
        """Returns a redacted copy of a report, a trace or any other struct of the model."""
        self._learn_from(value)
        return self._replaced(value)

    def traces(self, traces: Sequence[Trace], left_out: Sequence[Trace] = ()) -> list[Trace]:
        """Returns redacted copies. Of the spans that have the same content, it redacts one.

        It also learns from the traces that are `left_out`, since the others may have their names.
        """
        heads = [structs.replace(trace, spans=()) for trace in (*traces, *left_out)]
        spans = [span for trace in traces for span in trace.spans]
        contents = [span.content for span in spans]
        distinct = dict(zip(contents, spans, strict=True))
        every = distinct | {span.content: span for trace in left_out for span in trace.spans}
        self._learn_from([heads, [every[key] for key in every if key not in self._spans]])
        heads = self._replaced(heads[: len(traces)])
        done = {key: self._spans.get(key) or self._replaced(distinct[key]) for key in distinct}
        self._spans = done if len(self._spans) > MOST_REMEMBERED else self._spans | done
        redacted = map(Span.with_content_of, spans, map(done.__getitem__, contents))
        return [
            structs.replace(head, spans=tuple(islice(redacted, len(trace.spans))))
            for head, trace in zip(heads, traces, strict=True)
        ]

    def trees(self, trees: list[TimeTree]) -> list[TimeTree]:
        """Returns redacted trees. They repeat a few names, of which usually none has to change."""
        names = list({node.name: None for tree in trees for node in tree.root.walk()})
        return trees if self.apply(names) == names else self.apply(trees)

    def report(self, report: R) -> R:
        """Returns a redacted copy, with a note that says what was replaced."""
        report = self.apply(report)
        note = f"This report is redacted: pseudonyms stand for {self.replaces}."
        return structs.replace(report, notes=(note, *report.notes))

    def _learn_from(self, value: object) -> None:
        if len(self._searched) > MOST_REMEMBERED:
            self._searched.clear()
        texts = [text for text in texts_in(value) if text not in self._searched]
        texts = list(filterfalse(_OWN_ID.fullmatch, texts))
        self._searched.update(texts)
        self._search(texts)

    def _search(self, texts: list[str]) -> None:
        for text in texts:
            self._learn_identifiers(self._without_addresses(text))

    def _forget_redacted(self) -> None:
        self._spans.clear()
        self._text.cache_clear()

    def _replaced(self, value: T) -> T:
        return map_texts(value, self._text)

    def _redacted_text(self, text: str) -> str:
        return self._without_identifiers(self._without_addresses(text))

    def _without_addresses(self, text: str) -> str:
        # An earlier release may have stored it with fewer secrets removed.
        text = cleaned(text)
        pieces: list[str] = []
        place = 0
        for start, end in _addresses_in(shape_of(text)):
            pieces += text[place:start], self._address(text[start:end])
            place = end
        return "".join([*pieces, text[place:]])

    def _without_identifiers(self, text: str) -> str:
        return _WORD.sub(self._word, text)

    def _pseudonym(self, kind: str, value: str) -> str:
        if value not in self._pseudonyms:
            self._forget_redacted()
            self._counts[kind] += 1
            self._pseudonyms[value] = f"{kind}-{self._counts[kind]}"
        return self._pseudonyms[value]

    def _address(self, written: str) -> str:
        dashed = written.startswith("ip-") and written[3:].partition(".")[0]
        try:
            address = ip_address((dashed or written).replace("-", "."))
        except ValueError:  # It is a time or a version.
            return written
        if address.is_unspecified:
            return written
        return self._pseudonym("ip", str(address)) + ("-host" if dashed else "")

    def _learn_identifiers(self, text: str) -> None:
        found = [(kind, text[start:end]) for kind, start, end in _values_in(shape_of(text))]
        for names in _CERTIFIED.findall(text):
            found += [("host", name) for name in _WORD.findall(names) if "." in name]
        for kind, value in found:
            if kind != "host" or not PUBLIC_DOMAIN.fullmatch(value.lower()):
                self._pseudonym(kind, value.lower())

    def _word(self, found: re.Match[str]) -> str:
        """Replaces a known value that is the word, or a part of it as in `ng-123456789012-eu`."""
        word = found[0]
        if whole := self._pseudonyms.get(word.lower()):
            return whole
        parts = re.split(r"([.-])", word) if len(word) < 256 else [word]
        for start in range(0, len(parts), 2):
            for end in range(len(parts), start, -2):
                known = self._pseudonyms.get("".join(parts[start:end]).lower(), "")
                if known.startswith(("account", "project", "ocid")):
                    rest = _WORD.sub(self._word, "".join(parts[end:]))
                    return "".join(parts[:start]) + known + rest
        return word


def shape_of(text: str) -> str:
    """Returns the text with each digit as 0, and so each hex digit of a pointer.

    The patterns match texts of one shape in the same places, so only the shape is searched.
    """
    if _WITH_CERTAIN_DIGIT.search(text):
        return text
    shape = text.translate(_DIGITS_TO_ZERO)
    return _POINTER.sub(lambda found: "0x".ljust(len(found[0]), "0"), shape)


@lru_cache(MOST_REMEMBERED)
def _addresses_in(shape: str) -> list[tuple[int, int]]:
    return [found.span() for found in _ADDRESS.finditer(shape)]


@lru_cache(MOST_REMEMBERED)
def _values_in(shape: str) -> list[tuple[str, int, int]]:
    """Returns the kind, the start and the end of each value that a clue finds."""
    return [(kind, *found.span(1)) for kind, clue in _CLUES for found in clue.finditer(shape)]

"""`--redact-names`: replaces every word that is not on the allow list, and every known name.

The allow list alone would let through a name that is an ordinary word, such as a workload called
`cache`. So names are also learned, from the fields that hold them and from their place in an
error. A learned name is replaced wherever it stands, except within one of our own phrases.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import Any, Literal, cast, get_args, get_origin

from msgspec import Struct, structs

from profiler.model import names
from profiler.model.placement import inferred_owner
from profiler.privacy.allow_list import WORD, load_allow_list
from profiler.privacy.identifiers import MOST_REMEMBERED, Redactor, shape_of
from profiler.privacy.texts import NO_TEXT, SEQUENCES, rebuilt

# The fields of facts and reports, and the attributes of spans, that hold each kind of name.
_FIELDS = {
    "namespace": ("namespace", "k8s.namespace.name"),
    "node": ("node", "nodes", names.NODE),
    "group": ("group", "groups", "node_group", "node_groups", "short_name", names.NODE_GROUPS),
    "pod": ("pod", "pods", "holder", "k8s.pod.name", names.PODS),
    "workload": ("workload", "workloads"),
    "name": ("container", "k8s.container.name"),
    "file": ("file",),
}
_KIND_OF_FIELD = {field: kind for kind, fields in _FIELDS.items() for field in fields}
# A field `name` holds the kind of name that the struct's type, `kind` or `resource` speaks of.
_KIND_OF_HOLDER = re.compile(
    r"(?i)(?P<workload>workload|wait|owner|budget)|(?P<group>(?:node-?)?group)"
    r"|(?P<node>node)|(?P<pod>pod|replica)"
)
# We choose the values, or the keys, of these fields. Any other text is taken to be from outside.
_OWN_FIELDS = {
    *("cause", "causes", "symptom_of", "slowest_stage", "stages", "phases", "Phase.name"),
    *("Span.name", "SpanEvent.name", "attributes", "resource", "verb"),
    *(names.CAUSE, names.CAUSES, names.BASIS, names.THROTTLE_BASIS, names.MATCH_BASIS),
    *(names.OUTCOME, names.EVIDENCE_SOURCE, names.API_VERB, names.API_RESOURCE),
}
_ID_FIELDS = ("trace_id", "span_id", "parent_id")
# These identify nobody: every cluster has them, or they only say what kind of thing is named.
_SHARED_NAMES = {"default", "kube-system", "cluster-autoscaler", *_FIELDS}

_OBJECTS = {
    "namespace": "namespace",
    "pod": "pod",
    "workload": "deployment|replicaset|statefulset|daemonset|job|poddisruptionbudget|pdb",
    "node": "node|instance|machine|virtualMachine",
    "group": r"node ?group|node ?pool|agentPool|asg|vmss|scaling ?group(?:Name)?|\w*ScaleSet"
    r"|instanceGroup(?:Manager)?|machine(?:set|pool|deployment)",
    "name": r"cluster|resourceGroup|(?:sub)?net(?:work)?|\w*(?:volume|claim|template)|pvc"
    r"|(?:storage|priority|runtime|device)class(?:e(?=s))?|secret|configmap|service ?account"
    r"|service|lease|webhook|policy|role|user|container",
}
_QUOTE = r"\\*[\"'`]"
_QUALIFIED = rf"{WORD}(?:/{WORD})?"
# The places in which a word is the name of an object of some kind, which {} stands for.
_PLACES = (
    rf"\b(?:{{}})s?(?:\.[\w.-]+)?(?:[ _]?name)?[ =:]{{{{1,2}}}}{_QUOTE}({_QUALIFIED}){_QUOTE}",
    rf"\b(?:{{}})s?[ =:]({WORD}/{WORD})(?![\w/])",
    rf"\b(?:{{}})(?:=| named | (?={WORD} in (?:the )?namespace))({WORD})",
    rf"(?<=[/:])(?:{{}})(?:s|(?<=Name))/({WORD})",
)
# Each clue is the kind of name, a pattern that finds it, and a quicker one that must be there too.
_CLUES = [
    *(
        (kind, place.format(own), own.replace(r"\w*", ""))
        for kind, own in _OBJECTS.items()
        for place in _PLACES
    ),
    ("namespace", rf"(?:\bin namespace |serviceaccount:)({WORD})", "namespace|serviceaccount:"),
    ("name", rf"serviceaccount:{WORD}:({WORD})", "serviceaccount:"),
    ("name", r"\barn:[\w-]+:[^\s/]*/([\w./+=-]+)", "arn:"),
    (
        "name",
        rf"\bk\ds\.io/cluster-autoscaler/(?!enabled|node-template)({WORD})",
        "cluster-autoscaler/",
    ),
    ("name", rf"(?<![\w.-])({WORD})@\w", "@"),
]
_SIGNS = {sign: re.compile(sign.lower()) for _, _, sign in _CLUES}
# An escape is matched apart, or its last character would pass for the start of the next word.
_TOKEN = re.compile(rf"%[2-7][\dA-Fa-f]|\\[nt]|\\u00[\da-f]{{2}}|(?P<word>{WORD})")
_BEFORE_FLAG = re.compile(r"(?<![\w-])--$")
_NOUN = re.compile(r"\b(node|group) $")
_PSEUDONYM = re.compile(r"(?:ip|file)-\d+(?:-host)?")
_MOST_PARTS = 64
_PLAIN = NO_TEXT | {str}
_TEXT = (str, str | None)


class NameRedactor(Redactor):
    """Redacts a report that will be public. `paths` are those of the input."""

    replaces = "account ids, hosts, IP addresses, names, and each word that could be a name"

    def __init__(self, paths: Iterable[str] = ()) -> None:
        super().__init__()
        self._allow_list = load_allow_list()
        self._kinds: dict[str, str] = {}  # of each name that has been learned
        self._files = {path for path in paths if re.search(WORD, path)}
        self._aliases: dict[str, str] = {}
        self._used = Counter[str]()
        self._learn_once = lru_cache(MOST_REMEMBERED)(self._learn_name)
        self._plain_words: set[str] = set()  # These stay, wherever they stand.

    def learn(self, value: object, kind: str | None = None) -> None:
        """Notes the names in the fields of facts, a report or a trace."""
        if isinstance(value, str):
            if kind:
                self._learn_once(kind, value)
        elif isinstance(value, dict):
            for field, item in value.items():
                if item and (field in _KIND_OF_FIELD or type(item) not in _PLAIN):
                    self.learn(item, _KIND_OF_FIELD.get(field))
        elif (fields := _fields_with_names(cast(type, type(value)))) is not None:
            for field in fields:
                if item := getattr(value, field):
                    self.learn(item, _KIND_OF_FIELD.get(field))
            if (name := getattr(value, "name", None)) and (kind := _kind_of_name_in(value)):
                self.learn(name, kind)
        elif isinstance(value, SEQUENCES):
            for item in value:
                self.learn(item, kind)

    def _learn_from(self, value: object) -> None:
        self.learn(value)
        super()._learn_from(value)

    def _search(self, texts: list[str]) -> None:
        for text in texts:
            for kind, start, end in _names_by_place(shape_of(text)):
                name = text[start:end]
                if not self._allow_list.is_in_phrase(text, start, start + len(name.split("/")[0])):
                    self._learn_once(kind, name)
        super()._search(texts)

    def _forget_redacted(self) -> None:
        super()._forget_redacted()
        self._plain_words.clear()

    def _learn_name(self, kind: str, name: str) -> None:
        """Learns NAME, NAMESPACE/NAME, Cluster API's KIND/NAMESPACE/NAME, or the end of a URL."""
        if kind == "file":
            self._files.add(name)
            self._forget_redacted()
            return
        if " " in name and name in self._allow_list.literals:
            return  # These are our words for a name that the input does not give.
        *before, last = name.split("/")
        if kind == "name":
            last = name
        elif len(before) == (2 if kind == "group" else 1):
            self._learn_name("namespace", before[-1])
        for word in re.findall(WORD, last):
            if not (word in self._kinds or word.isdigit() or word.lower() in _SHARED_NAMES):
                self._kinds[word] = kind
                self._forget_redacted()
        if kind == "pod" and (owner := inferred_owner(last).name) != last:
            self._learn_name("workload", owner)

    def _address(self, written: str) -> str:
        """Leaves a node that is named after its address to be replaced as a node."""
        return written if written in self._kinds else super()._address(written)

    def _replaced(self, value: Any, field: str = "", is_own: bool = False) -> Any:
        copy, own_words = self._replaced, self._allow_list.literals
        if isinstance(value, str):
            stays = (is_own and value in own_words) or field.endswith(_ID_FIELDS)
            return value if stays else self._text(value, field in _KIND_OF_FIELD)
        if not value or type(value) in NO_TEXT:
            return value
        if isinstance(value, SEQUENCES):
            return rebuilt(value, [copy(each, field, is_own) for each in value])
        if isinstance(value, dict):
            return {
                copy(key, "", is_own): copy(each, key, key in _OWN_FIELDS)
                for key, each in value.items()
            }
        if isinstance(value, Struct):
            fields = _text_fields(type(value))
            new = {name: copy(getattr(value, name), name, own) for name, own in fields}
            return structs.replace(value, **new)
        return value

    def _redacted_text(self, text: str, holds_name: bool = False) -> str:
        text = self._without_addresses(text)
        if text in self._files:
            return self._alias("file", text)
        for path in sorted(self._files, key=len, reverse=True):
            if path in text and not path.isalpha():
                whole = rf"(?<![\w/.-]){re.escape(path)}(?:/\S*\w)?(?!\w)"
                text = re.sub(whole, lambda found: self._alias("file", found[0]), text)
        return _TOKEN.sub(partial(self._token, holds_name), text)

    def _token(self, holds_name: bool, found: re.Match[str]) -> str:
        word = found[0]
        if word in self._plain_words or not found["word"] or self._is_pseudonym(word):
            return word
        names = list(self._names_in(found))
        if not names and self._allow_list.allows(word) and self._rest(word) == word:
            if len(self._plain_words) < MOST_REMEMBERED:
                self._plain_words.add(word)
            return word
        before = found.string[max(found.start() - 7, 0) : found.start()].lower()
        if _BEFORE_FLAG.search(before) and self._allow_list.allows_parts(word):
            return word  # It is a flag.
        if (noun := _NOUN.search(before)) and self._is_unknown(word):
            return self._alias(noun[1], word)
        pieces, place = [], found.start()
        for start, end in names:
            if holds_name or not self._allow_list.is_in_phrase(found.string, start, end):
                name = found.string[start:end]
                pieces += [
                    self._rest(found.string[place:start]),
                    self._alias(self._kinds[name], name),
                ]
                place = end
        return "".join([*pieces, self._rest(found.string[place : found.end()])])

    def _names_in(self, word: re.Match[str]) -> Iterator[tuple[int, int]]:
        """Yields the spans of the learned names in a word, the longest first from the left."""
        if word[0] in self._kinds:
            yield word.span()
            return
        if word[0].lower() in self._pseudonyms:
            return  # It is a host or a project as a whole.
        parts = list(re.finditer(r"[^._-]+", word[0]))[:_MOST_PARTS]
        place = 0
        for number, first in enumerate(parts):
            ends = (last.end() for last in reversed(parts[number:]) if first.start() >= place)
            if end := next((end for end in ends if word[0][first.start() : end] in self._kinds), 0):
                yield word.start() + first.start(), word.start() + end
                place = end

    def _rest(self, text: str) -> str:
        """Redacts a word that is no learned name, or the part of a word beside one."""
        word = text.strip("._-")
        if not word:
            return text
        new = self._pseudonyms.get(word.lower())
        if new is None and self._allow_list.allows(word):
            return self._without_identifiers(text)  # A number in it can be an account's.
        return text.replace(word, new or self._alias("name", word))

    def _is_unknown(self, word: str) -> bool:
        is_learned = word in self._kinds or word.lower() in self._pseudonyms
        return not is_learned and not self._allow_list.allows(word)

    def _is_pseudonym(self, word: str) -> bool:
        return word not in self._kinds and bool(_PSEUDONYM.fullmatch(word))

    def _alias(self, kind: str, name: str) -> str:
        """Numbers a name when it is first written, so numbers do not tell the cluster's size."""
        if name not in self._aliases:
            self._used[kind] += 1
            self._aliases[name] = f"{kind}-{self._used[kind]}"
        return self._aliases[name]


@lru_cache(MOST_REMEMBERED)
def _names_by_place(shape: str) -> list[tuple[str, int, int]]:
    """Returns the kind, the start and the end of each name that a clue finds."""
    if not re.search(r"[ /:=@]", shape):
        return []
    folded = shape.casefold()  # A search that ignores case is several times as slow.
    signs = {sign for sign, pattern in _SIGNS.items() if pattern.search(folded)}
    return [
        (kind, *found.span(1))
        for kind, clue, sign in _CLUES
        if sign in signs
        for found in re.finditer(clue, shape, re.IGNORECASE)
    ]


@cache
def _fields_with_names(holder: type) -> Sequence[str] | None:
    """Returns the fields of a struct or a named tuple that can hold a name, directly or deeper."""
    if not issubclass(holder, Struct):
        return getattr(holder, "_fields", None)
    return [
        field.name
        for field in structs.fields(holder)
        if field.name in _KIND_OF_FIELD or not (field.type in _TEXT or _is_choice(field.type))
    ]


def _kind_of_name_in(value: object) -> str | None:
    holder = getattr(value, "resource", None) or type(value).__name__.replace("Subject", "")
    named = _KIND_OF_HOLDER.match(str(holder or getattr(value, "kind", None)))
    return named.lastgroup if named else None


@cache
def _text_fields(struct: type[Struct]) -> list[tuple[str, bool]]:
    """Returns each field that could hold a name, and whether we choose its values."""
    return [
        (field.name, not _OWN_FIELDS.isdisjoint([field.name, f"{struct.__name__}.{field.name}"]))
        for field in structs.fields(struct)
        if not _is_choice(field.type)
    ]


def _is_choice(annotation: object) -> bool:
    """Returns whether all the text in a field of this type is one of a `Literal`'s values."""
    if get_origin(annotation) is Literal or annotation in (int, float, bool, type(None), ...):
        return True
    return bool(get_args(annotation)) and all(map(_is_choice, get_args(annotation)))

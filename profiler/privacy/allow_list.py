"""The list of what may stay in a report whose names are redacted.

It has three parts. Our own words are read from the string literals of this package's source, so
they are always those of the running release. `words.txt` has the words that the messages of the
autoscaler, Kubernetes and the clouds are made of. Numbers, versions, zones and instance types are
known by their form.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

from profiler.privacy.identifiers import PUBLIC_DOMAIN

_PART = r"[^\W_]+"  # letters and digits, in any script
WORD = rf"{_PART}(?:[._-]+{_PART})*"

# What stands for a value in a literal: a format field, a <blank>, Go's verbs, a choice of tense.
_PLACEHOLDER = re.compile(r"\{[\w.!:, ]*\}|<[a-z-]+>|%[a-z_*]|\[\[|\]\]|\||\n")
# This finds the next string in Python's source, with any that are joined to it, and skips comments.
# To parse the whole source would take half a second.
_STRING = r"""(?:"{3}.*?"{3}|"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+')"""
_COMMENT = r"#[^\n]*+"
_NEXT_STRING = re.compile(
    rf"([^#\"']*+)(?:{_COMMENT}|\Z|({_STRING}(?:(?:\s|{_COMMENT})++[rfb]{{0,2}}{_STRING})*+))",
    re.DOTALL,
)
_PLAIN_STRING = re.compile(r'"[^"\\]*+"')  # Most strings are, and these need no parsing.
_HUMP = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ENDING = re.compile(r"(?:e?s|e?d|ing|ly)$")
_UNIT = r"(?:[nuµmkKMGTP]?s|[KMGTPE]i?B?|[mhdkx]|min|[kmg]b|st|nd|rd|th|e-?\d)"
_REGION = (
    r"(?:af|ap|ca|cn|eu|il|me|mx|sa|us|us-gov|asia|africa|australia|europe|(?:north|south)america)"
    r"-(?:north|south|east|west|central){1,2}-?\d{1,2}(?:-?[a-z])?"
)
_KNOWN_FORM = re.compile(
    rf"(?:\d++(?:[._-]\d++)*{_UNIT}?)+|[\d.-]+(?:T[\d.]+)?Z?|0x[\da-f]{{1,16}}"  # figures and times
    r"|v\d+(?:\.\d+)*(?:-?(?:alpha|beta|rc|gke)\.?\d+)?|AADSTS\d+|\w+\.go"
    rf"|{_REGION}|(?:north|south|east|west|central){{1,2}}(?:us|europe|asia|india)\d?(?:-\d)?"
    # The instance types of AWS, Google Cloud and Azure, their quotas, and Hetzner's types.
    r"|[a-z]{1,3}\d[a-z\d-]{0,6}\.(?:nano|micro|small|medium|\d{0,3}x?large|metal)"
    r"|[a-z]\d[a-z]?-(?:standard|high[cg]pu|(?:high|mega|ultra)mem|custom|micro|small|medium)"
    r"(?:-\d+g?)*|Standard_[A-Z]{1,3}\d+[a-z\d-]*(?:_[A-Z]+\d+)?(?:_v\d)?"
    r"|[Ss]tandard[A-Z][A-Za-z\d_]{0,14}Family|NVIDIA_[A-Z\d_]{1,20}|c[acp]?x\d\d"
)


class AllowList:
    """Tells the words that identify nobody from those that could be a name."""

    def __init__(self, literals: set[str], listed: list[str]) -> None:
        self.literals = literals
        text = "\n".join([*literals, *listed]).lower()
        self._words = set(re.findall(WORD, " ".join(set(text.split()))))
        self._words.update(re.findall(_PART, " ".join(self._words)))
        self._phrases = set(_PLACEHOLDER.split(text))
        self._phrases_with = cache(self._find_phrases)
        self._words |= {_ENDING.sub("", word) for word in self._words if len(word) > 5}

    def allows(self, word: str) -> bool:
        """Returns whether the word may stay.

        People join ordinary words with hyphens to make names, so such a word must be listed whole.
        Error codes and field paths join them with capitals, underscores and dots.
        """
        lower = word.lower()
        if lower in self._words or _KNOWN_FORM.fullmatch(word):
            return True
        if PUBLIC_DOMAIN.fullmatch(lower) and self.allows_parts(lower):
            return True
        return all(map(self._is_code, re.split(r"[._]+", word)))

    def allows_parts(self, word: str) -> bool:
        """Returns whether each part of a word with hyphens or dots may stay."""
        return all(map(self._is_code, re.split(r"[._-]+", word)))

    def is_in_phrase(self, text: str, start: int, end: int) -> bool:
        """Returns whether this part of the text lies within a longer phrase that is listed."""
        part = text[start:end].lower()
        word = re.split(r"[\W_]", part)[0]
        for phrase in self._phrases_with(word) if word in self._words else ():
            if part not in phrase or phrase.strip(" .,:;\"'`()/=") == part:
                continue
            for found in re.finditer(re.escape(part), phrase):
                first = start - found.start()
                last = first + len(phrase)
                is_there = first >= 0 and text[first:last].lower() == phrase
                if is_there and not (_splits_word(text, first) or _splits_word(text, last)):
                    return True
        return False

    def _find_phrases(self, word: str) -> list[str]:
        """Returns the phrases that have this word and another."""
        return [
            phrase
            for phrase in self._phrases
            if word in phrase and set(re.findall(_PART, phrase)) > {word}
        ]

    def _is_code(self, part: str) -> bool:
        if self._has(part.lower()) or _KNOWN_FORM.fullmatch(part):
            return True
        has_capitals = part.isascii() and part.isalnum() and not part.islower()
        humps = [hump.lower() for hump in _HUMP.findall(part)]
        return has_capitals and not re.search(r"\d{4}", part) and all(map(self._has, humps))

    def _has(self, word: str) -> bool:
        return word in self._words or _ENDING.sub("", word) in self._words


@cache
def load_allow_list() -> AllowList:
    listed = files(__package__).joinpath("words.txt").read_text().splitlines()
    return AllowList(literals_of(_sources_in(files("profiler"))), listed)


def literals_of(sources: Iterable[str]) -> set[str]:
    """Returns the string literals of Python modules, but not their docstrings."""
    strings = {
        before[len(before.rstrip("rfb")) :] + string
        for source in sources
        for before, string in _NEXT_STRING.findall(source)
        if string and not _is_docstring(before, string)
    }
    plain = set(filter(_PLAIN_STRING.fullmatch, strings))
    others = ast.parse(f"[{','.join(strings - plain)}]", mode="eval")
    return {*(string[1:-1] for string in plain), *_constants(others)}


def _constants(node: ast.AST) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.Constant):
            yield from _constants(child)
        elif isinstance(child.value, str):
            yield child.value


def _is_docstring(before: str, string: str) -> bool:
    """Returns whether the string has triple quotes, and starts its line."""
    return string.startswith('"""') and before.rstrip(" r")[-1:] in ("", "\n")


def _sources_in(directory: Traversable) -> Iterator[str]:
    for entry in directory.iterdir():
        if entry.name.endswith(".py"):
            yield entry.read_text("utf-8")
        elif entry.is_dir():
            yield from _sources_in(entry)


def _splits_word(text: str, place: int) -> bool:
    """Returns whether the place is inside a word, such as between `cache-sync` and `-2`."""
    near = text[max(place - 2, 0) : place] + "\0" + text[place : place + 2]
    return bool(re.search(r"\w\0[.-]?\w|\w[.-]\0\w", near))

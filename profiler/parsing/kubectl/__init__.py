"""Cuts a text into the things that kubectl printed, which may follow each other in one paste."""

import re
from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate
from textwrap import dedent

from profiler.parsing.kubectl import describe, documents, table
from profiler.parsing.kubectl.printout import Printout
from profiler.parsing.objects import status
from profiler.parsing.patterns import regex

_JSON = regex(
    r'\s*(?:\[\s*)?\{\s*"(?:apiVersion|kind)": ?"'
    r"|\s*[\[{](?s:.{0,4000}?)(?:cluster-autoscaler-visibility"
    r'|"(?:noDecisionStatus|resultInfo|decideTime|autoscaledNodesCount)":)'
)
_YAML = regex(
    r"(?:apiVersion|kind): \S+ *(?:#.*)?\n"
    r"|(?:insertId: .*\n)?jsonPayload:\n  (?:noDecisionStatus|decision|resultInfo|status):"
)
_YAML_KEY = regex(r"([a-z]\w*):(?: |$)")
_DESCRIPTION = regex(r"Name: +\S+ *\n(?:Namespace|Roles|Labels|Priority):|Events: *\n")
_STATUS = regex(
    r" *(?:Cluster-autoscaler status at |Cluster-wide:|autoscalerStatus: |clusterWide:"
    r"|time: .*\n *autoscalerStatus: )"
)
_STATUS_KEY = regex(r"Cluster-wide:|NodeGroups:|(time|autoscalerStatus|clusterWide|nodeGroups):")
_SAMPLE = regex(r"(?:cluster_autoscaler|rest_client|process)_\w+(?:\{.*\})? [-+\d]")
_METRICS = regex(r"# (?:HELP|TYPE) \w+ |cluster_autoscaler_\w+(?:\{.*\})? [-+\d]")
_HEADING = regex(r"(?:NAMESPACE +)?LAST SEEN +TYPE +REASON ")
_DESCRIBED = regex(r"$|\s|[A-Z][\w -]*:(?: |$)|[a-z]\w*:(?: |$)|- |[=-]{4}|(Binary)?Data$")
_OPENINGS = (_JSON, _YAML, _DESCRIPTION, _STATUS, _METRICS, _HEADING, table.ROW, describe.EVENT_ROW)
_FIRST_LINES = 200  # in which a printout must begin, so that a long log is never read whole


def begins_with_printout(start: str) -> bool:
    lines = start.split("\n", _FIRST_LINES)[:-2]
    offsets = accumulate((len(line) + 1 for line in lines), initial=0)
    return any(opening.match(start, at) for at in offsets for opening in _OPENINGS)


def read_printout(text: str) -> Printout:
    return _Reader(text).read()


class _Reader:
    """Each method reads one part that begins at a line, and returns the line after it."""

    def __init__(self, text: str) -> None:
        # A terminal pads the lines that are copied from it, which changes YAML's folded strings.
        self._lines = [line.rstrip() for line in text.split("\n")]
        self._text = "\n".join(self._lines)
        self._offsets = list(accumulate((len(line) + 1 for line in self._lines), initial=0))
        self._found = Printout()

    def read(self) -> Printout:
        parts: list[tuple[re.Pattern[str], str, Callable[[int], int]]] = [
            (_JSON, "kubectl's JSON", self._json),
            (_YAML, "kubectl's YAML", self._yaml),
            (_DESCRIPTION, "kubectl describe", self._description),
            (describe.EVENT_ROW, "kubectl describe", self._description),
            (_STATUS, "the status", self._status),
            (_SAMPLE, "a /metrics page", self._sample),
            (_HEADING, "a table of Events", self._row),
            (table.ROW, "a table of Events", self._row),
        ]
        at = 0
        while at < len(self._lines):
            for opening, form, read in parts if self._lines[at].strip() else ():
                if self._opens(opening, at):
                    entries, end = len(self._found.visibility), read(at)
                    from_gke = len(self._found.visibility) > entries
                    self._found.forms["GKE's visibility log" if from_gke else form] = None
                    self._found.other_lines += [""] * (end - at)
                    at = end
                    break
            else:
                self._found.other_lines.append(self._lines[at])
                at += 1
        return self._found

    def _opens(self, opening: re.Pattern[str], at: int) -> bool:
        return bool(opening.match(self._text, self._offsets[at]))

    def _end(self, start: int, goes_on: Callable[[int], object]) -> int:
        after = range(start + 1, len(self._lines))
        return next((at for at in after if not goes_on(at)), len(self._lines))

    def _json(self, start: int) -> int:
        line = self._lines[start]
        offset = self._offsets[start] + len(line) - len(line.lstrip())
        value, end = documents.decode_json(self._text, offset)
        self._add(value)
        return bisect_left(self._offsets, end + 1)

    def _yaml(self, start: int) -> int:
        """kubectl puts no `---` between two commands' output, so a repeated key begins the next."""
        keys = {self._lines[start].partition(":")[0]}

        def goes_on(at: int) -> bool:
            line = self._lines[at]
            if not line or line.startswith((" ", "- ")):
                return True
            key = _YAML_KEY.match(line)
            if not key or key[1] in keys or self._opens(_STATUS, at):
                return False
            keys.add(key[1])
            return True

        end = self._end(start, goes_on)
        self._add(documents.decode_yaml("\n".join(self._lines[start:end]), start + 1))
        return end

    def _add(self, document: object) -> None:
        for item in documents.items_of(document):
            (self._found.objects if item["kind"] else self._found.visibility).append(item)

    def _description(self, start: int) -> int:
        def goes_on(at: int) -> bool:
            line = self._lines[at]
            if line.startswith("Name:") or self._opens(_YAML, at):
                return False
            return any(each.match(line) for each in (_DESCRIBED, _STATUS, describe.EVENT_ROW))

        end = self._end(start, goes_on)
        item, events = describe.read_description(self._lines[start:end])
        self._found.objects += [item] if item else []
        self._found.aged_events += events
        return end

    def _status(self, start: int) -> int:
        indent = len(self._lines[start]) - len(self._lines[start].lstrip())

        def goes_on(at: int) -> bool:
            margin, line = self._lines[at][:indent], self._lines[at][indent:]
            inner = not line or line.startswith((" ", "- ")) or _STATUS_KEY.match(line)
            return bool(inner) and not margin.strip()

        end = self._end(start, goes_on)
        self._found.objects.append(
            {
                "kind": "ConfigMap",
                "metadata": {"name": status.DEFAULT_NAME, "namespace": "kube-system"},
                "data": {"status": dedent("\n".join(self._lines[start:end]))},
            }
        )
        return end

    def _sample(self, at: int) -> int:
        self._found.metrics.append(self._lines[at])
        return at + 1

    def _row(self, at: int) -> int:
        self._found.aged_events += filter(None, [table.read_row(self._lines[at])])
        return at + 1

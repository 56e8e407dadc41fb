"""Marks each problem episode in Grafana as one annotation, which grows until the episode ends."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from profiler.model.report import Finding
from profiler.sinks.grafana import TAG
from profiler.sinks.grafana.client import Annotation, Grafana
from profiler.sinks.inert import one_line

MAX_EPISODES = 200
REFRESH_SECONDS = 60


@dataclass
class _Mark:
    finding: Finding
    is_open: bool = True
    number: int | None = None  # Grafana's id for it
    sent: Finding | None = None

    @property
    def is_due(self) -> bool:
        if self.sent is None or not self.is_open:
            return True
        return self.finding.end - self.sent.end >= REFRESH_SECONDS


class Annotator:
    """`note` needs no Grafana, so episodes that pass while it is down are marked later."""

    def __init__(self, tags: Sequence[str] = ()) -> None:
        self._tags = tags
        self._marks: dict[tuple[str, float], _Mark] = {}

    def note(self, episodes: Iterable[Finding]) -> None:
        # A standby would shade the leader's graphs for as long as it lives.
        problems = {
            self._key_of(each): each
            for each in episodes
            if not each.harmless and each.cause != "standby"
        }
        for key, finding in problems.items():
            self._marks.setdefault(key, _Mark(finding)).finding = finding
        for key, mark in self._marks.items():
            mark.is_open = key in problems
        ended = [key for key in self._marks if key not in problems]
        for key in ended[:-MAX_EPISODES]:
            del self._marks[key]

    def _key_of(self, episode: Finding) -> tuple[str, float]:
        """An episode keeps its mark when a later signal corrects its start."""
        for key, mark in self._marks.items():
            known = mark.finding
            is_alike = (known.cause, known.subject) == (episode.cause, episode.subject)
            if mark.is_open and is_alike and episode.start <= known.end:
                return key
        return episode.cause, episode.start

    @property
    def has_news(self) -> bool:
        return any(mark.is_due for mark in self._marks.values())

    async def send(self, grafana: Grafana) -> None:
        for key, mark in list(self._marks.items()):
            if not mark.is_due:
                continue
            finding = mark.finding
            annotation = self._annotation(finding)
            # An earlier run, or a request whose answer was lost, may have made it already.
            mark.number = mark.number or await grafana.find_annotation(annotation)
            if mark.number:
                await grafana.update_annotation(mark.number, annotation)
            else:
                mark.number = await grafana.add_annotation(annotation)
            mark.sent = finding
            if not mark.is_open and mark.finding is finding:
                self._marks.pop(key, None)

    def _annotation(self, finding: Finding) -> Annotation:
        trace = f" Trace: {finding.trace_id}" if finding.trace_id else ""
        return Annotation(
            round(finding.start * 1000),
            round(finding.end * 1000),
            [TAG, finding.cause, *self._tags],
            # Grafana shows the text as HTML, and a summary quotes the log.
            html.escape(one_line(finding.summary), quote=False) + trace,
        )

"""Log records to facts, as one story: the leader's."""

import re

from profiler.model.facts.api import Failed
from profiler.model.facts.loop import Fact, LinesMissing, OtherLine
from profiler.model.facts.process import HandedOver, LeaseWon, Managed
from profiler.model.figures import Evidence
from profiler.model.observations import LogRecord
from profiler.parsing.catalogue import look_up
from profiler.parsing.catalogue.errors import FATAL, failure
from profiler.parsing.faults import read_fatal, read_panic

_LONGEST = 8192  # characters of a message that are read and kept
_AKS_POOL = re.compile(r"\baks-[a-z0-9]+-\d{8}\b")


class RecordReader:
    def __init__(self, replaced: str | None = None) -> None:
        self._replaced = replaced  # the pod that was followed before, whose last lines come late
        self._replica: str | None = None  # the one that is being followed
        self._leads = False
        self._managed = False

    def facts(self, record: LogRecord) -> list[Fact]:
        if record.replica == self._replaced:
            return []
        message = record.message[:_LONGEST]
        at = Evidence("log", record.time, message, record.file, record.line)
        fact = _last_words(at) if record.level == "F" else look_up(at)
        if fact is None and FATAL.match(message):
            fact = _last_words(at)
        elif fact is None:
            fact = failure("unknown")(at) if record.level == "E" else OtherLine(at)
        facts = [LinesMissing(at), fact] if record.after_cut else [fact]
        if record.replica:
            facts = self._of_the_leader(record.replica, facts)
        if not self._managed and "aks-" in message and _AKS_POOL.search(message):
            self._managed = True
            facts.append(Managed(at))
        return facts

    def _of_the_leader(self, replica: str, facts: list[Fact]) -> list[Fact]:
        """Another replica's lines are dropped until it shows that it leads."""
        leads = facts[-1].stage is not None or isinstance(facts[-1], LeaseWon)
        if self._replica not in (None, replica):
            if self._leads and not leads:
                return []
            facts = [HandedOver(facts[0].at), *facts]
        self._replica = replica
        died = isinstance(facts[-1], Failed) and facts[-1].step in ("fatal", "panic")
        self._leads = (self._leads or leads) and not died
        return facts


def _last_words(at: Evidence) -> Failed:
    words = re.split(r"\n+(?:goroutine \d+|\[signal )", at.text, maxsplit=1)[0]
    if words.startswith(("panic: ", "fatal error: ")):
        return Failed(at, "panic", words, read_panic(at.text))
    return Failed(at, "fatal", words, read_fatal(words))

"""Sends the results of `explain` and `compare` to the sinks, importing only those in use."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from profiler.core import Core
from profiler.model.errors import BadInput, OutsideFailure
from profiler.model.facts.loop import Fact
from profiler.model.observations import LogRecord, Observation
from profiler.model.profile import LoopProfile, TimeTree
from profiler.model.report import Report, Sealed
from profiler.model.review import Review
from profiler.model.trace import Trace
from profiler.parsing.reader import FactReader
from profiler.report.profile import TimeTrees
from profiler.sinks import json
from profiler.sinks.delivery import PartlyRejected, Sink, fan_out
from profiler.text import one_line

if TYPE_CHECKING:
    from profiler.model.comparison import Comparison
    from profiler.privacy.identifiers import Redactor
    from profiler.privacy.names import NameRedactor
    from profiler.sinks.history import HistoryWriter
    from profiler.sinks.html import Waterfalls

R = TypeVar("R", Report, "Comparison", Review)

_BATCH_SPANS = 4000
_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # Facts and spans are short-lived and form no cycles.
_MOST_LEARNED_LINES = 20_000  # A line that repeats one of these has no new name.
_OLD_SPANS = (
    "Tempo's search may miss spans that are over two minutes old. Look those up by trace id, which "
    "--json prints."
)


class Outputs(ExitStack):
    """Redacts every report and trace if that is asked for, and hands it to each sink.

    A sink that fails is dropped, and its failure is raised once the report has been printed.
    """

    def __init__(
        self,
        inputs: Sequence[Path],
        *,
        html: Path | None = None,
        otlp: str | None = None,
        store: Path | None = None,
        redact: bool = False,
        redact_names: bool = False,
        trees: bool = False,
    ) -> None:
        super().__init__()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        self._html, self._otlp, self._store = html, otlp, store
        self._names: NameRedactor | None = None
        self._redactor: Redactor | None = None
        if redact or redact_names:
            from profiler.privacy import identifiers, names

            self._names = names.NameRedactor(map(str, inputs)) if redact_names else None
            self._redactor = self._names or identifiers.Redactor()
        self._waterfalls: Waterfalls | None = None
        self._trees = TimeTrees() if trees or html else None
        self._history: HistoryWriter | None = None
        self._began: float | None = None
        self._sinks: list[Sink] = []
        self._batch: list[Trace] = []
        self._batch_spans = self._sent = 0
        self._exports = False
        self._failure: OutsideFailure | None = None
        if store and any(store.resolve() == each.resolve() for each in inputs):
            raise BadInput(f"--store {store} is also the input")
        if html:
            check_writable("--html", html, [*inputs, *filter(None, [store])])

    def __enter__(self) -> Self:
        if self._html:
            from profiler.sinks.html import Waterfalls

            self._waterfalls = Waterfalls()
        if self._otlp is not None:
            from profiler.sinks.otlp import OtlpExporter

            exporter = OtlpExporter(self._otlp)
            self.callback(exporter.close)
            self._sinks.append(exporter.export)
            self._exports = not exporter.disabled
        return self

    @property
    def wants_every_trace(self) -> bool:
        return bool(self._sinks or self._store)

    @property
    def wants_traces(self) -> bool:
        return self.wants_every_trace or self._waterfalls is not None

    def reader(self) -> FactReader:
        """Returns a reader for a core. --redact-names learns names from the facts that it makes."""
        return _LearningReader(self._names) if self._names else FactReader()

    def reading(self, observations: Iterator[Observation]) -> Iterator[Observation]:
        """Returns the same observations, and learns names from them, for a core that skips some."""
        return (
            map(_LearningReader(self._names).noted, observations) if self._names else observations
        )

    def send(self, core: Core, sealed: Iterable[Sealed]) -> None:
        wants_traces, is_for_page = self.wants_traces, not self.wants_every_trace
        for each in sealed:
            if self._trees:
                self._trees.take(each)
            if wants_traces and (trace := core.trace(each, local_ids=is_for_page)):
                self.take([trace])
        self._began = core.began

    def take(self, traces: Iterable[Trace]) -> None:
        for trace in traces:
            self._batch.append(trace)
            self._batch_spans += len(trace.spans)
            if self._batch_spans >= _BATCH_SPANS:
                self._flush()

    def conclude(
        self, report: Report, *, as_json: bool, verbose: bool = False, as_markdown: bool = False
    ) -> None:
        self._flush()
        report = self.redacted(report)
        self._write_history(report)
        written = self.write_html(report)  # A reader such as `head` may end us while we print.
        try:
            _print(report, as_json=as_json, as_markdown=as_markdown, verbose=verbose)
        finally:
            if written:
                print(f"Wrote the HTML report to {one_line(str(self._html))}", file=sys.stderr)
        self.raise_any_failure()
        if self._exports:
            print(f"Exported {self._sent:,} traces. {_OLD_SPANS}", file=sys.stderr)
        elif self._otlp:
            print("Exported nothing: an OTEL_* variable turns traces off.", file=sys.stderr)

    def raise_any_failure(self) -> None:
        if self._failure:
            raise self._failure

    def trees(self) -> list[TimeTree]:
        trees = self._trees.trees() if self._trees else []
        return self._redactor.trees(trees) if self._redactor else trees

    def redacted(self, report: R) -> R:
        return self._redactor.report(report) if self._redactor else report

    def _write_history(self, report: Report) -> None:
        try:
            if self._history:
                self._history.write(report, self._began)
        except OutsideFailure as failure:
            self._failure = self._failure or failure

    def _flush(self) -> None:
        batch, self._batch, self._batch_spans = self._batch, [], 0
        self._sent += len(batch)
        if self._redactor and self._waterfalls is not None and not self.wants_every_trace:
            self._waterfalls.offer_all(batch, self._redactor.traces)
            return
        batch = self._redactor.traces(batch) if self._redactor else batch
        if self._store:  # It is opened this late so that bad input leaves no empty store.
            from profiler.sinks.history import HistoryWriter
            from profiler.sinks.store import Store
            from profiler.sinks.store_overlap import OverlapCheck

            path, self._store = self._store, None
            try:
                store = self.enter_context(Store(path))
                self._sinks.insert(0, OverlapCheck(store).add)
                self._history = HistoryWriter(store)
            except OutsideFailure as failure:
                self._failure = failure
        page = [] if self._waterfalls is None else [self._waterfalls.offer_all]
        fan_out(batch, [*page, *self._sinks], self._sink_failed)

    def _sink_failed(self, sink: Sink, error: Exception) -> None:
        if not isinstance(error, OutsideFailure):
            raise error
        self._failure = self._failure or error
        if not isinstance(error, PartlyRejected):
            self._sinks.remove(sink)

    def write_html(self, report: Report, profile: LoopProfile | None = None) -> bool:
        """Writes the page, if one was asked for. A profile comes first on it."""
        if not self._html or self._waterfalls is None:
            return False
        from profiler.sinks.html import render

        self._flush()
        page = render(report, self._waterfalls, self.trees(), profile)
        try:
            self._html.write_text(page, encoding="utf-8")
        except OSError as error:
            self._failure = OutsideFailure(f"cannot write {self._html}: {error.strerror}")
            return False
        return True


class _LearningReader(FactReader):
    """Teaches a redactor the names in the facts that it makes."""

    def __init__(self, names: "NameRedactor") -> None:
        super().__init__()
        self._names = names
        self._learned: set[tuple[str, str | None, str]] = set()

    def reader_of(self, kind: type[object]) -> Callable[[Any], list[Fact]]:
        facts_of, learned = super().reader_of(kind), self._learned

        def learning(seen: Observation) -> list[Fact]:
            facts = facts_of(seen)
            if type(seen) is LogRecord and not seen.unread:
                if (line := (seen.message, seen.file, seen.replica)) in learned:
                    return facts
                if len(learned) == _MOST_LEARNED_LINES:
                    learned.clear()
                learned.add(line)
            self._names.learn(facts)
            return facts

        return learning

    def noted(self, seen: Observation) -> Observation:
        self.facts(seen)
        return seen


def _print(report: Report, *, as_json: bool, as_markdown: bool, verbose: bool) -> None:
    if as_json:
        write_bytes(json.in_parts(report))
    elif as_markdown:
        from profiler.sinks.markdown import render

        write_bytes([render(report, verbose=verbose).encode()])
    else:
        from rich.console import Console

        from profiler.sinks.terminal import print_report

        print_report(report, Console(), verbose=verbose)


def write_bytes(parts: Iterable[bytes]) -> None:
    sys.stdout.buffer.writelines(parts)
    sys.stdout.flush()


def check_writable(option: str, path: Path, others: Sequence[Path]) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise BadInput(f"{option} {path}: give a file name in a directory that exists")
    if any(path.resolve() == other.resolve() for other in others):
        raise BadInput(f"{option} {path} would overwrite a file that this command uses")

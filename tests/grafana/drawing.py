"""Draws the shipped dashboards' tables and stats in Chromium, with Grafana's own libraries.

`python -m tests.grafana.drawing` installs those.
"""

import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from tests.grafana.boards import BOARDS
from tests.support import npm
from tests.support.built import built
from tests.support.programs import program

VERSIONS = ("11", "12")
WIDTH = 1280  # a laptop, with Grafana's menu closed

_PAGE = """<!doctype html><meta charset="utf-8"><link rel="stylesheet" href="main.css">
<body style="margin: 0"><main style="display: flex; height: 100vh; padding: 8px 16px">
</main><script src="main.js"></script>"""
_UNEXPANDED = re.compile(r"\$\{|\$(?!\d|__all)\w|%24%7B|\{\{|<[a-z-]+>")


class Panel(NamedTuple):
    title: str
    errors: list
    texts: list
    styles: list  # each text's colour, and its size in pixels
    headings: list
    rows: list
    links: list
    clipped: list

    @property
    def text(self):
        return " ".join(self.texts)

    def columns(self, *headings):
        places = [self.headings.index(each) for each in headings]
        return [tuple(row[place] for place in places) for row in self.rows]

    def faults(self):
        shown = (self.title, *self.texts, *self.links)
        found = [
            *(f"error: {each}" for each in self.errors),
            *(["empty"] if self.texts == self.headings or "No data" in self.texts else []),
            *(f"clipped: {each}" for each in self.clipped),
            *(f"unexpanded: {each}" for each in shown if _UNEXPANDED.search(each)),
        ]
        return [f"{self.title}: {each}" for each in found]


class Drawn(dict):
    """A dashboard's panels by title."""

    def __init__(self, variables, panels):
        super().__init__((each["title"], Panel(**each)) for each in panels)
        self.variables = variables

    def faults(self):
        return [fault for panel in self.values() for fault in panel.faults()]


class Screen:
    """A browser tab that shows a `bundled` page."""

    def __init__(self, browser, page):
        self._sources, self._errors = {}, []
        self.page = browser.new_page(viewport={"width": WIDTH, "height": 2400}, locale="en-US")
        self.page.on("pageerror", lambda error: self._errors.append(error.stack))
        self.page.expose_function(
            "askPrometheus", lambda uid, path, asked: self._sources[uid].get(path, **asked)
        )
        self.page.goto(page.as_uri())
        assert self._errors == []
        # Rows are sized by measuring their text.
        self.page.evaluate("Promise.all([...document.fonts].map((font) => font.load()))")

    def open(self, link, sources, at, boards=BOARDS):
        """The hour up to `at`. `sources` has each Prometheus by name; the last is the default."""
        self._sources, url = sources, urlsplit(link)
        *_, default = sources
        settings = {
            "chosen": dict(parse_qsl(url.query, keep_blank_values=True)),
            "sources": [{"uid": n, "name": n, "isDefault": n == default} for n in sources],
            "period": [datetime.fromtimestamp(t, UTC).isoformat() for t in (at - 3600, at)],
        }
        board = boards[url.path.rpartition("/")[2]]
        self.page.evaluate("([board, settings]) => draw(board, settings)", [board, settings])
        drawn = self._settled()
        assert self._errors == []
        return Drawn(**drawn)

    def _settled(self):
        """A table measures itself, and then draws again."""
        before, now = None, False
        while now != before:
            self.page.evaluate(
                "new Promise((done) => setTimeout(requestAnimationFrame, 150, done))"
            )
            before, now = now, self.page.wait_for_function("drawn()", timeout=60_000).json_value()
        return now


def bundled(version, directory):
    """A page with one version's libraries."""
    build = Path(__file__).with_name("page") / "build.mjs"
    subprocess.run([program("node"), build, libraries(), version, directory], check=True)
    page = directory / "index.html"
    page.write_text(_PAGE)
    return page


def libraries():
    return built("grafana-ui", npm.install)


if __name__ == "__main__":
    print(f"Grafana's libraries: {libraries()}")

"""Retakes the README's picture of the HTML report: `python -m tests.report.picture`."""

import time
from pathlib import Path

from profiler.sinks.html import render
from profiler.sources.files import Tally
from profiler.sources.recording import read_recording
from tests.report import chromium, made
from tests.support.data import DATA
from tests.support.replay import run_core

PICTURE = Path(__file__).parents[2] / "docs" / "report.png"
WIDTH = 1200


def main():
    replayed = run_core(read_recording(DATA / "busy/five-workloads", Tally(), now=time.time()))
    with chromium.launched() as browser:
        page = browser.new_page(viewport={"width": WIDTH, "height": 800})
        page.set_content(render(replayed.report, made.waterfalls(replayed.traces)))
        page.wait_for_selector("#waterfall .spans")
        last = page.locator("#workloads table").bounding_box()
        top = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 6}
        page.screenshot(path=PICTURE, clip=top, full_page=True)


if __name__ == "__main__":
    main()

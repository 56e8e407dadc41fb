"""The report as a page: one file that needs no network, or live, as `run` serves it."""

from profiler.sinks.html.page import Live, Page, render
from profiler.sinks.html.waterfalls import Waterfalls

__all__ = ["Live", "Page", "Waterfalls", "render"]

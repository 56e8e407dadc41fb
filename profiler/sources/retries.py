"""The released name of `profiler.remote.retries.Backoff`."""

from profiler.remote.retries import Backoff

__all__ = ["Backoff"]

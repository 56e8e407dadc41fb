"""Makes glibc give freed memory back, since the pod's limit counts it all the same."""

import ctypes
import platform

# Options of mallopt(3). Left alone, the first two grow to the largest block that was ever freed,
# and each thread gets a heap of its own: every report would leave its megabytes behind.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_OPTIONS = {
    _MMAP_THRESHOLD: 300_000,  # above the 256 KiB that asyncio takes for each read of a socket
    _TRIM_THRESHOLD: 2**20,
    _ARENA_MAX: 1,
}


def keep_heap_small() -> None:
    if platform.libc_ver()[0] == "glibc":
        for option, value in _OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)

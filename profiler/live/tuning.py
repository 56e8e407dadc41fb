"""Sets up the interpreter and the allocator for a long life within a pod's limits."""

import ctypes
import gc
import platform
import sys

# While a thread makes a report, each system call of the event loop waits this long for the GIL.
_SWITCH_SECONDS = 0.0005
# An iteration makes thousands of objects that live for a second, and next to no cycles.
_OBJECTS_BETWEEN_COLLECTIONS = 5000
# Options of mallopt(3). Left alone, the first two grow to the largest block that was ever freed,
# and each thread gets a heap of its own: every report would leave its megabytes behind.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_GLIBC_OPTIONS = {
    _MMAP_THRESHOLD: 300_000,  # above the 256 KiB that asyncio takes for each read of a socket
    _TRIM_THRESHOLD: 2**19,
    _ARENA_MAX: 1,
}


def tune_process() -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if platform.libc_ver()[0] == "glibc":
        for option, value in _GLIBC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)

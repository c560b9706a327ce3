"""Keeping freed memory for the next block, where the C library allows it."""

import ctypes
import os
import platform

_GLIBC = {
    "MALLOC_TRIM_THRESHOLD_": (-1, 2**28),
    "MALLOC_MMAP_THRESHOLD_": (-3, 2**25),
    "MALLOC_ARENA_MAX": (-8, 1),
}
"""By variable: mallopt's number for it, and a value. Up to 256 MB stay free in one heap, which
serves all arrays of up to 32 MB, the most that glibc allows."""


def keep_freed_memory() -> None:
    """For this process and those that it starts. The user's own variables come first.

    Each block's arrays would else be given back and mapped anew, page by page. Measured: that is
    a tenth of a large audit.
    """
    if platform.libc_ver()[0] == "glibc":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        for variable, (option, value) in _GLIBC.items():
            if variable not in os.environ:
                os.environ[variable] = str(value)
                ctypes.CDLL(None).mallopt(option, value)

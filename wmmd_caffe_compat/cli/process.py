"""Settings that a command makes for its own process. Importing the library makes none of them."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def tune_process() -> None:
    """Call before torch is imported: OpenMP reads its settings when it loads."""
    # An idle thread spins only briefly, so runs that share cores do not starve each other.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    if platform.libc_ver()[0] == "glibc":
        # Each step frees and allocates the same large blocks. Returned to the kernel, they
        # would be faulted in and zeroed again every time.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)

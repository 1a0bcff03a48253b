"""Settings that a command makes for its own process. Importing the library makes none of them."""

import os

from wmmd_caffe_compat.net.allocator import keep_freed_memory


def tune_process() -> None:
    """Call before torch is imported: OpenMP reads its settings when it loads."""
    # An idle thread spins only briefly, so runs that share cores do not starve each other.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    keep_freed_memory()

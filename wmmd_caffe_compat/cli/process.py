"""Settings that a command makes for its own process. Importing the library makes none of them."""

import atexit
import gc
import os

from wmmd_caffe_compat.net.allocator import keep_freed_memory


def tune_process() -> None:
    """Call before torch is imported: OpenMP reads its settings when it loads."""
    # An idle thread spins only briefly, so runs that share cores do not starve each other.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    keep_freed_memory()


def skip_full_collections() -> None:
    """They walk the million objects that the libraries' imports make, and free next to nothing.

    Young garbage is still collected. Not for a user's own code, which may leave files to be closed
    by the collector.
    """
    gc.set_threshold(5000, 10, 1 << 30)
    atexit.register(gc.freeze)

"""How large a table may be."""

from wmmd_caffe_compat.errors import require

MAX_CELL_BYTES = 2 << 20  # and so for a line
MEMORY_SHARE = 4  # the rest is for the encoded rows, the other domain and the model


def check_size(size: int, what: str = "its cells") -> None:
    """`size` is what they take in memory, where a number is 8 bytes."""
    import psutil

    limit = psutil.virtual_memory().total // MEMORY_SHARE
    require(
        size <= limit,
        f"{what} are over the limit of {limit / 2**30:.1f} GiB, a quarter of this machine's "
        "memory; adapt on a sample of the rows, and predict the rest in parts",
    )

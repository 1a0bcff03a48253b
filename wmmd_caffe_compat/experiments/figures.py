"""Matplotlib without pyplot, with users' names kept as plain text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.files import whole_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name with two dollar signs is not a formula
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextmanager
def figure(width: float, height: float, path: Path | None = None) -> Iterator["Figure"]:
    """Sizes are in inches. With `path`, the figure is saved there at the end of the block."""
    import matplotlib
    from matplotlib.figure import Figure

    if path:
        suffixes = (".svg", ".png", ".pdf")
        require(path.suffix.lower() in suffixes, f"{path}: end the name in {', '.join(suffixes)}")
    with matplotlib.rc_context(_STYLE):
        drawn = Figure((width, height), layout="constrained")
        yield drawn
        if path:
            with whole_file(path) as scratch:
                drawn.savefig(scratch, dpi=min(110, 30_000 / max(width, height)))

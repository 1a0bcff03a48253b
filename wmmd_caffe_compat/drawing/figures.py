"""Matplotlib without pyplot, with users' names kept as plain text."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.files import whole_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_NAMED_CLASSES = 40
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name with two dollar signs is not a formula
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextmanager
def figure(width: float, height: float, path: Path | None = None) -> Iterator[Figure]:
    """Sizes are in inches. With `path`, the figure is saved there at the end of the block."""
    import matplotlib
    from matplotlib.figure import Figure

    if path:
        suffixes = (".svg", ".png", ".pdf")
        require(path.suffix.lower() in suffixes, f"{path}: end the name in {', '.join(suffixes)}")
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser has its own fonts
        drawn = Figure((width, height), layout="constrained")
        yield drawn
        if path:
            with whole_file(path) as scratch:
                drawn.savefig(scratch, dpi=min(110, 30_000 / max(width, height)))


def printable(name: str) -> str:
    """Control characters would make an SVG invalid."""
    return "".join(character if character.isprintable() else "?" for character in name)


def grouped_bars(axes: Any, series: Mapping[str, Any], names: Sequence[str] = ()) -> None:
    width = 0.8 / len(series)
    for number, (label, heights) in enumerate(series.items()):
        places = np.arange(len(heights)) + (number - (len(series) - 1) / 2) * width
        axes.bar(places, heights, width, label=label)
    name_classes(axes.xaxis, names or [str(x) for x in range(len(heights))])
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(series))


def name_classes(axis: Any, names: Sequence[str]) -> None:
    if len(names) <= MAX_NAMED_CLASSES:
        upright = axis.axis_name == "y" or sum(map(len, names)) < 40
        axis.set_ticks(
            range(len(names)), [printable(x)[:20] for x in names], rotation=0 if upright else 90
        )


def embed(rows: np.ndarray) -> np.ndarray:
    """(rows, 2) by t-SNE."""
    from sklearn.manifold import TSNE

    # A little noise, because identical rows would give the starting layout no spread.
    rows = rows + 1e-6 * np.random.default_rng(0).standard_normal(rows.shape)
    perplexity = min(30, (len(rows) - 1) / 3)
    start = "pca" if min(rows.shape) > 2 else "random"
    return TSNE(
        perplexity=perplexity, max_iter=400, angle=0.8, init=start, random_state=0
    ).fit_transform(rows)

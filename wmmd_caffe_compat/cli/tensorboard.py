"""A solver's records as curves for TensorBoard."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from wmmd_caffe_compat.errors import InputError, require

MAX_CURVES = 100  # for one blob or list; more could not be read, and would slow the run
FLUSH_SECONDS = 10


@contextmanager
def tensorboard_curves(folder: Path) -> Iterator[Callable[..., None]]:
    """Yields a solver's `record`. Nothing is written until the run begins."""
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        raise InputError("--tensorboard needs its package: pip install tensorboard") from None
    require(not folder.is_file(), f"{folder}: is a file; give --tensorboard a folder")
    writer: SummaryWriter
    with ExitStack() as stack:

        def record(kind: str, iteration: int, **fields: Any) -> None:
            nonlocal writer
            if kind == "start":  # which hides what an interrupted run logged after its snapshot
                writer = SummaryWriter(str(folder), purge_step=iteration, flush_secs=FLUSH_SECONDS)
                stack.enter_context(writer)
            for name, values in _quantities(kind, fields).items():
                for tag, value in _curves(name, values):
                    writer.add_scalar(tag, value, iteration)

        yield record


def _quantities(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    if kind == "train":
        outputs = {f"train/{name}": x for name, x in fields["outputs"].items()}
        return {"solver/loss": fields["loss"], "solver/learning_rate": fields["lr"], **outputs}
    if kind == "test":
        return {f"test{fields['net'] or ''}/{name}": x for name, x in fields["outputs"].items()}
    if kind == "cem":
        return {"proportion": fields["target_prior"], "class_weight": fields["alpha"]}
    return {}


def _curves(name: str, values: Any) -> list[tuple[str, float]]:
    import numpy as np

    numbers = np.ravel(values)[:MAX_CURVES].tolist()
    return [(name if len(numbers) == 1 else f"{name}/{i}", x) for i, x in enumerate(numbers)]

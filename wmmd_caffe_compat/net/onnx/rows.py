"""A classifier's batches through ONNX Runtime, where that is faster than PyTorch."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from wmmd_caffe_compat.errors import InputError
from wmmd_caffe_compat.layers.stock.normalization import LRN
from wmmd_caffe_compat.net.module import NetModule

from .serving import onnx_run

# Over all rows and blobs. ONNX Runtime saves about half a nanosecond on each, and loading it and
# converting the net take over half a second.
REPAYING_VALUES = 1_500_000_000
PIECE_VALUES = 1 << 19  # in a piece's largest blob, so that it stays in the cache
RowRun = Callable[[Tensor], Tensor]


def onnx_row_run(net: NetModule, output: int, rows: int, batch_size: int) -> RowRun | None:
    """For a net with one input, which will get `rows` in all. None where it should run as it is."""
    (value,) = net.inputs.values()
    declared, widths = net.shapes[value], [math.prod(shape[1:]) for shape in net.shapes]
    # ONNX Runtime's LRN is slow enough to lose what its other layers gain.
    if rows * sum(widths) < REPAYING_VALUES or net.graph.of_kind(LRN):
        return None
    size = max(1, min(PIECE_VALUES // max(widths), batch_size))
    try:
        net.reshape({value: (size, *declared[1:])})
    except InputError:
        return None
    run = onnx_run(net, [output]) if _keeps_rows_apart(net) else None
    if run is None:
        return None

    def run_piece(piece: Tensor) -> Tensor:
        padded = torch.cat([piece, piece.new_zeros(size - len(piece), *piece.shape[1:])])
        return run({value: padded.contiguous()})[0][: len(piece)]

    return lambda batch: torch.cat([run_piece(piece) for piece in batch.split(size)])


def _keeps_rows_apart(net: NetModule) -> bool:
    """Otherwise the pieces and their padding would change the result."""
    return all(
        layer.is_rowwise(*net.bottom_shapes(node))
        for node, layer in zip(net.graph.nodes, net.layers, strict=True)
        if node.param.type != "Input"
    )

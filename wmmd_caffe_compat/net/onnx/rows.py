"""A classifier's batches through ONNX Runtime, where that is faster than PyTorch."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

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
WEIGHTS_PER_VALUE = 6  # but each piece reads all the weights again, so heavy nets get larger ones
RowRun = Callable[[Tensor], Tensor]


def onnx_row_run(net: NetModule, output: int, rows: int, batch_size: int) -> RowRun | None:
    """For a net with one input, which will get `rows` in all. None where it should run as it is."""
    (value,) = net.inputs.values()
    declared, widths = net.shapes[value], [math.prod(shape[1:]) for shape in net.shapes]
    # ONNX Runtime's LRN is slow enough to lose what its other layers gain.
    if rows * sum(widths) < REPAYING_VALUES or net.graph.of_kind(LRN):
        return None
    # Threads that each take their own pieces never wait for one another between layers.
    threads = torch.get_num_threads()
    is_dealt_out = batch_size >= threads
    size = _piece_rows(net, max(widths), batch_size // threads) if is_dealt_out else batch_size
    try:
        net.reshape({value: (size, *declared[1:])})
    except InputError:
        return None
    run = (
        onnx_run(net, [output], 1 if is_dealt_out else threads) if _keeps_rows_apart(net) else None
    )
    if run is None:
        return None
    pool = ThreadPoolExecutor(threads)

    def run_piece(piece: Tensor) -> Tensor:
        if missing := size - len(piece):
            padded = torch.cat([piece, piece.new_zeros(missing, *piece.shape[1:])])
            return run_piece(padded)[:-missing]
        return run({value: piece})[0]

    def run_batch(batch: Tensor) -> Tensor:
        pieces = batch.contiguous().split(size)
        return torch.cat(list(pool.map(run_piece, pieces))) if pieces[1:] else run_piece(pieces[0])

    return run_batch


def _piece_rows(net: NetModule, widest: int, rows: int) -> int:
    """As many of a thread's `rows` as fit and divide them, since a short piece is padded."""
    weights = sum(item.tensor.numel() for item in net.params.learnables)
    fitting = max(PIECE_VALUES, weights // WEIGHTS_PER_VALUE) // widest
    return next((size for size in range(min(fitting, rows), 1, -1) if rows % size == 0), 1)


def _keeps_rows_apart(net: NetModule) -> bool:
    """Otherwise the pieces and their padding would change the result."""
    return all(
        layer.is_rowwise(*net.bottom_shapes(node))
        for node, layer in zip(net.graph.nodes, net.layers, strict=True)
        if node.param.type != "Input"
    )

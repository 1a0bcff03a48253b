"""Finding out before training, not after it, that its snapshots could not be kept."""

from wmmd_caffe_compat.formats.caffe_pb2 import SolverParameter
from wmmd_caffe_compat.formats.weights import check_binary_size
from wmmd_caffe_compat.net.module import NetModule

from .folder import RunFolder
from .rules import RULES


def check_snapshots(param: SolverParameter, net: NetModule, folder: RunFolder) -> None:
    size = 4 * sum(item.tensor.numel() for item in net.params.learnables)
    model, state = size * (1 + param.snapshot_diff), size * RULES[param.type].histories
    saves = param.snapshot_after_train or 0 < param.snapshot <= param.max_iter
    if saves and param.snapshot_format == SolverParameter.BINARYPROTO:
        check_binary_size(max(model, state))
    folder.check_writable(saves * (model + state))
    for path, iteration in folder.snapshots().items():
        is_due = iteration == param.max_iter or (param.snapshot and iteration % param.snapshot == 0)
        if is_due and net.context.state.iteration < iteration <= param.max_iter:
            folder.check_not_input(path)

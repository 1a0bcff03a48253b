"""How the solver runs its nets. pycaffe hands it another executor, to see every blob."""

from collections.abc import Callable
from typing import ClassVar

from torch import Tensor

from wmmd_caffe_compat.net.frozen import FrozenTrunk
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.plan import Values


class Executor:
    """Computes only the outputs and losses, and frozen first layers once for each row."""

    weights_change_only_by_training: ClassVar[bool] = True

    def __init__(self) -> None:
        self._trunks: dict[NetModule, FrozenTrunk | None] = {}

    def forward(self, net: NetModule, batches: int, keeps_all: bool = False) -> Values:
        """One pass. `batches` is how many passes of this net the whole run will make."""
        if keeps_all:
            return net.run(keep=range(len(net.shapes)))
        if net not in self._trunks:  # found on first use, when the weights are final
            self._trunks[net] = FrozenTrunk.of_data_layers(net, batches)
        trunk = self._trunks[net]
        return net.run(trunk.next_feed() if trunk else None)

    def train_pass(
        self, net: NetModule, batches: int, keeps_all: bool, accumulate: Callable[[Tensor], None]
    ) -> tuple[Values, Tensor]:
        """Add one batch's gradients to the parameters'. Returns its values and its loss."""
        values = self.forward(net, batches, keeps_all)
        loss = net.loss(values)
        accumulate(loss)
        return values, loss.detach()

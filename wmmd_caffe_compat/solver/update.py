"""From gradients to new parameters: clip, average, decay, then the update rule."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.optim.sgd import sgd

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.blobs import StoredBlob
from wmmd_caffe_compat.formats.caffe_pb2 import SolverParameter
from wmmd_caffe_compat.layers.team import Team
from wmmd_caffe_compat.net.parameters import Learnable, to_numpy

from .rules import RULES, Moment

# Below this, 1 - (1 - rate) in float64 is further from the rate than float32's own rounding.
MIN_DAMPENED_RATE = 1e-8


class Updater:
    def __init__(
        self, solver: SolverParameter, learnables: Sequence[Learnable], team: Team
    ) -> None:
        self._team = team
        self._solver, self._rule, self._learnables = solver, RULES[solver.type], learnables
        self.trained = [item for item in learnables if item.lr_mult]
        self._history = {
            item: [torch.zeros_like(item.tensor) for _ in range(self._rule.histories)]
            for item in self.trained
        }
        self._groups: dict[tuple[float, float], list[Learnable]] = {}
        for item in self.trained:
            self._groups.setdefault((item.lr_mult, item.multipliers.decay_mult), []).append(item)
        self._is_fused = (
            solver.type == "SGD" and solver.momentum > 0 and solver.regularization_type == "L2"
        )
        self.last_steps: dict[Tensor, Tensor] = {}  # what Caffe leaves in each parameter's diff

    def clear_gradients(self) -> None:
        self.last_steps.clear()
        for item in self.trained:
            item.tensor.grad = None

    def accumulate(self, loss: Tensor) -> None:
        if not loss.requires_grad:
            return
        loss.backward()
        # Autograd can hand two parameters views of one buffer, and gradients are changed in place.
        buffers = set()
        for tensor in (item.tensor for item in self.trained):
            if tensor.grad is not None:
                if tensor.grad.untyped_storage().data_ptr() in buffers:
                    tensor.grad = tensor.grad.clone()
                buffers.add(tensor.grad.untyped_storage().data_ptr())

    @torch.no_grad()
    def apply(self, iteration: int, rate: float) -> None:
        solver = self._solver
        gradients = {item: _gradient(item.tensor) for item in self.trained}
        self._team.average(list(gradients.values()))
        self._rescale(list(gradients.values()))
        for (lr_mult, decay_mult), items in self._groups.items():
            at, decay = Moment(solver, iteration, rate * lr_mult), solver.weight_decay * decay_mult
            if self._is_fused:
                self._fused_sgd(items, [gradients[item] for item in items], at.rate, decay)
                continue
            for item in items:
                tensor, gradient = item.tensor, gradients[item]
                if decay:
                    is_l1 = solver.regularization_type == "L1"
                    gradient.add_(tensor.sign() if is_l1 else tensor, alpha=decay)
                step = self.last_steps[tensor] = self._rule.step(gradient, self._history[item], at)
                tensor.sub_(step)

    def _rescale(self, gradients: list[Tensor]) -> None:
        """Clipping sees the sum over `iter_size` passes, before it is averaged."""
        limit, passes = self._solver.clip_gradients, self._solver.iter_size
        if limit < 0 and passes == 1:
            return
        factor: Tensor | float = 1 / passes
        if limit >= 0 and gradients:
            norm = torch.nn.utils.get_total_norm(gradients)
            factor = torch.where(norm > limit, limit / norm, 1) / passes
        for gradient in gradients:
            gradient.mul_(factor)

    def _fused_sgd(
        self, items: list[Learnable], gradients: list[Tensor], rate: float, decay: float
    ) -> None:
        """One pass over memory. torch computes

            v = momentum v + (1 - dampening) (g / grad_scale + weight_decay w)   and   w -= lr v,

        and Caffe has the rate inside v. As `dampening` it costs nothing, but only the CPU holds
        that in float64: in a GPU's float32, a rate under 3e-8 would become 0.
        """
        tensors: list[Tensor] = [item.tensor for item in items]
        velocities = [self._history[item][0] for item in items]
        dampening, scale = 1 - rate, None
        if not tensors[0].is_cpu or rate < MIN_DAMPENED_RATE:
            dampening, decay = 0, decay * rate
            scale = tensors[0].new_full((), rate, dtype=torch.float32).reciprocal_()
        sgd(
            tensors,
            gradients,
            list(velocities),
            fused=True,
            weight_decay=decay,
            momentum=self._solver.momentum,
            lr=1.0,
            dampening=dampening,
            grad_scale=scale,
            nesterov=False,
            maximize=False,
        )
        self.last_steps.update(zip(tensors, velocities, strict=True))

    def _slots(self) -> list[tuple[Learnable, int]]:
        return [(item, part) for part in range(self._rule.histories) for item in self._learnables]

    def history(self) -> list[StoredBlob]:
        """In Caffe's layout, which has entries for frozen parameters too."""
        return [
            StoredBlob(
                to_numpy(self._history[item][part])
                if item in self._history
                else np.zeros(item.spec.shape, np.float32)
            )
            for item, part in self._slots()
        ]

    def restore(self, history: Sequence[StoredBlob]) -> None:
        slots = self._slots()
        require(
            len(history) == len(slots)
            and all(x.fits(item.spec.shape) for x, (item, _) in zip(history, slots, strict=True)),
            f"its {len(history)} history blobs do not fit the {len(slots)} of this net and solver "
            "type. Resume with the solver that wrote it, or start from its weights with --weights",
        )
        for blob, (item, part) in zip(history, slots, strict=True):
            if item in self._history:
                self._history[item][part].copy_(torch.tensor(blob.values).view(item.spec.shape))


def _gradient(tensor: Tensor) -> Tensor:
    """A parameter that no loss reaches still decays."""
    return torch.zeros_like(tensor) if tensor.grad is None else tensor.grad

"""The loss layer of WDAN."""

import math
from collections.abc import Sequence

from torch import Tensor

from wmmd_caffe_compat.adaptation.mmd import WeightedMMD
from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.layers.base import Count, Shape
from wmmd_caffe_compat.layers.labels import as_indices
from wmmd_caffe_compat.layers.registry import register
from wmmd_caffe_compat.layers.stock.loss import Loss


def require_same_width(source: Shape, target: Shape) -> None:
    require(
        source and target and math.prod(source[1:]) == math.prod(target[1:]),
        f"source rows {source} and target rows {target} must hold as many values each",
    )


@register("WeightedMMDLoss")
class WeightedMMDLoss(Loss):
    """Weighted MMD² of source rows, target rows and source labels, with the solver's α.

    Without the labels it is plain MMD².
    """

    bottoms = Count(2, 3)
    fields = ("weighted_mmd_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.weighted_mmd_param
        try:
            self.mmd = WeightedMMD(
                estimator="linear" if settings.estimator == settings.LINEAR else "quadratic",
                num_kernels=settings.num_kernels,
                kernel_mul=settings.kernel_mul,
                bandwidth=settings.bandwidth if settings.HasField("bandwidth") else None,
                learn_kernel_weights=settings.learn_kernel_weights,
                kernel_weight_interval=settings.kernel_weight_interval,
            ).train(self.training)
        except ValueError as error:
            raise InputError(f"weighted_mmd_param: {error}") from None

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        source, target, *labels = bottoms
        require_same_width(source, target)
        require(
            not labels or math.prod(labels[0]) == source[0],
            f"the third bottom must hold one label for each of the {source[0]} source rows",
        )
        require(
            self.mmd.estimator == "quadratic" or min(source[0], target[0]) >= 2,
            "the LINEAR estimator needs at least two rows of each domain",
        )
        return [()]

    def whole_batch_bottoms(self) -> Sequence[int]:
        return range(len(self.param.bottom))

    def forward(self, source: Tensor, target: Tensor, labels: Tensor | None = None) -> Tensor:
        cem = self.context.state.cem
        if labels is None or cem is None:
            return self.mmd(source, target)
        weights = cem.class_weights.index_select(0, as_indices(labels, cem.classes).flatten())
        return self.mmd(source, target, row_weights=weights)

    def saved_state(self) -> dict[str, Tensor]:
        return self.mmd.state_dict()

    def restore_state(self, state: dict[str, Tensor]) -> None:
        self.mmd.load_state_dict(state)

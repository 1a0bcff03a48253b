"""The forks' batch normalisations, which have a learned scale and shift of their own."""

import torch
from torch import Tensor

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.formats.blobs import StoredBlob
from wmmd_caffe_compat.formats.caffe_pb2 import BNParameter
from wmmd_caffe_compat.formats.vision_forks import is_pspnet_bn
from wmmd_caffe_compat.layers.base import Layer, Shape
from wmmd_caffe_compat.layers.registry import register

SEGNET_EPS = 1e-9
LEAST_NVIDIA_EPS = 1e-5


class AffineNorm(Layer):
    """scale * (x - mean) / sqrt(variance + eps) + shift, for each channel."""

    eps: float
    momentum: float  # the share of the stored statistics that a batch leaves

    @property
    def uses_stored_statistics(self) -> bool:
        raise NotImplementedError

    def parts(self) -> list[Tensor]:
        """Vectors of the scale and shift, and then of the mean and variance if they are stored."""
        return [blob.view(-1) for blob in self.blobs]

    def gain_and_offset(self) -> tuple[Tensor, Tensor]:
        """What the layer comes to when it uses stored statistics."""
        scale, shift, *stored = self.parts()
        if not stored:
            return scale, shift
        gain = scale * (stored[1] + self.eps).rsqrt()
        return gain, shift - gain * stored[0]

    def _channels(self, shape: Shape) -> int:
        require(len(shape) >= 2, "the bottom needs a channel axis")
        return shape[1]

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        channels = max(self.blob_specs[0].shape)
        require(self._channels(bottoms[0]) == channels, "the channel count has changed")
        return [bottoms[0]]

    def is_rowwise(self, *bottoms: Shape) -> bool:
        return self.uses_stored_statistics

    def moving_blobs(self) -> list[Tensor]:
        pairs = zip(self.own_parameters(), self.blob_specs, strict=True)
        return [x for x, spec in pairs if not (spec.learned or self.uses_stored_statistics)]

    def forward(self, x: Tensor) -> Tensor:
        along = (-1, *[1] * (x.dim() - 2))
        if self.uses_stored_statistics:
            gain, offset = self.gain_and_offset()
            return torch.addcmul(offset.view(along), x, gain.view(along))
        scale, shift, *stored = self.parts()
        variance, mean = torch.var_mean(x, [0, *range(2, x.dim())], correction=0)
        for blob, new in zip(stored, (mean, variance), strict=False):
            blob.detach().lerp_(new.detach(), 1 - self.momentum)
        gain = scale * (variance + self.eps).rsqrt()
        return torch.addcmul(shift.view(along), x - mean.view(along), gain.view(along))


@register("BN")
class BN(AffineNorm):
    """SegNet's or PSPNet's batch normalisation, with blobs of (1, C, 1, 1).

    SegNet's has a scale and a shift, and with `bn_mode: LEARN` standardises by the batch in both
    phases. PSPNet's also stores a mean and a variance, which TEST and `frozen` use.
    """

    fields = ("bn_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings, shape = self.param.bn_param, (1, self._channels(bottoms[0]), 1, 1)
        self.is_pspnet, self.momentum = is_pspnet_bn(self.param), settings.momentum
        self.eps = settings.eps if self.is_pspnet else SEGNET_EPS
        if self.is_pspnet:
            self.add_blob(shape, settings.slope_filler, learned=not settings.frozen)
            self.add_blob(shape, settings.bias_filler, learned=not settings.frozen)
            self.add_blob(shape, learned=False)
            self.add_blob(shape, 1.0 if settings.frozen else 0.0, learned=False)
        else:
            self.add_blob(shape, settings.scale_filler)
            self.add_blob(shape, settings.shift_filler)

    @property
    def uses_stored_statistics(self) -> bool:
        if self.is_pspnet:
            return self.param.bn_param.frozen or not self.training
        return self.param.bn_param.bn_mode == BNParameter.INFERENCE

    def arranged(self, stored: dict[int, StoredBlob]) -> dict[int, StoredBlob]:
        require(
            self.is_pspnet or len(stored) != 4,
            "the file has the 4 blobs of PSPNet's BN, but the net was read as SegNet's; give "
            "--dialect pspnet (or a 'dialect' line in the net)",
        )
        # Related forks store the same vectors with fewer axes.
        return {index: StoredBlob(x.values.reshape(1, -1, 1, 1)) for index, x in stored.items()}


@register("ScaledBatchNorm")
class ScaledBatchNorm(AffineNorm):
    """NVIDIA's BatchNorm with `scale_bias`. Blobs: mean, variance, unused number, scale, bias."""

    fields = ("batch_norm_param",)

    def setup(self, *bottoms: Shape) -> None:
        settings, shape = self.param.batch_norm_param, (self._channels(bottoms[0]),)
        self.eps = max(settings.eps, LEAST_NVIDIA_EPS)
        self.momentum = settings.moving_average_fraction
        self.add_blob(shape, learned=False)
        self.add_blob(shape, 1.0, learned=False)
        self.add_blob((1,), 1.0, learned=False)
        self.add_blob(shape, settings.scale_filler if settings.HasField("scale_filler") else 1.0)
        self.add_blob(shape, settings.bias_filler)

    @property
    def uses_stored_statistics(self) -> bool:
        settings = self.param.batch_norm_param
        return not self.training or settings.use_global_stats

    def parts(self) -> list[Tensor]:
        mean, variance, _, scale, bias = self.blobs
        return [scale, bias, mean, variance]

    def arranged(self, stored: dict[int, StoredBlob]) -> dict[int, StoredBlob]:
        """Older files hold scale, bias, mean, variance and the number, some as (1, C, 1, 1)."""
        if sorted(stored) != list(range(5)):
            return stored
        is_older = stored[4].values.size == 1 < stored[2].values.size
        order = (2, 3, 4, 0, 1) if is_older else range(5)
        return {new: StoredBlob(stored[old].values.ravel()) for new, old in enumerate(order)}

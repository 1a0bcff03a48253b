"""A stand-in for a GPU, on any machine.

Its tensors report the device "meta" and keep their values in a hidden CPU tensor. It is strict
where CUDA is: devices cannot mix, NumPy cannot see its memory, and a copy to the host is a copy.
It shows nothing about CUDA's kernels, streams or speed.
"""

import warnings
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing

from wmmd_caffe_compat.net import devices

DEVICE, HOST = torch.device("meta"), torch.device("cpu")
aten = torch.ops.aten
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, hidden):
        layout = {"strides": hidden.stride(), "storage_offset": hidden.storage_offset()}
        self = cls._make_wrapper_subclass(
            cls, hidden.shape, dtype=hidden.dtype, device=DEVICE, **layout
        )
        self.hidden = hidden
        return self

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _compute(operator, args, kwargs or {})

    # These read memory without going through an operator.
    def tolist(self):
        return self.hidden.tolist()

    def untyped_storage(self):
        return self.hidden.untyped_storage()

    def data_ptr(self):
        return self.hidden.data_ptr()

    def __format__(self, spec):
        return format(self.hidden, spec)

    def __repr__(self):
        return f"DeviceTensor({self.hidden})"


def _check_devices(operator, args, tensors):
    """CUDA takes from the host only a copy's source, indices, and tensors with no axes."""
    if operator.namespace == "mkldnn":
        raise RuntimeError(f"{operator} runs only on the CPU")
    if operator.overloadpacket is aten.copy_:
        return
    first_is_host = isinstance(args[0], torch.Tensor) and not isinstance(args[0], DeviceTensor)
    indexes = operator.overloadpacket in INDEXING
    operands = [x for x in args if isinstance(x, torch.Tensor)] if indexes else tensors
    if any(x.dim() and not isinstance(x, DeviceTensor) for x in operands) or (
        first_is_host and operator._schema.is_mutable
    ):
        raise RuntimeError(f"Expected all tensors to be on the same device, in {operator}")


def _compute(operator, args, kwargs):
    tensors = [x for x in _pytree.tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    on_device = any(isinstance(x, DeviceTensor) for x in tensors)
    if on_device:
        _check_devices(operator, args, tensors)
    plain_args, plain_kwargs = _pytree.tree_map_only(
        DeviceTensor, lambda x: x.hidden, (args, kwargs)
    )
    if on_device and operator.overloadpacket is aten._fused_sgd_:  # CUDA holds these in float32
        plain_kwargs = _pytree.tree_map_only(float, lambda x: float(np.float32(x)), plain_kwargs)
    if kwargs.get("device") is not None:
        on_device, plain_kwargs["device"] = kwargs["device"].type == DEVICE.type, HOST
    result = operator(*plain_args, **plain_kwargs)
    if on_device and torch.Tag.inplace_view in operator.tags:  # the wrapper's shape must follow
        return return_and_correct_aliasing(operator, args, kwargs, DeviceTensor(result))
    written = {id(getattr(x, "hidden", x)): x for x in tensors if operator._schema.is_mutable}

    def wrapped(x):
        return written[id(x)] if id(x) in written else DeviceTensor(x) if on_device else x

    return _pytree.tree_map_only(torch.Tensor, wrapped, result)


class _Factories(TorchDispatchMode):
    """Sees the operators that make a tensor from no other, such as `zeros`."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return _compute(operator, args, kwargs or {})


class _FromPython(TorchFunctionMode):
    """torch drops Python's values, before any operator runs, if they are bound for "meta"."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.Tensor.new_tensor and args[0].is_meta:
            like, *args = args
            function, kwargs = torch.tensor, {"dtype": like.dtype, "device": DEVICE} | kwargs
        if function in (torch.tensor, torch.as_tensor):
            is_bound = torch.device(kwargs.get("device") or HOST).type == DEVICE.type
            if is_bound and not isinstance(args[0], torch.Tensor):
                made = function(*args, **kwargs | {"device": HOST})
                return made.detach().to(DEVICE).requires_grad_(made.requires_grad)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and args[0].is_meta:
            parts = args[1] if isinstance(args[1], tuple) else (args[1],)
            index = tuple(torch.tensor(x) if isinstance(x, list | np.ndarray) else x for x in parts)
            values = [torch.as_tensor(x, dtype=args[0].dtype) for x in args[2:] if np.isscalar(x)]
            args = (args[0], index, *(values or args[2:]))
        return function(*args, **kwargs)


class _DeviceGenerator(torch.Generator):
    device = DEVICE


class _GeneratorType(type):
    def __call__(cls, device="cpu"):
        return _DeviceGenerator() if torch.device(device) == DEVICE else torch._C.Generator(device)

    def __instancecheck__(cls, instance):
        return isinstance(instance, torch._C.Generator)


class _Autocast(torch.autocast):
    """torch has none for "meta", so the stand-in always computes in float32."""

    def __init__(self, device_type, *args, **kwargs):
        if device_type == DEVICE.type:
            device_type, args, kwargs = "cpu", (), {"enabled": False}
        super().__init__(device_type, *args, **kwargs)


@contextmanager
def stand_in_gpu():
    """Inside the block, this process has one GPU."""
    replaced = [
        (devices, "gpu", lambda number: DEVICE),
        (torch.cuda, "is_available", lambda: True),
        (torch.cuda, "device_count", lambda: 1),
        (torch.cuda, "set_device", lambda number: None),
        (torch, "Generator", _GeneratorType("Generator", (), {})),
        (torch, "autocast", _Autocast),
    ]
    with ExitStack() as stack, _FromPython(), _Factories(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*copying from a non-meta")  # here it does copy
        for owner, name, value in replaced:
            stack.enter_context(patch.object(owner, name, value))
        yield DEVICE

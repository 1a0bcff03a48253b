"""Assembling an ONNX graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from torch import Tensor

END = 2**63 - 1  # "to the end", in Slice
Operand = str | Tensor | np.ndarray | float | Sequence[int]


class Builder:
    """Operands may be tensors' names or constants: floats become float32, and lists int64."""

    def __init__(self, taken: set[str]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.taken = taken
        self.scope = ""  # the layer being converted
        self.sizes_are_fixed = False  # some layer's geometry holds for one image size only

    def nested(self) -> Builder:
        """For the body of a loop, which may read this graph's tensors."""
        body = Builder(self.taken)
        body.scope = self.scope
        return body

    def fresh(self, wanted: str) -> str:
        name, number = wanted, 1
        while name in self.taken:
            number += 1
            name = f"{wanted}_{number}"
        self.taken.add(name)
        return name

    def tensor(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        if isinstance(operand, Tensor):
            values = operand.detach().cpu().float().numpy()
        elif isinstance(operand, np.ndarray):
            values = operand
        else:
            values = np.array(operand, np.float32 if np.isscalar(operand) else np.int64)
        self.constants.append(numpy_helper.from_array(values, self.fresh(f"{self.scope}.constant")))
        return self.constants[-1].name

    def ops(self, kind: str, count: int, *operands: Operand, **attributes: Any) -> list[str]:
        inputs = [self.tensor(operand) for operand in operands]
        outputs = [self.fresh(f"{self.scope}/{kind}") for _ in range(count)]
        self.nodes.append(helper.make_node(kind, inputs, outputs, outputs[0], **attributes))
        return outputs

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        return self.ops(kind, 1, *operands, **attributes)[0]

    def cast(self, x: str, kind: int = onnx.TensorProto.FLOAT) -> str:
        return self.op("Cast", x, to=kind)

    def indices(self, x: str) -> str:
        return self.cast(x, onnx.TensorProto.INT64)

    def affine(self, x: str, scale: float, shift: float = 0) -> str:
        x = x if scale == 1 else self.op("Mul", x, scale)
        return self.op("Add", x, shift) if shift else x

    def sizes(self, x: str, start: int, end: int = END) -> str:
        return self.op("Shape", x, start=start, end=end)

    def part(self, x: str, start: int, end: int = END, axis: int = -1) -> str:
        return self.op("Slice", x, [start], [end], [axis])

    def reshape(self, x: str, *parts: Operand) -> str:
        """The parts are joined into the new shape."""
        parts = tuple(part for part in parts if not isinstance(part, list) or part)
        shape = self.op("Concat", *parts, axis=0) if len(parts) > 1 else (*parts, [])[0]
        return self.op("Reshape", x, shape)

    def unsqueezed(self, x: str, rank: int, extra: int) -> str:
        return self.op("Unsqueeze", x, list(range(rank, rank + extra))) if extra > 0 else x

    def rename(self, old: str, new: str, since: int) -> bool:
        """Works only for a tensor that a node from number `since` on produced."""
        if not any(old in node.output for node in self.nodes[since:]):
            return False
        for node in self.nodes[since:]:
            for names in (node.input, node.output):
                names[:] = [new if name == old else name for name in names]
        return True

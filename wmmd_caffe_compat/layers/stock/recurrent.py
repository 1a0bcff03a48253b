"""Caffe's recurrent layers, which are time-major and take a `cont` flag for every step."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from wmmd_caffe_compat.errors import require
from wmmd_caffe_compat.layers.base import Count, Layer, Shape
from wmmd_caffe_compat.layers.registry import register


def lstm_cell(cell: Tensor, gates: Tensor, cont: Tensor) -> tuple[Tensor, Tensor]:
    """The new cell and hidden state. The gates are in Caffe's order: i, f, o, g."""
    entering, forgetting, leaving, candidate = gates.chunk(4, dim=-1)
    cell = cont * forgetting.sigmoid() * cell + entering.sigmoid() * candidate.tanh()
    return cell, leaving.sigmoid() * cell.tanh()


class Recurrent(Layer):
    """Bottoms: x (T, N, ...), cont (T, N), an optional static input (N, ...), then the first
    states (1, N, outputs) if `expose_hidden`. Without it, state carries over between passes.

    As in Caffe, no gradient passes through exposed or carried states.
    """

    bottoms, tops = Count(2, 5), Count(1, 3)
    fields = ("recurrent_param",)
    stateful = ("carried",)
    state_count: int
    gate_count: int
    carried: Tensor

    def setup(self, *bottoms: Shape) -> None:
        settings = self.param.recurrent_param
        require(settings.num_output, "recurrent_param needs a positive num_output")
        self.outputs, self.exposed = settings.num_output, settings.expose_hidden * self.state_count
        inputs = len(bottoms) - self.exposed
        require(inputs in (2, 3), f"it takes x, cont, a static input and {self.exposed} states")
        self.has_static = inputs == 3
        width = self.gate_count * self.outputs
        self.add_blob((width, math.prod(bottoms[0][2:])), settings.weight_filler)
        self.add_blob((width,), settings.bias_filler)
        if self.has_static:
            self.add_blob((width, math.prod(bottoms[2][1:])), settings.weight_filler)
        self.add_blob((width, self.outputs), settings.weight_filler)
        self.register_buffer("carried", torch.zeros(0), persistent=False)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        x, cont, *rest = bottoms
        require(
            len(x) >= 2 and cont == x[:2], f"x must be (T, N, ...) and cont (T, N): {x}, {cont}"
        )
        require(math.prod(x[2:]) == self.blob_specs[0].shape[1], "the width of x has changed")
        if self.has_static:
            static, width = rest.pop(0), self.blob_specs[2].shape[1]
            require(
                static[:1] == x[1:2] and math.prod(static[1:]) == width,
                f"the static input must be ({x[1]}, {width}), not {static}",
            )
        state = (1, x[1], self.outputs)
        require(all(shape == state for shape in rest), f"each first state must be {state}")
        return [(*cont, self.outputs), *rest]

    def forward(self, x: Tensor, cont: Tensor, *rest: Tensor) -> tuple[Tensor, ...]:
        input_weight, bias, *weights = self.blobs
        steps, streams = cont.shape
        inputs = functional.linear(x.reshape(steps, streams, -1), input_weight, bias)
        if self.has_static:
            inputs = inputs + functional.linear(rest[0].reshape(streams, -1), weights.pop(0))
        carries = not (self.exposed or torch.compiler.is_exporting())
        if self.exposed:
            states = [state.detach()[0] for state in rest[-self.exposed :]]
        elif carries and self.carried.shape[1:2] == (streams,):
            states = list(self.carried)
        else:
            states = [x.new_zeros(streams, self.outputs)] * self.state_count
        hidden = []
        for step_input, flag in zip(
            inputs.unbind(), cont.detach()[..., None].unbind(), strict=True
        ):
            gates = torch.addmm(step_input, flag * states[0], weights[0].T)
            states = self.advance(gates, flag, states)
            hidden.append(states[0])
        last = torch.stack(states).detach()
        if carries:
            self.carried = last
        return self.emit(torch.stack(hidden)), *last[:, None].unbind()[: self.exposed]

    def advance(self, gates: Tensor, cont: Tensor, states: list[Tensor]) -> list[Tensor]:
        raise NotImplementedError

    def emit(self, hidden: Tensor) -> Tensor:
        return hidden


@register("LSTM")
class LSTM(Recurrent):
    """A long short-term memory over (T, N, ...) inputs. Blobs: W_x, b, [W_static], W_h."""

    state_count, gate_count = 2, 4

    def advance(self, gates: Tensor, cont: Tensor, states: list[Tensor]) -> list[Tensor]:
        cell, hidden = lstm_cell(states[1], gates, cont)
        return [hidden, cell]


@register("RNN")
class RNN(Recurrent):
    """Outputs tanh(W_ho h + b_o). Blobs: W_xh, b_h, [W_static], W_hh, W_ho, b_o."""

    state_count = gate_count = 1

    def setup(self, *bottoms: Shape) -> None:
        super().setup(*bottoms)
        self.add_blob((self.outputs, self.outputs), self.param.recurrent_param.weight_filler)
        self.add_blob((self.outputs,), self.param.recurrent_param.bias_filler)

    def advance(self, gates: Tensor, cont: Tensor, states: list[Tensor]) -> list[Tensor]:
        return [gates.tanh()]

    def emit(self, hidden: Tensor) -> Tensor:
        return functional.linear(hidden, *self.blobs[-2:]).tanh()


@register("LSTMUnit")
class LSTMUnit(Layer):
    """One LSTM step. Bottoms: c (1, N, D), gates (1, N, 4D), cont (1, N). Tops: c and h."""

    bottoms, tops = Count(3, 3), Count(2, 2)

    def reshape(self, *bottoms: Shape) -> list[Shape]:
        cell, gates, cont = bottoms
        require(
            len(cell) == 3 and gates == (*cell[:2], 4 * cell[2]) and cont == cell[:2],
            f"the bottoms must be (1, N, D), (1, N, 4D) and (1, N), not {bottoms}",
        )
        return [cell, cell]

    def forward(self, cell: Tensor, gates: Tensor, cont: Tensor) -> tuple[Tensor, Tensor]:
        return lstm_cell(cell, gates, cont.detach()[..., None])

"""Recurrent layers, as a Scan over time: ONNX's own LSTM and RNN have no `cont` input."""

from onnx import TensorProto, helper

from ..builder import Builder
from .registry import Site, emits


def _lstm_cell(g: Builder, cell: str, gates: str, cont: str) -> tuple[str, str]:
    *logits, candidate = g.ops("Split", 4, gates, axis=-1, num_outputs=4)
    entering, forgetting, leaving = (g.op("Sigmoid", x) for x in logits)
    kept = g.op("Mul", g.op("Mul", cont, forgetting), cell)
    cell = g.op("Add", kept, g.op("Mul", entering, g.op("Tanh", candidate)))
    return cell, g.op("Mul", leaving, g.op("Tanh", cell))


@emits("LSTMUnit")
def lstm_unit(g: Builder, at: Site) -> tuple[str, str]:
    cell, gates, cont = at.bottoms
    return _lstm_cell(g, cell, gates, g.unsqueezed(cont, 2, 1))


@emits("LSTM", "RNN")
def recurrent(g: Builder, at: Site) -> list[str]:
    layer, (x, cont, *rest) = at.layer, at.bottoms
    input_weight, bias, *weights = layer.blobs
    inputs = g.op("Add", g.op("MatMul", g.reshape(x, [0, 0, -1]), input_weight.T), bias)
    if layer.has_static:
        static = g.op("Gemm", g.op("Flatten", rest.pop(0), axis=1), weights.pop(0), transB=1)
        inputs = g.op("Add", inputs, static)
    if layer.exposed:
        first = [g.op("Squeeze", state, [0]) for state in rest]
    else:
        shape = g.op("Concat", g.sizes(cont, 1), [layer.outputs], axis=0)
        first = [g.op("ConstantOfShape", shape)] * layer.state_count

    body = Builder(g.taken)
    body.scope = f"{g.scope}/step"
    *states, step_input, flag = names = [body.fresh(body.scope) for _ in range(len(first) + 2)]
    carried = body.op("Mul", flag, states[0])
    gates = body.op("Gemm", carried, g.tensor(weights[0]), step_input, transB=1)
    is_lstm = layer.state_count == 2
    new = _lstm_cell(body, states[1], gates, flag)[::-1] if is_lstm else (body.op("Tanh", gates),)
    taken, given = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in group]
        for group in (names, [*new, body.op("Identity", new[0])])
    ]
    graph = helper.make_graph(body.nodes, body.scope, taken, given, body.constants)

    flags = g.unsqueezed(cont, 2, 1)
    *last, hidden = g.ops(
        "Scan", len(first) + 1, *first, inputs, flags, body=graph, num_scan_inputs=2
    )
    if not is_lstm:
        hidden = g.op("Tanh", g.op("Add", g.op("MatMul", hidden, weights[1].T), weights[2]))
    return [hidden, *(g.op("Unsqueeze", state, [0]) for state in last[: layer.exposed])]

"""Seeded random sequences of pycaffe calls on random nets.

Real Caffe runs this as a script, under Python 3.6. A sequence avoids what would abort Caffe or
read past a blob's end, and the differences that docs/caffe.md lists.
"""

import os
import pickle
import sys

import numpy as np

CALLS = 25
SOLVERS = ["'SGD' momentum: 0.9", "'Nesterov' momentum: 0.8", "'Adam' momentum: 0.9 delta: 0.01"]
PYTHON_LAYERS = """
import caffe

class Gain(caffe.Layer):
    def setup(self, bottom, top):
        self.blobs.add_blob(1)

    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        top[0].data[...] = self.blobs[0].data[0] * bottom[0].data

    def backward(self, top, propagate_down, bottom):
        self.blobs[0].diff[...] += (top[0].diff * bottom[0].data).sum()
        if propagate_down[0]:
            bottom[0].diff[...] = self.blobs[0].data[0] * top[0].diff
"""


def write(path, text):
    with open(path, "w") as file:
        file.write(text)


class Draft:
    """Convolutional stages, fully connected ones, then a loss or force_backward or both."""

    def __init__(self, rng):
        self.rng, self.text, self.count = rng, "", 0
        self.keeps_notes = self.spoils_notes = False
        self.source = self.pick("Input", "Input", "Input", "DummyData", "HDF5Data")
        self.add_source()
        x = self.weighted("x", "Convolution")
        for _ in range(rng.randint(1, 4)):
            x = self.stage(x, "Convolution")
        self.last_spatial, self.any_size = f"layer{self.count}", self.pick(True, False)
        if self.any_size:
            x = self.add("Pooling", x, "pooling_param { pool: AVE global_pooling: true }")
        x = self.weighted(x, "InnerProduct")
        for _ in range(rng.randint(3)):
            x = self.stage(x, "InnerProduct")
        loss = self.pick("EuclideanLoss", "SoftmaxWithLoss", "SigmoidCrossEntropyLoss", None)
        self.keeps_notes |= loss == "SigmoidCrossEntropyLoss"
        if loss:
            other = "label" if loss == "SoftmaxWithLoss" else "y"
            self.add(loss, f"{x} {other}", self.pick("", "loss_weight: 0.5"))
        if not loss or self.pick(True, False):
            self.text = "force_backward: true\n" + self.text

    def pick(self, *options):
        return options[self.rng.randint(len(options))]

    def add(self, kind, bottoms, body="", tops=None):
        self.count += 1
        tops = tops or f"blob{self.count}"
        ends = [f"bottom: '{x}'" for x in bottoms.split()] + [f"top: '{x}'" for x in tops.split()]
        self.text += (
            f"layer {{ name: 'layer{self.count}' type: '{kind}' {' '.join(ends)} {body} }}\n"
        )
        return tops

    def add_source(self):
        shapes = "shape { dim: [2, 2, 5, 5] } shape { dim: [2, 3] } shape { dim: 2 }"
        body = {
            "Input": f"input_param {{ {shapes} }}",
            "DummyData": f"dummy_data_param {{ {shapes} data_filler {{ value: 1 }} }}",
            "HDF5Data": "hdf5_data_param { source: 'rows.txt' batch_size: 2 }",
        }
        self.add(self.source, "", body[self.source], "x y label")

    def weighted(self, x, kind):
        """Always three channels or outputs, perhaps followed by layers that work in place."""
        body = "inner_product_param { num_output: 3 }"
        if kind == "Convolution":
            kind = self.pick(kind, kind, "Deconvolution")
            body = "convolution_param { num_output: 3 kernel_size: 3 pad: 1 }"
        x = self.add(kind, x, body + self.pick("", "", " param { lr_mult: 0 }"))
        if not self.rng.randint(5):
            x = self.add("Reshape", x, "reshape_param { shape { dim: [0, -1] } num_axes: 2 }")
        if not self.rng.randint(6):
            self.keeps_notes = self.spoils_notes = True  # Scale's backward pass overwrites its own
            self.add("BatchNorm", x, "batch_norm_param { eps: 0.1 }", x)
            self.add("Scale", x, "scale_param { bias_term: true }", x)
        activation = self.pick("ReLU", "ReLU", "TanH", "Sigmoid", "ELU", None, None)
        return self.add(activation, x, "", x) if activation else x

    def stage(self, x, weighted):
        is_image = weighted == "Convolution"
        kinds = ["weighted", "pointwise", "pointwise", "branch", "branch", "halves", "Python"]
        kind = self.pick(*kinds, *(["Pooling", "Pooling", "LRN"] if is_image else ["Flatten"] * 2))
        if kind == "weighted":
            return self.weighted(x, weighted)
        if kind == "pointwise":
            kind, body = self.pick(
                *((kind, "") for kind in ("ReLU", "Sigmoid", "TanH", "ELU", "PReLU", "Softmax")),
                *((kind, "") for kind in ("BNLL", "AbsVal", "Bias", "Split")),
                ("Exp", "exp_param { scale: 0.2 }"),
                ("Power", "power_param { power: 2 scale: 0.5 shift: 0.2 }"),
                ("Dropout", "phase: TEST"),
            )
            return self.add(kind, x, body)
        if kind == "branch":
            operation = self.pick("SUM", "PROD", "MAX")
            self.keeps_notes |= operation == "MAX"
            body = f"eltwise_param {{ operation: {operation} }}"
            body += self.pick("", "", "", " propagate_down: [true, false]")
            return self.add("Eltwise", f"{self.weighted(x, weighted)} {x}", body)
        if kind == "halves":
            parts = f"first{self.count} second{self.count}"
            self.add("Slice", x, "slice_param { slice_point: 1 }", parts)
            return self.add("Concat", " ".join(reversed(parts.split())))
        if kind == "Flatten" and f"top: '{x}' reshape_param" in self.text:
            return x  # there Caffe would lose the gradient
        method = self.pick("MAX", "AVE")
        self.keeps_notes |= kind == "LRN" or (kind, method) == ("Pooling", "MAX")
        bodies = {
            "Python": "python_param { module: 'sequence_layers' layer: 'Gain' }",
            "Pooling": f"pooling_param {{ pool: {method} kernel_size: 2 stride: 2 pad: 1 }}",
            "LRN": "lrn_param { local_size: 3 alpha: 0.5 }",
        }
        return self.add(kind, x, bodies.get(kind, ""))


class Script:
    """Each method from `forward` on is one call, on the train net, the test net or a third."""

    def __init__(self, caffe, seed):
        import h5py

        self.rng = rng = np.random.RandomState(seed)
        self.draft = draft = Draft(rng)
        self.pick, self.held = draft.pick, {}
        with h5py.File("rows.h5", "w") as file:
            file["x"], file["y"] = self.noise((7, 2, 5, 5)), self.noise((7, 3))
            file["label"] = rng.randint(3, size=7).astype("f4")
        write("rows.txt", "rows.h5\n")
        write("sequence_layers.py", PYTHON_LAYERS)
        write("net.prototxt", draft.text)
        write(
            "solver.prototxt",
            "net: 'net.prototxt' base_lr: 0.02 lr_policy: 'fixed' weight_decay: 0.01 test_iter: 2 "
            f"test_interval: 4 test_initialization: false type: {self.pick(*SOLVERS)} "
            f"iter_size: {self.pick(1, 1, 2)} solver_mode: CPU",
        )
        self.solver = caffe.get_solver("solver.prototxt")
        self.nets = [self.solver.net, self.solver.test_nets[0], caffe.Net("net.prototxt", 1)]
        self.nets[1].share_with(self.nets[0])
        self.names = list(self.nets[0]._layer_names)
        self.ready = [-1 if draft.keeps_notes else len(self.names) - 1] * 3  # to run backward from
        for net in self.nets:
            for name in net.params:
                self.fill_layer(net, name)
            self.fill_inputs(net)

    def noise(self, shape):
        return self.rng.uniform(-1, 1, tuple(shape)).astype("f4")

    def fill_layer(self, net, name):
        for blob in net.params[name]:
            values = self.noise(blob.shape)
            is_statistic = net.layer_dict[name].type == "BatchNorm"
            blob.data[...] = values + 2 if is_statistic else values / np.sqrt(values[:1].size) * 1.5

    def fill_inputs(self, net):
        for name in ("x", "y"):
            net.blobs[name].data[...] = self.noise(net.blobs[name].shape)
        net.blobs["label"].data[...] = self.rng.randint(3, size=tuple(net.blobs["label"].shape))

    def any_blob(self, net):
        return self.pick(*(name for name in net.blobs if name != "label"))

    def call(self):
        number = self.pick(0, 0, 0, 1, 2)
        name = self.pick(
            *["forward", "backward", "step"] * 3,
            *["write_data", "write_diff", "write_inputs", "resize"] * 2,
            *["write_parameters", "clear_diffs", "hold", "write_held", "look_smaller"],
            *["share", "save", "larger_up_to_a_layer"],
        )
        getattr(self, name)(self.nets[number], number)
        return f"{name} on net {number}"

    def forward(self, net, number):
        first, last = sorted(self.rng.randint(len(self.names), size=2))
        first, last = self.pick(0, first), self.pick(len(self.names) - 1, last)
        net.forward(start=self.names[first], end=self.names[last])
        if first <= self.ready[number] + 1:
            self.ready[number] = max(self.ready[number], last)

    def backward(self, net, number):
        if self.ready[number] < 0:
            net.forward()
            self.ready[number] = len(self.names) - 1
        last, first = sorted(self.rng.randint(self.ready[number] + 1, size=2))
        first, last = self.pick(self.ready[number], first), self.pick(0, last)
        net.backward(start=self.names[first], end=self.names[last])
        if self.draft.spoils_notes:
            self.ready[number] = -1

    def step(self, net, number):
        self.solver.step(self.pick(1, 1, 2, 3))
        self.ready[0] = -1 if self.draft.spoils_notes else len(self.names) - 1

    def write_data(self, net, number):
        blob = net.blobs[self.any_blob(net)]
        blob.data[...] = self.noise(blob.shape)

    def write_diff(self, net, number):
        outputs = [name for name in net.outputs if name != "label"]
        blob = net.blobs[self.pick(self.any_blob(net), self.pick(*outputs))]
        blob.diff[...] = self.noise(blob.shape)

    def write_inputs(self, net, number):
        self.fill_inputs(net)

    def write_parameters(self, net, number):
        self.fill_layer(net, self.pick(*net.params))

    def clear_diffs(self, net, number):
        net.clear_param_diffs()

    def hold(self, net, number):
        """Keep an array, which every later call must keep current."""
        blob = self.pick(net.blobs[self.any_blob(net)], net.params[self.pick(*net.params)][0])
        field = self.pick("data", "diff")
        self.held[f"held {field} {len(self.held)}"] = blob, field, getattr(blob, field)

    def write_held(self, net, number):
        for _, _, array in self.live_arrays().values():
            array *= 0.5

    def live_arrays(self):
        """Caffe frees memory that a blob has outgrown or exchanged."""
        self.held = {
            name: (blob, field, array)
            for name, (blob, field, array) in self.held.items()
            if array.ctypes.data == getattr(blob, field).ctypes.data
            and array.shape == tuple(blob.shape)
        }
        return self.held

    def look_smaller(self, net, number):
        blob = self.pick(net.blobs[self.any_blob(net)], net.params[self.pick(*net.params)][-1])
        shape = tuple(blob.shape)
        blob.reshape(max(blob.count // 2, 1))
        blob.data[...] = np.abs(self.noise(blob.shape))
        blob.reshape(*shape)

    def resize(self, net, number):
        if self.draft.source == "HDF5Data":
            return
        self.held.clear()
        rows, side = self.rng.randint(2, 5), self.rng.randint(3, 8) if self.draft.any_size else 5
        net.blobs["x"].reshape(rows, 2, side, 5)
        net.blobs["y"].reshape(rows, 3)
        net.blobs["label"].reshape(rows)
        if self.pick(True, True, False):
            self.fill_inputs(net)
        self.pick(net.reshape, net.forward)()
        self.ready[number] = -1

    def larger_up_to_a_layer(self, net, number):
        """As DeepDream does."""
        if self.draft.source == "HDF5Data":
            return
        self.held.clear()
        x, end = net.blobs["x"], self.draft.last_spatial
        shape = tuple(x.shape)
        rows = 1 + self.draft.spoils_notes  # for one row, Scale overwrites its parameter's diff
        x.reshape(rows, 2, self.rng.randint(4, 10), self.rng.randint(4, 10))
        x.data[...] = self.noise(x.shape)
        for name, values in net.forward(end=end).items():
            net.blobs[name].diff[...] = values
        net.backward(start=end)
        x.reshape(*shape)
        net.forward()
        self.ready[number] = len(self.names) - 1

    def share(self, net, number):
        self.held.clear()
        net.share_with(self.pick(*(other for other in self.nets if other is not net)))

    def save(self, net, number):
        net.save("saved.caffemodel")
        self.pick(*self.nets).copy_from("saved.caffemodel")

    def look(self):
        seen = {name: np.array(array) for name, (_, _, array) in self.live_arrays().items()}
        for number, net in enumerate(self.nets):
            blobs = list(net.blobs.items())
            blobs += [(f"{x}/{i}", y) for x, ys in net.params.items() for i, y in enumerate(ys)]
            for name, blob in blobs:
                seen[f"{number} {name} data"] = np.array(blob.data)
                seen[f"{number} {name} diff"] = np.array(blob.diff)
        return seen


def run(caffe, seed, every=1):
    """Every blob after every `every`th call. Looking rarely leaves blobs uncomputed in between."""
    script, found = Script(caffe, seed), {}
    for number in range(1, CALLS + 1):
        name = script.call()
        if number % every == 0:
            found[f"call {number}, {name}"] = script.look()
    return found


def main():
    import caffe

    sys.path.insert(0, os.getcwd())
    for seed in map(int, sys.argv[1:]):
        # Caffe aborts on an error, so each sequence has its own process.
        if os.fork() == 0:
            with open(f"{seed}.pickle", "wb") as file:
                pickle.dump(run(caffe, seed), file)
            os._exit(0)
        if os.wait()[1]:
            sys.stderr.write(f"Caffe failed on sequence {seed}\n")


if __name__ == "__main__":
    main()

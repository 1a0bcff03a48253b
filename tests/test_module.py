"""`load_module` gives an ordinary torch module."""

import copy
import io
import pickle

import h5py
import numpy as np
import pytest
import torch

import wmmd_caffe_compat as caffe
from support import DATA, dense, inputs, layer, wdan_task, write, write_images, write_lmdb

CONVOLUTION = "convolution_param { num_output: 4 kernel_size: 3 weight_filler { type: 'msra' } }"
TRUNK = (
    layer("Convolution", "x", "conv", CONVOLUTION)
    + layer("BatchNorm", "conv", "conv", name="norm")
    + layer("Scale", "conv", "conv", "scale_param { bias_term: true filler { value: 2 } }", "scale")
    + layer("ReLU", "conv", "conv", name="relu")
    + layer("Pooling", "conv", "pool", "pooling_param { kernel_size: 2 stride: 2 }")
    + layer("Dropout", "pool", "pool", name="drop")
    + dense("pool", "a", 3)
    + dense("a", "b", 3, "param { name: 'w' }")
    + dense("b", "y", 3, "param { name: 'w' }")
)


def through_torch_save(module):
    torch.save(module, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


COPIES = pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), through_torch_save]
)


@COPIES
def test_a_copy_trains_alike_and_apart(duplicate):
    write("own_layers.py", (DATA / "python_layers.txt").read_text())
    gain = layer("Python", "y", "z", "python_param{module:'own_layers' layer:'Gain' param_str:'2'}")
    module = caffe.load_module(write("net", inputs(x=[2, 1, 6, 6]) + TRUNK + gain), None, 0)
    x = torch.randn(2, 1, 6, 6, generator=torch.Generator().manual_seed(0))
    module(x)
    twin, before = duplicate(module), copy.deepcopy(module.state_dict())
    assert len(list(twin.parameters())) == len(list(module.parameters()))

    def train(net):
        net(x)["z"].square().sum().backward()
        torch.optim.SGD(net.parameters(), lr=0.01).step()

    train(twin)
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    train(module)
    torch.testing.assert_close(twin.state_dict(), module.state_dict(), rtol=0, atol=0)


@COPIES
def test_a_copy_of_data_layers_reads_on_from_the_same_batch(duplicate):
    paths, images = write_images("images", 5)
    write("list", "".join(f"{path} {row}\n" for row, path in enumerate(paths)))
    write_lmdb("db", images.transpose(0, 3, 1, 2), range(5))
    with h5py.File("rows.h5", "w") as file:
        file["c"] = np.arange(5.0)
    write("files", "rows.h5")
    wdan_task()
    write(
        "net",
        layer("Data", "", "a", "data_param { source: 'db' backend: LMDB batch_size: 2 }")
        + layer("ImageData", "", "b", "image_data_param{source:'list' batch_size:2 shuffle:true}")
        + layer("HDF5Data", "", "c", "hdf5_data_param{source:'files' batch_size:2 shuffle:true}"),
    )
    for path in ("net", "net.prototxt"):
        module = caffe.load_module(path, phase=caffe.TRAIN)
        module()
        twin = duplicate(module)
        for _ in range(3):
            torch.testing.assert_close(twin(), module(), rtol=0, atol=0)


@pytest.mark.parametrize("phase", [caffe.TRAIN, caffe.TEST])
def test_hooks_fire_on_layers_that_speed_passes_would_merge(phase):
    module = caffe.load_module(write("net", inputs(x=[2, 1, 6, 6]) + TRUNK), phase=phase)
    x = torch.randn(2, 1, 6, 6, generator=torch.Generator().manual_seed(0))
    module(x)  # hooks come after a plan was made
    expected = x
    for part in module.layers[1:6]:
        expected, seen = part(expected), []
        handles = (
            part.register_forward_hook(lambda _, bottoms, top, seen=seen: seen.append(top)),
            part.register_full_backward_hook(lambda *_, seen=seen: seen.append("backward")),
        )
        module(x.clone().requires_grad_())["y"].sum().backward()
        torch.testing.assert_close(seen[0], expected)
        assert seen[1:] == ["backward"]
        for handle in handles:
            handle.remove()
    module.layers[4].register_forward_hook(lambda _, bottoms, top: top * 0)
    assert module(x)["y"].std(0).max() == 0

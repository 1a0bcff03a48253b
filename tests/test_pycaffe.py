import pickle
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
import torch

import wmmd_caffe_compat as caffe
from support import (
    CAFFE,
    DATA,
    SHARED,
    ZOO,
    build,
    dense,
    inputs,
    layer,
    relative_error,
    write,
    write_images,
)
from wmmd_caffe_compat.layers import Layer, register
from wmmd_caffe_compat.proto import caffe_pb2


def results_of(script, *arguments):
    """Ours and Caffe's, from the same file."""
    pythons = {
        "ours": [sys.executable, "-m", "wmmd_caffe_compat", "python"],
        "theirs": [CAFFE / "bin/python"],
    }
    for folder, python in pythons.items():
        write(f"{folder}/script.py", (DATA / script).read_text())
        write(f"{folder}/own_layers.py", (DATA / "python_layers.txt").read_text())
        command = [*python, "script.py", *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr[-3000:]
        yield pickle.loads(Path(folder, "results.pickle").read_bytes())


def errors_above(limit, ours, theirs):
    return {key: x for key in theirs if not (x := relative_error(ours[key], theirs[key])) <= limit}


@pytest.mark.caffe
def test_a_script_gives_caffes_results_unchanged():
    ours, theirs = results_of("pycaffe_script.txt")
    assert ours.pop("names") == theirs.pop("names")
    assert errors_above(1e-4, ours, theirs) == {}


@pytest.mark.caffe
def test_the_helpers_give_caffes_types_and_values():
    from PIL import Image

    pixels = np.random.default_rng(0).integers(0, 256, (24, 20, 4), dtype=np.uint8)
    image = Image.fromarray(pixels)
    for name, mode in {"rgb": "RGB", "grey": "L", "rgba": "RGBA"}.items():
        image.convert(mode).save(f"{name}.png")
    image.convert("RGB").quantize(9).save("palette.png")
    image.convert("RGB").save("photo.jpg", subsampling=0)
    Image.fromarray(pixels[..., 0] * np.uint16(201)).save("deep.png")
    ours, theirs = results_of("pycaffe_helpers.txt")
    assert {key: x.dtype for key, x in ours.items()} == {key: x.dtype for key, x in theirs.items()}
    assert errors_above(1e-5, ours, theirs) == {}


@pytest.mark.caffe
@pytest.mark.shared
def test_deep_dream_gives_caffes_pictures():
    files = ZOO / "googlenet/net.prototxt", SHARED / "weights/bvlc_googlenet.caffemodel"
    ours, theirs = results_of("pycaffe_dream.txt", *files)
    # Rounding can tip a ReLU or a maximum, and later steps then move a few pixels further.
    assert errors_above(1e-2, ours, theirs) == {}
    assert all(np.abs(ours[key] - x).mean() < 1e-4 * x.max() for key, x in theirs.items())


def test_arrays_stay_live_and_the_module_shares_parameters():
    net = caffe.Net(write("net", inputs(x=[1, 2]) + dense("x", "y", 1)), caffe.TEST)
    held = net.blobs["y"].data
    net.params["y"][0].data[...], net.params["y"][1].data[...] = 2, 1
    net.blobs["x"].data[...] = 3
    net.forward()
    assert held.item() == 13
    assert isinstance(net.module, torch.nn.Module)
    assert net.module(next(net.module.parameters()).new_ones(4, 2))["y"].tolist() == [[5]] * 4
    other = caffe.Net("net", caffe.TEST)
    other.share_with(net)
    net.params["y"][1].data[...] = 7
    assert other.forward()["y"].item() == 7


def test_the_seed_repeats_a_script():
    write("net", inputs(x=[1, 2]) + dense("x", "y", 3))

    def two_nets():
        caffe.set_random_seed(5)
        return [caffe.Net("net", caffe.TEST).params["y"][0].data.tolist() for _ in range(2)]

    first, second = two_nets()
    assert first != second
    assert two_nets() == [first, second]


def test_classifier_and_transformer():
    (path,), (pixels,) = write_images("images", 1, size=(6, 6))
    write("net", inputs(data=[4, 3, 4, 4]) + dense("data", "y", 2))
    caffe.Net("net", caffe.TEST).save("w")
    mean = np.array([10, 20, 30])
    options = {"image_dims": (6, 6), "mean": mean, "raw_scale": 255, "input_scale": 0.5}
    classifier = caffe.Classifier("net", "w", channel_swap=(2, 1, 0), **options)
    weight, bias = (blob.data for blob in classifier.params["y"])
    image, planes = caffe.io.load_image(path), (pixels - mean).transpose(2, 0, 1) / 2
    crops = [planes[:, y : y + 4, x : x + 4] for y, x in ((1, 1), (0, 0), (0, 2), (2, 0), (2, 2))]
    scores = [weight @ view.ravel() + bias for crop in crops for view in (crop, crop[..., ::-1])]
    np.testing.assert_allclose(classifier.predict([image], oversample=False), scores[:1], rtol=1e-4)
    np.testing.assert_allclose(classifier.predict([image])[0], np.mean(scores, axis=0), rtol=1e-4)
    restored = classifier.transformer.deprocess("data", crops[0])
    np.testing.assert_allclose(restored, image[1:5, 1:5], atol=1e-6)


def test_a_command_runs_python_layers_only_when_told(wmmd):
    write("own_layers.py", (DATA / "python_layers.txt").read_text() + "open('imported', 'w')\n")
    settings = "python_param { module: 'own_layers' layer: 'Gain' param_str: '2' }"
    write("net", inputs(x=[2]) + layer("Python", "x", "y", settings))
    assert "--allow-python" in wmmd("time", "-model=net", status=2)
    assert not Path("imported").exists()
    assert "Average Forward" in wmmd("time", "-model=net", "-iterations=1", "--allow-python")


@dataclass
class Polynomial:
    coefficients: list[float] = field(default_factory=list)
    offset: float = 0.5
    filler: caffe_pb2.FillerParameter = None


@register("Polynomial", polynomial_param=Polynomial)
class PolynomialLayer(Layer):
    def setup(self, *bottoms):
        self.options = self.settings("polynomial_param")
        self.add_blob((), self.options.filler)

    def forward(self, x):
        terms = (c * x**power for power, c in enumerate(self.options.coefficients, start=1))
        return self.blobs[0] * sum(terms) + self.options.offset


def test_a_registered_layer_has_its_own_fields():
    settings = "polynomial_param { coefficients: [1, 2] filler { value: 10 } }"
    assert (
        build(inputs(x=[1]) + layer("Polynomial", "x", "y", settings))(torch.tensor([3.0]))["y"]
        == 210.5
    )
    with pytest.raises(caffe.InputError, match="polynomial_param.ofset.*did you mean 'offset'"):
        build(layer("Polynomial", "x", "y", "polynomial_param { ofset: 1 }"))
    with pytest.raises(ValueError, match="already registered"):
        register("ReLU")(PolynomialLayer)

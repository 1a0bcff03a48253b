import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from wmmd_caffe_compat.converters.to_onnx import onnx_model

from support import build, dense, inputs, relative_error, write_images
from wmmd_caffe_compat.data.images import ImageFormat
from wmmd_caffe_compat.data.preprocessing import Preprocessing
from wmmd_caffe_compat.data.transformer import Transformer
from wmmd_caffe_compat.errors import InputError
from wmmd_caffe_compat.net.onnx.runtime import onnx_session

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def applied(preprocessing, paths):
    transformer = Transformer(preprocessing)
    batch = transformer.gather([preprocessing.form.load(path) for path in paths], str)
    return transformer.finish(torch.from_numpy(batch), torch.device("cpu"))


@pytest.mark.parametrize("name", ["bilinear", "bicubic"])
@pytest.mark.parametrize(("size", "resized"), [((40, 61), (16, 24)), ((50, 25), (32, 16))])
def test_a_torch_models_input_is_pillows(name, size, resized):
    paths, _ = write_images("images", 1, size)
    form = ImageFormat(shorter_side=16, filter=name, antialias=True)
    ours = applied(Preprocessing.standardized(MEAN, STD, form=form, crop=12), paths)
    image = Image.open(paths[0]).resize(resized[::-1], Image.Resampling[name.upper()])
    top, left = (resized[0] - 12) // 2, (resized[1] - 12) // 2
    expected = (np.asarray(image)[top : top + 12, left : left + 12] / 255 - MEAN) / STD
    assert relative_error(ours[0].permute(1, 2, 0), expected) < 1e-6


@pytest.mark.parametrize("rgb", [False, True])
def test_it_survives_json_with_its_mean_image(rgb):
    paths, images = write_images("images", 2)
    mean = np.random.default_rng(0).random((8, 8, 3), np.float32)
    original = Preprocessing(ImageFormat(8, 8), rgb, crop=4, mean_image=mean, scale=0.1)
    read = Preprocessing.from_json(original.to_json())
    assert read == original != Preprocessing(ImageFormat(8, 8), rgb, 4, (), mean + 1, 0.1)
    resized = np.stack([cv2.resize(x, (8, 8))[..., :: -1 if rgb else 1] for x in images])
    expected = (resized - mean)[:, 2:6, 2:6] * 0.1
    assert relative_error(applied(read, paths).permute(0, 2, 3, 1), expected) < 1e-6


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"form": {"filter": "x"}}', '{"form": 1}'])
def test_other_json_is_refused(text):
    with pytest.raises(InputError, match="not a description"):
        Preprocessing.from_json(text)


@pytest.mark.parametrize("rgb", [False, True])
def test_a_model_in_memory_folds_it_in(rgb):
    paths, images = write_images("images", 2, (4, 4))
    net = build(inputs(x=[1, 3, 4, 4]) + dense("x", "y", 2))
    preprocessing = Preprocessing.standardized(MEAN, STD, rgb=rgb)
    model = onnx_model(net, preprocessing=preprocessing, fold=True, rgb=True, metadata={"a": "b"})
    pixels = images[..., ::-1].transpose(0, 3, 1, 2).astype(np.float32)
    (found,) = onnx_session(model.SerializeToString()).run(None, {"x": pixels})
    assert relative_error(found, net(applied(preprocessing, paths))["y"].detach()) < 1e-5
    assert [x.key for x in model.metadata_props] == ["preprocessing", "a"]

"""Backbones against the libraries that they stand on, and after saving."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pillow_heif
import pytest
import torch
from PIL import Image

from support import write
from wmmd_caffe_compat import Adapter, InputError
from wmmd_caffe_compat.adapting.backbones import (
    FeatureStore,
    UnreadableImages,
    base,
    choose_backbone,
    load_backbone,
    read_new,
    strokes,
    vision,
)
from wmmd_caffe_compat.adapting.backbones.pretrained import transformers
from wmmd_caffe_compat.data import photos
from wmmd_caffe_compat.data.named import load_arrays
from wmmd_caffe_compat.data.samples import as_samples, read_domains, read_samples
from wmmd_caffe_compat.layers import Context
from wmmd_caffe_compat.net.loading import read_net
from wmmd_caffe_compat.net.module import NetModule
from wmmd_caffe_compat.net.onnx.runtime import onnx_session

TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
WORDS = "the cat dog sat ran on a mat far away".split()


def photo(seed, size=(60, 45)):
    coarse = np.random.default_rng(seed).integers(0, 256, (5, 6, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


@pytest.fixture
def folder():
    Path("photos").mkdir()
    for seed in range(10):
        photo(seed).save(f"photos/{seed}.png")
    return read_samples("photos")


def vision_model(kind="dinov2"):
    """Saves a small random model, and returns what transformers itself makes of some files."""
    torch.manual_seed(0)
    with transformers() as library:
        if kind == "dinov2":
            config = library.Dinov2Config(
                **TINY, image_size=32, patch_size=8, initializer_range=0.2
            )
            processor = library.BitImageProcessorPil(size={"shortest_edge": 28}, crop_size=24)
        elif kind == "vit":
            config = library.ViTConfig(**TINY, intermediate_size=8, image_size=24, patch_size=8)
            processor = library.ViTImageProcessorPil(size={"height": 24, "width": 24})
        else:
            config = library.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])
            processor = library.ConvNextImageProcessorPil(
                size={"shortest_edge": 28}, crop_pct=0.875
            )
        model = library.AutoModel.from_config(config).eval()
        model.save_pretrained("net")
        processor.save_pretrained("net")

    @torch.no_grad()
    def reference(paths):
        pixels = processor([Image.open(path) for path in paths], return_tensors="pt")
        output = model(**pixels)
        rows = output.pooler_output.flatten(1) if kind == "resnet" else output[0][:, 0]
        return rows.numpy()

    return reference


def moved(backbone):
    """Saved as a result is, and loaded elsewhere with nothing else at hand."""
    (result := Path("result")).mkdir()
    backbone.save(result)
    if graph := backbone.onnx():
        graph.graph.node.append(onnx.helper.make_node("Softmax", ["rows"], ["prob"]))
        graph.graph.output[0].name = "prob"
        onnx.save(graph, result / "model.onnx")
    text = json.dumps(backbone.describe())
    assert str(Path.cwd()) not in text
    shutil.rmtree("net", ignore_errors=True)
    return load_backbone(json.loads(text), result.rename("elsewhere"))


@pytest.mark.parametrize("kind", ["dinov2", "vit", "resnet"])
def test_a_vision_model_gives_transformers_own_rows_also_after_moving(folder, kind):
    expected = vision_model(kind)(folder.images.paths)
    exact = choose_backbone(folder, None, "net", float32=True).encode(folder)
    np.testing.assert_allclose(exact, expected, atol=1e-4)
    backbone = choose_backbone(folder, None, "facebook/dinov2-small", weights="net")
    rows = backbone.encode(folder)
    np.testing.assert_allclose(rows, expected, atol=0.05 * np.abs(expected).max())
    np.testing.assert_array_equal(moved(backbone).encode(folder), rows)
    assert [path.name for path in Path("elsewhere").iterdir()] == ["model.onnx"]


def test_the_metadata_suffices_to_feed_the_graph(folder):
    expected = vision_model()(folder.images.paths[:1])
    backbone = choose_backbone(folder, None, "net")
    told = json.loads(backbone.feeding()["preprocessing"])
    side, crop = told["resize"], told["centre_crop"]
    method = Image.Resampling[told["resize_filter"].upper()]
    image = np.asarray(photo(0).convert(told["channels"]).resize((side * 60 // 45, side), method))
    top, left = ((x - crop) // 2 for x in image.shape[:2])
    data = image[None, top : top + crop, left : left + crop].transpose(0, 3, 1, 2).astype("f4")
    (found,) = onnx_session(backbone.onnx().SerializeToString()).run(["rows"], {"data": data})
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_model_that_onnx_cannot_hold_is_saved_as_safetensors(folder, monkeypatch):
    vision_model()
    backbone = choose_backbone(folder, None, "net")
    monkeypatch.setattr(torch.onnx, "export", None)
    np.testing.assert_array_equal(moved(backbone).encode(folder), backbone.encode(folder))


def test_other_weights_in_a_result_are_refused(folder):
    vision_model()
    description = moved(choose_backbone(folder, None, "net")).describe()
    model = onnx.load("elsewhere/model.onnx")
    model.graph.ClearField("initializer")
    onnx.save(model, "elsewhere/model.onnx")
    with pytest.raises(InputError, match="does not hold the backbone"):
        load_backbone(description, Path("elsewhere"))


def test_a_models_own_code_never_runs(folder):
    vision_model()
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    write("net/config.json", json.dumps({"model_type": "own", "auto_map": classes}))
    write("net/own.py", "open('ran', 'w')")
    with pytest.raises(InputError, match="net: cannot be loaded"):
        choose_backbone(folder, None, "net")
    assert not Path("ran").exists()


def test_each_image_is_computed_once_wherever_it_moves(folder, monkeypatch):
    vision_model()
    rows = choose_backbone(folder, None, "net").encode(folder)
    assert not Path("cache").exists()
    backbone = choose_backbone(folder, None, "net", store=FeatureStore())
    backbone.encode(folder)
    Path("photos").rename("renamed")
    photo(99).save("renamed/3.png")
    decoded, decode = [], photos.decode
    monkeypatch.setattr(photos, "decode", lambda *x: decoded.append(x[1]) or decode(*x))
    again = backbone.encode(read_samples("renamed"))
    assert [Path(path).name for path in decoded] == ["3.png"]
    assert np.flatnonzero((again != rows).any(1)).tolist() == [3]


def test_unreadable_images_are_listed_at_once_and_the_others_encoded(folder):
    backbone = choose_backbone(folder, None, "lenet")
    whole = backbone.encode(folder)
    write("photos/1.png", "words")
    Path("photos/4.png").unlink()
    Path("photos/9.png").write_bytes(Path("photos/9.png").read_bytes()[:300])
    with pytest.raises(UnreadableImages, match=r"(?s)3 in all.*1\.png.*4\.png.*9\.png"):
        backbone.encode(folder)
    encoded, reasons = backbone.encode_readable(folder)
    np.testing.assert_array_equal(encoded, np.delete(whole, list(reasons), axis=0))
    assert list(reasons) == [1, 4, 9]


def test_heif_and_large_jpegs_give_the_same_picture():
    image = photo(0, (1200, 900))
    image.save("a.jpg", quality=95)
    pillow_heif.from_pillow(image.resize((150, 113))).save("a.heic", quality=90)
    expected = np.asarray(image.resize((150, 113)))[..., ::-1]
    for name in ("a.jpg", "a.heic"):
        found = photos.decode(Path(name).read_bytes(), name, least_side=100)
        assert np.abs(found.astype(int) - expected).mean() < 3


def test_fine_stripes_do_not_alias():
    stripes = np.tile(np.array([0, 0, 255], np.uint8), (2, 336, 112))
    samples = as_samples(stripes)
    pixels = choose_backbone(samples, None, "caffenet", weights=str(write("w", ""))).encode(samples)
    assert pixels.shape == (2, 256, 256, 3)
    assert abs(pixels.mean() - 85) < 2
    assert np.ptp(choose_backbone(samples, None, "lenet").encode(samples)[:, :, 2:-2]) < 10


@pytest.mark.parametrize("name", ["mnist5k", "optdigits"])
def test_strokes_come_out_the_same_on_any_ground(name):
    digits = load_arrays(name).x[::40]
    backbone = choose_backbone(as_samples(digits), None)
    light = backbone.encode(as_samples(digits))
    assert (backbone.recipe, light.shape[1:], light.max()) == ("lenet", (28, 28, 1), 255)
    resized = [
        Image.fromarray(x[..., 0]).resize((28, 28), Image.Resampling.BILINEAR) for x in digits
    ]
    assert np.abs(light[..., 0].astype(int) - np.stack(resized)).mean() < 3
    dark = moved(backbone).encode(as_samples(0.9 - digits / 400))
    assert np.abs(dark.astype(int) - light).max() <= 2


def test_small_photographs_do_not_go_to_lenet(monkeypatch):
    vision_model()
    monkeypatch.setattr(vision, "DEFAULT", "net")
    small = np.stack([photo(seed, (32, 32)) for seed in range(20)])
    products = np.pad(
        small[:, :22, :22] // 2, [(0, 0), (5, 5), (5, 5), (0, 0)], constant_values=255
    )
    for images in (small, products):
        assert choose_backbone(as_samples(images), None).kind == "vision"


def test_a_frozen_caffe_net_comes_back_from_its_graph(folder):
    net = NetModule(read_net("prototxt/imagenet/resnet18.prototxt").in_phase(1), Context())
    for layer in net.layers:
        for blob in layer.blobs:
            torch.nn.init.normal_(blob, *((0, 0.05) if blob.ndim > 1 else (1, 0)))
    net.save_weights("w.caffemodel")
    backbone, two = choose_backbone(folder, None, "ResNet18", "w.caffemodel"), folder.take([0, 1])
    rows = backbone.encode(two)
    assert rows.shape == (2, 512)
    np.testing.assert_allclose(moved(backbone).encode(two), rows, atol=1e-4 * rows.max())


@pytest.mark.parametrize("given", ["files", "floats", "rows"])
def test_a_users_module_is_saved_without_its_code(folder, given):
    torch.manual_seed(0)
    data = torch.randn(5, 4) if given == "rows" else torch.randn(5, 3, 8, 8)
    first = torch.nn.Linear(4, 6) if given == "rows" else torch.nn.Conv2d(3, 6, 3, 2)
    module = torch.nn.Sequential(first, torch.nn.Dropout(), torch.nn.Tanh())
    samples = as_samples(folder.images.paths if given == "files" else data.numpy())
    backbone = choose_backbone(samples, None, module)
    rows = backbone.encode(samples)
    assert module.training
    if given != "files":
        expected = module.eval()(data).detach().reshape(5, 6, -1).mean(2)
        np.testing.assert_allclose(rows, expected, atol=1e-6)
    np.testing.assert_allclose(moved(backbone).encode(samples), rows, atol=1e-4)


def test_texts_get_the_mean_of_their_tokens_from_tables_lines_and_lists():
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS, rng.integers(4, 15))) for _ in range(30)]
    with transformers() as library:
        vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
        tokenizer = library.BertTokenizer({word: i for i, word in enumerate(vocabulary)})
        config = library.BertConfig(**TINY, vocab_size=len(vocabulary), intermediate_size=8)
        model = library.AutoModel.from_config(config).eval()
        model.save_pretrained("net")
        tokenizer.save_pretrained("net")
    with torch.no_grad():
        means = torch.cat([model(**tokenizer(x, return_tensors="pt"))[0].mean(1) for x in texts])
    source = {"review_id": range(30), "review": texts, "mood": ["p", "q"] * 15}
    pd.DataFrame(source).to_csv("s.csv", index=False)
    task = read_domains("s.csv", str(write("t.txt", "\n".join(texts))))
    backbone = choose_backbone(task.source, task.target, "net", store=FeatureStore(), float32=True)
    assert backbone.embedded.all()
    loaded = moved(backbone)
    for samples in (task.source, task.target, as_samples(texts), *read_new(["t.txt"], loaded)):
        for model in (backbone, loaded):
            expected = torch.nn.functional.normalize(means)
            np.testing.assert_allclose(model.encode(samples), expected, atol=1e-5)
    saved = b"".join(path.read_bytes() for path in Path("elsewhere").rglob("*.json"))
    assert str(Path.cwd()).encode() not in saved


def test_tables_load_no_model_library():
    write("s.csv", "a,b,label\n1,u,p\n2,v,q\n3,u,p\n4,v,q")
    script = (
        "import sys; from wmmd_caffe_compat.adapting.backbones import choose_backbone\n"
        "from wmmd_caffe_compat.data.samples import read_samples\n"
        "choose_backbone(s := read_samples('s.csv', True), None).encode(s)\n"
        "assert not {'transformers', 'onnx', 'cv2', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("rows", "net", "weights", "message"),
    [
        (True, "lenet", None, "takes images"),
        (True, None, "w", "--weights is for a pretrained"),
        (False, "mlp", None, "takes feature rows"),
        (False, "resnet19", None, "neither a model's folder nor"),
        (False, "photos", None, "no config.json"),
    ],
)
def test_a_net_that_does_not_fit_is_refused(folder, rows, net, weights, message):
    with pytest.raises(InputError, match=message):
        choose_backbone(as_samples(np.eye(3)) if rows else folder, None, net, weights)


def test_predict_forbids_bfloat16_only_when_asked(wmmd, folder, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    vision_model()
    model = Adapter(net="net", overrides=["max_iter=20"]).fit(folder.images.paths, [0, 1] * 5)
    model.save("out")
    used, computing = [], vision.computing
    monkeypatch.setattr(vision, "computing", lambda *x: used.append(x[1]) or computing(*x))
    for flags in ((), ("--precision", "float32"), ("-precision=float32",)):
        wmmd("predict", "--model", "out", *flags, "photos/0.png")
    assert used == ["bfloat16", "float32", "float32"]


def test_a_new_backbone_is_asked_before_the_one_that_takes_any_name(folder, monkeypatch):
    monkeypatch.setattr(base, "BACKBONES", dict(base.BACKBONES))

    @base.register
    class Newcomer(strokes.Strokes):
        kind = recipe = "newcomer"

    assert type(choose_backbone(folder, None, "newcomer")) is Newcomer

import subprocess
import sys
from functools import partial
from pathlib import Path

import cv2
import lmdb
import numpy as np
import pytest

from support import build, layer, write, write_images, write_lmdb
from wmmd_caffe_compat import InputError
from wmmd_caffe_compat.data.named import load_arrays
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.blobs import write_mean


def image_data(settings="", transform="", phase=pb.TEST, seed=0):
    body = f"image_data_param {{ source: 'list.txt' {settings} }} transform_param {{ {transform} }}"
    return build(layer("ImageData", "", "data label", body), phase, seed)


def listed(count=4, **options):
    paths, images = write_images("some images", count, **options)
    write("list.txt", "".join(f"{path} {index}\n" for index, path in enumerate(paths)))
    return images.transpose(0, 3, 1, 2).astype(np.float32)


@pytest.mark.parametrize("backend", ["lmdb", "leveldb"])
def test_a_database_is_read_in_order_wraps_and_is_left_unchanged(backend):
    if backend == "leveldb":
        pytest.importorskip("plyvel")
    images = np.random.default_rng(0).integers(0, 256, (5, 2, 3, 4), dtype=np.uint8)
    write_lmdb("db", images, range(5), backend)
    before = {path: path.read_bytes() for path in Path("db").iterdir()}
    body = f"data_param {{ source: 'db' batch_size: 3 backend: {backend.upper()} }}"
    net = build(layer("Data", "", "data label", body + " transform_param { scale: 0.5 }"))
    batches = [net() for _ in range(2)]
    assert [batch["label"].tolist() for batch in batches] == [[0, 1, 2], [3, 4, 0]]
    np.testing.assert_array_equal(batches[1]["data"], images[[3, 4, 0]] / 2)
    assert before == {path: path.read_bytes() for path in Path("db").iterdir()}


def test_the_test_crop_is_centred_and_rounds_down():
    images = listed()
    net = image_data("batch_size: 4", "crop_size: 5 mean_value: [1, 2, 3] scale: 2")
    expected = (images[:, :, 3:8, 2:7] - np.reshape([1, 2, 3], (3, 1, 1))) * 2
    np.testing.assert_array_equal(net()["data"], expected)


def test_training_crops_and_mirrors_after_subtracting_the_mean_in_place():
    (image,) = listed(1, size=(4, 5))
    mean = np.random.default_rng(1).integers(0, 99, image.shape).astype(np.float32)
    write_mean("mean.binaryproto", mean)
    transform = "crop_size: 3 mirror: true mean_file: 'mean.binaryproto'"
    batch = image_data("batch_size: 200", transform, pb.TRAIN)()["data"].numpy()
    crops = [(image - mean)[:, y : y + 3, x : x + 3] for y in range(2) for x in range(3)]
    expected = {view.tobytes() for crop in crops for view in (crop, crop[..., ::-1])}
    assert {item.tobytes() for item in batch} == expected


def test_center_crop_shows_training_the_same_middle_every_time():
    images = listed()
    net = image_data("batch_size: 4", "crop_size: 5 center_crop: true", pb.TRAIN)
    for _ in range(2):
        np.testing.assert_array_equal(net()["data"], images[:, :, 3:8, 2:7])
    assert not net.layers[0].draws_at_random
    with pytest.raises(InputError, match="center_crop needs a crop_size"):
        image_data("batch_size: 4", "center_crop: true", pb.TRAIN)


def test_each_epoch_is_a_new_permutation():
    listed(8)
    net = image_data("batch_size: 8 shuffle: true")
    first, second = (net()["label"].tolist() for _ in range(2))
    assert sorted(first) == sorted(second) == list(range(8))
    assert first != second
    assert image_data("batch_size: 8 shuffle: true")()["label"].tolist() == first
    assert len({image_data("rand_skip: 8", seed=seed)()["label"].item() for seed in range(9)}) > 2


def test_resizing_and_grey():
    listed(1)
    data = image_data("new_height: 7 new_width: 5 is_color: false")()["data"]
    expected = cv2.resize(cv2.imread("some images/0.png", cv2.IMREAD_GRAYSCALE), (5, 7))
    np.testing.assert_array_equal(data[0, 0], expected)


@pytest.mark.parametrize(
    "form",
    ["{} {}\r\n", "{} {}\r", "{}\t{}\n\n", "  {}   {} \n", "{},{}\n", '"{}";{}\n;\n', "{} {}.7\n"],
)
def test_lists_as_people_save_them(form):
    images = listed(2)
    write("list.txt", "\ufeff" + "".join(form.format(f"some images/{i}.png", i) for i in range(2)))
    batch = image_data("batch_size: 2")()
    assert batch["label"].tolist() == [0, 1]
    np.testing.assert_array_equal(batch["data"], images)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the list is empty"),
        ("path label\nsome images/0.png 0", "line 1: expected 'path label'.*heading"),
        ("some images/0.png 0\n\ngone.png 1", "1 of 2 images are missing:\n  line 3: gone.png"),
        ("some images/0.png", "has no labels"),
        ("list.txt 0", "line 1: .*not an image"),
        ("some images/0.png -1 3", "--dialect"),
    ],
)
def test_faulty_lists_are_refused(text, message):
    listed(1)
    write("list.txt", text)
    with pytest.raises(InputError, match=message):
        image_data()


def test_images_of_two_sizes_name_their_lines():
    listed(1)
    write_images("other", 1, size=(5, 5))
    write("list.txt", "some images/0.png 0\nother/0.png 1")
    with pytest.raises(InputError, match=r"line 2: the image is \(3, 5, 5\).*line 1"):
        image_data("batch_size: 2")()


def test_the_image_cache_stays_within_its_bound(monkeypatch):
    monkeypatch.setenv("WMMD_IMAGE_CACHE_MB", "1")
    images = listed(6, size=(300, 300))
    net = image_data("batch_size: 6")
    for _ in range(2):
        np.testing.assert_array_equal(net()["data"], images)
    assert 0 <= net.context.caches.images.bytes_free < 300 * 300 * 3


def test_shipped_datasets_and_skews():
    assert load_arrays("mnist5k").x.shape == (5000, 20, 20, 1)
    whole, skewed = (np.bincount(load_arrays(name).y) for name in ("optdigits", "optdigits@skew-a"))
    np.testing.assert_array_equal(skewed, np.round(whole * np.repeat([1, 0.2], 5)))
    with pytest.raises(InputError, match="wmmd data usps"):
        load_arrays("usps")
    with pytest.raises(InputError, match="no skew"):
        load_arrays("optdigits@1,2")


def test_an_lmdb_stays_small_where_its_file_is_as_large_as_its_map(monkeypatch):
    """That is so on Windows, and with `writemap` on any system."""
    monkeypatch.setattr(lmdb, "open", partial(lmdb.open, writemap=True))
    write_lmdb("db", np.zeros((6000, 1, 28, 28), np.uint8), np.zeros(6000))
    assert Path("db/data.mdb").stat().st_size < 24 << 20


def test_an_lmdb_that_the_script_has_open_is_read():
    write_lmdb("db", np.zeros((3, 1, 2, 2), np.uint8), [4, 5, 6])
    text = layer("Data", "", "data label", "data_param { source: 'db' batch_size: 3 }")
    with lmdb.open("db") as env:
        first = build(text)
        assert first()["label"].tolist() == [4, 5, 6]
        with env.begin(write=True) as transaction:
            transaction.delete(b"00000001")
        assert build(text)()["label"].tolist() == [4, 6, 4]


FORKS = """
import os, signal, sys, torch, wmmd_caffe_compat as caffe
torch.set_num_threads(2)
def labels(net):
    torch.ones(1 << 20).sum()  # large enough for OpenMP's threads
    return [net.forward()["label"].tolist() for _ in range(6)]
for name in sys.argv[1:]:
    net = caffe.Net(name, caffe.TEST)
    expected = labels(net)
    if not (child := os.fork()):
        signal.alarm(30)
        os._exit(not labels(net) == labels(caffe.Net(name, caffe.TEST)) == expected)
    assert (os.waitpid(child, 0)[1], labels(net)) == (0, expected), name
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
def test_a_forked_child_runs_old_and_new_nets():
    paths, images = write_images("images", 6)
    write("list.txt", "".join(f"{path} {label}\n" for label, path in enumerate(paths)))
    write_lmdb("db", images.transpose(0, 3, 1, 2), range(6))
    sources = {
        "ImageData": "image_data_param { source: 'list.txt'",
        "Data": "data_param { source: 'db'",
    }
    for kind, source in sources.items():
        write(kind, layer(kind, "", "data label", source + " batch_size: 2 }"))
    subprocess.run([sys.executable, "-c", FORKS, *sources], check=True)

"""The store only ever saves time."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from support import write
from wmmd_caffe_compat.data.store import FeatureStore, key_of
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.layers import Context, Options
from wmmd_caffe_compat.net.frozen import FrozenTrunk
from wmmd_caffe_compat.net.loading import read_net
from wmmd_caffe_compat.net.module import NetModule

FILE = Path("cache/features/features.sqlite")


def features(numbers):
    return {key_of(x): np.random.default_rng(x).random(300, np.float32) for x in numbers}


def right_ones(store, expected):
    found = store.get(expected)
    assert all(np.array_equal(values, expected[key]) for key, values in found.items())
    return len(found)


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX's")
def test_is_private_also_in_an_older_open_folder():
    FILE.parent.mkdir(0o755, parents=True)
    FeatureStore().put(features(range(3)))
    assert [path.stat().st_mode & 0o777 for path in (FILE.parent, FILE)] == [0o700, 0o600]


def test_stays_bounded_and_keeps_what_is_used():
    store, used = FeatureStore(limit=400_000), features(range(5))
    store.put(used)
    for start in range(10, 1000, 30):
        store.put(features(range(start, start + 30)))
        assert right_ones(store, used) == 5
    assert FILE.stat().st_size < 500_000
    assert right_ones(store, features(range(10, 40))) == 0


@pytest.mark.parametrize("seed", range(30))
def test_damage_never_gives_wrong_values_and_heals(seed):
    expected, rng = features(range(60)), np.random.default_rng(seed)
    FeatureStore().put(expected)
    data = bytearray(FILE.read_bytes())
    # Every other time near the start of a page, where its structure is.
    at = rng.integers(len(data)) if seed % 2 else rng.integers(8) * 16384 + rng.integers(30)
    data[at:] = [b"", bytes(len(data) - at), rng.bytes(40) + data[at + 40 :]][seed % 3]
    FILE.write_bytes(data)
    for _ in range(2):
        right_ones(FeatureStore(), expected)
        FeatureStore().put(expected)
    assert right_ones(FeatureStore(), expected) == 60


def test_a_store_that_cannot_be_written_is_still_read(monkeypatch):
    FeatureStore().put(features(range(3)))
    connect = partial(sqlite3.connect, uri=True)
    monkeypatch.setattr(sqlite3, "connect", lambda path, timeout: connect(f"file:{path}?mode=ro"))
    FeatureStore().put(features(range(3, 6)))
    assert right_ones(FeatureStore(), features(range(6))) == 3
    blocked = FeatureStore(FILE / "below a file")
    blocked.put(features(range(3)))
    assert not blocked.get(features(range(3)))


def test_writers_do_not_lose_each_others_features():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x: FeatureStore().put(features([x])), range(40)))
    assert right_ones(FeatureStore(), features(range(40))) == 40


def test_frozen_layers_use_the_store_and_survive_its_damage(caplog):
    np.savez("rows", x=np.random.default_rng(0).random((70, 4), np.float32))
    write(
        "net.prototxt",
        """layer { name: 'x' type: 'ArrayData' top: 'x'
                   array_data_param { source: 'rows.npz' batch_size: 70 } }
           layer { name: 'fc' type: 'InnerProduct' bottom: 'x' top: 'fc' param { lr_mult: 0 }
                   inner_product_param { num_output: 2 bias_term: false
                                         weight_filler { value: 1 } } }""",
    )

    def passes_so_far():
        context = Context(Options(feature_folder=FILE.parent))
        net = NetModule(read_net("net.prototxt").in_phase(pb.TRAIN), context)
        (found,) = FrozenTrunk.of_data_layers(net, 9).next_feed().values()
        np.testing.assert_allclose(found[:, 0], np.load("rows.npz")["x"].sum(1), rtol=1e-6)
        return caplog.text.count("Running the frozen layers")

    assert [passes_so_far(), passes_so_far()] == [1, 1]
    os.truncate(FILE, 3000)
    assert [passes_so_far(), passes_so_far()] == [2, 2]

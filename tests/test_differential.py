import os
import re

import numpy as np
import pytest

import wmmd_caffe_compat as ours
from differential import compare, sequences
from differential.nets import CASES, random_case
from differential.probe import SOLVERS, probe
from wmmd_caffe_compat.layers import LAYERS, is_stock

BATCHES = pytest.mark.parametrize("first", range(0, CASES, 130))


@BATCHES
def test_random_nets_match_the_recording_of_caffe(first):
    recorded = np.load(compare.RECORDING)["digests"]
    for seed in range(first, first + 130):
        found = compare.digest(
            probe(ours, random_case(seed), [compare.recorded_solver(seed)]), seed
        )
        assert compare.matches(found, recorded[seed]), seed


@pytest.mark.caffe
@pytest.mark.slow
@BATCHES
def test_random_nets_match_caffe_under_every_solver(first, tmp_path):
    theirs = compare.run_caffe(range(first, first + 130), tmp_path)
    faults = {
        seed: compare.disagreements(probe(ours, random_case(seed), SOLVERS), expected)
        for seed, expected in theirs.items()
    }
    assert not {seed: found for seed, found in faults.items() if found}


def test_the_random_nets_cover_every_layer_that_caffe_1_0_computes():
    used = {
        kind
        for seed in range(CASES)
        for kind in re.findall('type: "(.*?)"', random_case(seed)["net"])
    }
    stock = {kind for kind, layer in LAYERS.items() if is_stock(layer)}
    read_files = {
        "Data",
        "ImageData",
        "HDF5Data",
        "HDF5Output",
        "MemoryData",
        "WindowData",
    }
    assert stock - used - read_files == {"Clip", "Swish", "Python"}


@pytest.mark.parametrize("seed", range(compare.RECORDED_SEQUENCES))
def test_random_calls_match_the_recording_of_caffe(seed):
    every = 5 if seed % 2 else 1
    found = sequences.run(ours, seed, every)
    recorded = np.load(compare.SEQUENCE_RECORDING)["digests"][seed, every - 1 :: every]
    assert compare.matches(compare.digest(found, seed, found), recorded)


@pytest.mark.caffe
def test_random_calls_match_caffe_in_every_blob(tmp_path):
    seeds = range(int(os.environ.get("WMMD_TEST_SEQUENCES", "8")))
    faults = {
        (seed, every): compare.disagreements(sequences.run(ours, seed, every), expected)[:3]
        for seed, expected in compare.run_sequences(seeds, tmp_path).items()
        for every in (1, 5)
    }
    assert not {case: found for case, found in faults.items() if found}

"""Comparing with Caffe, live or through a recording.

To renew the recordings: cd tests && python -m differential.compare
"""

import json
import os
import pickle
import subprocess
import tempfile
import zlib
from pathlib import Path

import numpy as np

from support import CAFFE, DATA

from .nets import CASES, random_case
from .probe import SOLVERS

RECORDING = DATA / "caffe_differential.npz"
SEQUENCE_RECORDING = DATA / "caffe_sequences.npz"
RECORDED_SEQUENCES = 24
TOLERANCE = 1e-4


def _in_caffe(script, seeds, folder):
    command = [CAFFE / "bin/python", Path(__file__).with_name(script), *map(str, seeds)]
    quiet = {"GLOG_minloglevel": "2", "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": ""}
    subprocess.run(command, cwd=folder, env=os.environ | quiet, check=True)
    return {seed: pickle.loads(Path(folder, f"{seed}.pickle").read_bytes()) for seed in seeds}


def run_caffe(seeds, folder):
    Path(folder, "cases.json").write_text(json.dumps([random_case(seed) for seed in seeds]))
    return _in_caffe("probe.py", seeds, folder)


def run_sequences(seeds, folder):
    return _in_caffe("sequences.py", seeds, folder)


def disagreements(ours, theirs):
    """Errors count against each array's largest value, or 1% of its group's if that is more."""
    faults = []
    for group, arrays in ours.items():
        assert list(arrays) == list(theirs[group]), group
        floor = 0.01 * max(np.abs(x).max(initial=1e-3) for x in theirs[group].values())
        for name, array in arrays.items():
            expected = theirs[group][name]
            assert array.shape == expected.shape, (group, name)
            error = np.abs(array - expected).max(initial=0) / np.abs(expected).max(initial=floor)
            if not error < TOLERANCE:
                faults.append((group, name, error))
    return faults


def recorded_solver(seed):
    return list(SOLVERS)[seed % len(SOLVERS)]


def digest(found, seed, groups=None):
    """For each group: a checksum of names and shapes, its norm, and four random projections."""
    rows = []
    for group in groups or ("blobs", "gradients", recorded_solver(seed)):
        layout = zlib.crc32(repr([(name, x.shape) for name, x in found[group].items()]).encode())
        values = np.concatenate([x.ravel() for x in found[group].values()]).astype(np.float64)
        signs = np.random.RandomState(seed).choice([-1, 1], (4, len(values)))
        rows.append([layout % 2**24, np.linalg.norm(values), *signs @ values])
    return np.array(rows, dtype=np.float32)


def matches(found, recorded):
    """Two digests."""
    is_close = np.abs(found - recorded) <= TOLERANCE * recorded[:, 1:2] + 1e-7
    return (found[:, 0] == recorded[:, 0]).all() and is_close.all()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results = run_caffe(range(CASES), scratch)
        calls = run_sequences(range(RECORDED_SEQUENCES), scratch)
    np.savez_compressed(RECORDING, digests=[digest(x, seed) for seed, x in results.items()])
    np.savez_compressed(SEQUENCE_RECORDING, digests=[digest(x, n, x) for n, x in calls.items()])

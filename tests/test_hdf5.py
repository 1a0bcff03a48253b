import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from support import write

ON_A_FULL_DISK = """
import resource, numpy
from wmmd_caffe_compat.formats.hdf5 import write_hdf5
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
try:
    with write_hdf5("m.h5") as file:
        for index in range(20):
            file[f"data/{index}"] = numpy.ones(500)
except OSError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_hdf5_on_a_full_disk_is_an_error_and_keeps_the_old_file():
    write("m.h5", "old")
    done = subprocess.run([sys.executable, "-Bc", ON_A_FULL_DISK], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == "[Errno 27] File too large: 'm.h5'\n"
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


APPENDING = """
import itertools, pathlib, resource, numpy
from wmmd_caffe_compat.formats.hdf5 import append_rows
resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))
try:
    for batch in itertools.count(1):
        for rows in (0, 7):
            append_rows(pathlib.Path("m.h5"), {"x": numpy.full((rows, 3, 33, 33), batch, "f4")})
except OSError as error:
    print(batch, error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_appending_on_a_full_disk_is_an_error_and_keeps_the_earlier_rows():
    with h5py.File("m.h5", "w") as file:
        file.create_dataset("x", data=np.zeros((7, 3, 33, 33), "f4"), maxshape=(None, 3, 33, 33))
    done = subprocess.run([sys.executable, "-Bc", APPENDING], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    batches, message = done.stdout.split(" ", 1)
    assert message == "[Errno 27] File too large: 'm.h5'\n"
    assert int(batches) > 12  # so the room that was reserved has been given back each time
    with h5py.File("m.h5") as file:
        assert file["x"][:].mean((1, 2, 3)).tolist() == np.arange(int(batches)).repeat(7).tolist()

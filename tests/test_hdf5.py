import subprocess
import sys
from pathlib import Path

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

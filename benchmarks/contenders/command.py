"""Runs Python with the given arguments, from its start to its end, with nothing cached."""

import os
import resource
import subprocess
import sys
import tempfile

from serving import serve


def run() -> None:
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"WMMD_DATA": cache}
        done = subprocess.run(
            [sys.executable, *sys.argv[1:]], env=environment, capture_output=True, text=True
        )
    if done.returncode:
        raise SystemExit(done.stderr)


serve(run)
print(
    resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    * (1 if sys.platform == "darwin" else 1024)
)

"""How whole runs of wmmd-solve behave when they share cores, and when their data grows."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from nets import write_photographs

CACHE_MIB = 64
NET = """
layer { name: "data" type: "ImageData" top: "data" top: "label" transform_param { crop_size: 227 }
  image_data_param { source: "images.txt" batch_size: 50 new_height: 256 new_width: 256 } }
layer { name: "pool" type: "Pooling" bottom: "data" top: "pool" pooling_param { global_pooling: true } }
layer { name: "fc" type: "InnerProduct" bottom: "pool" top: "fc" inner_product_param { num_output: 10 } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" }
"""  # noqa: E501


def solve(solver: str, steps: int, folder: Path, copies: int = 1) -> tuple[float, float]:
    """The slowest copy's seconds, and its peak memory in MB."""
    command = [sys.executable, "-m", "wmmd_caffe_compat", "train", "--solver", solver]
    command += ["--no-report", "--set", f"max_iter={steps}", "--out"]
    environment = os.environ | {"WMMD_IMAGE_CACHE_MB": str(CACHE_MIB)}
    quiet, start = subprocess.DEVNULL, time.perf_counter()
    processes = [
        subprocess.Popen(
            [*command, str(x)], cwd=folder, env=environment, stdout=quiet, stderr=quiet
        )
        for x in range(copies)
    ]
    endings = [os.wait4(process.pid, 0) for process in processes]
    if any(status for _, status, _ in endings):
        raise SystemExit(f"{solver} failed")
    return time.perf_counter() - start, max(usage.ru_maxrss for _, _, usage in endings) / 1e3


def main(folder: Path) -> None:
    alone, shared = (
        solve("prototxt/quickstart/solver.prototxt", 600, folder, x)[0] for x in (1, 2)
    )
    print(f"600 steps of the quick start: {alone:.1f} s alone, {shared:.1f} s with two at once")
    (folder / "net.prototxt").write_text(NET)
    (folder / "solver.prototxt").write_text("net: 'net.prototxt' base_lr: 0 lr_policy: 'fixed'")
    for images in (500, 5000):
        write_photographs(folder, "images", images)
        seconds, peak = solve("solver.prototxt", 2 * images // 50, folder)
        print(
            f"Two epochs of {images} JPEGs, {CACHE_MIB} MiB cached: {seconds:.1f} s, {peak:.0f} MB"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))

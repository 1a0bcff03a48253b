"""Timing contenders side by side: each in its own process, taking turns."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import psutil

CONTENDERS = Path(__file__).parent / "contenders"
WARM_UP_ROUNDS, WARM_UP_SECONDS = 4, 7  # the heap takes a few steps to reach its size
SETTLING_SECONDS = 0.3  # the last contender's threads spin for a while, OpenBLAS's above all
NEEDS = {"real_caffe.py": "CAFFE_PREFIX", "opencv.py": "OPENCV4_PYTHON"}


@dataclass
class Contender:
    """A script that answers each line of input with the seconds that one round took."""

    name: str
    script: str
    arguments: list[str]
    seconds: list[float] = field(default_factory=list)

    def start(self, folder: Path) -> None:
        python, environment = sys.executable, dict(os.environ)
        if self.script == "opencv.py":
            python = os.environ[NEEDS[self.script]]
        if self.script == "real_caffe.py":
            python = f"{os.environ['CAFFE_PREFIX']}/bin/python"
            environment |= {"GLOG_minloglevel": "2", "PYTHONPATH": ""}
            environment.pop("OPENBLAS_L2_SIZE", None)
            cpu = Path("/proc/cpuinfo").read_text()
            if "avx2" in cpu:  # Caffe's old OpenBLAS takes slow kernels on processors newer than it
                environment["OPENBLAS_CORETYPE"] = "SkylakeX" if "avx512f" in cpu else "Haswell"
        command = [python, str(CONTENDERS / self.script), *self.arguments]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=pipe, stdout=pipe, text=True
        )

    def round(self) -> float:
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        print(file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise SystemExit(f"{self.name} failed")
        return float(answer)

    def stop(self) -> float:
        """Returns the peak resident memory in MB."""
        status = Path(f"/proc/{self.process.pid}/status")
        if status.exists():
            peak = 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])
        else:
            peak = psutil.Process(self.process.pid).memory_info().rss
        of_children, _ = self.process.communicate()  # which command.py prints as it ends
        return float(of_children or peak) / 1e6


def compare(
    title: str, contenders: list[Contender], rounds: int, folder: Path, warms: bool = True
) -> None:
    """The first contender is ours. A ratio above 1 means that we are faster."""
    contenders = [x for x in contenders if x.script not in NEEDS or os.getenv(NEEDS[x.script])]
    for contender in contenders:
        contender.start(folder)
        warm = time.perf_counter() + WARM_UP_SECONDS
        for _ in range(WARM_UP_ROUNDS * warms):
            contender.round()
            if time.perf_counter() > warm:
                break
    for _ in range(rounds):
        for contender in contenders:
            time.sleep(SETTLING_SECONDS)
            contender.seconds.append(contender.round())
    for contender in contenders:
        ratios = [
            theirs / ours
            for theirs, ours in zip(contender.seconds, contenders[0].seconds, strict=True)
        ]
        ratio = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        cells = [title, contender.name, f"{1000 * median(contender.seconds):,.1f}"]
        cells += ["" if contender is contenders[0] else ratio, f"{contender.stop():,.0f}"]
        print(f"| {' | '.join(cells)} |", flush=True)

"""Everything that needs a GPU, in under ten minutes. Writes figures.md and each part's log."""

import argparse
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
PYTEST, WMMD = "-m pytest -p no:cacheprovider", "-m wmmd_caffe_compat"
TEST_COUNTS = r"^(?:FAILED|ERROR) .*|^\d+ (?:passed|failed).*"


@dataclass(frozen=True)
class Part:
    name: str
    seconds: int  # it is stopped then, so that the limits add up to less than ten minutes
    command: str
    figures: str  # matches the lines of its output to keep


def parts(device: str, brief: bool) -> list[Part]:
    on_gpu = device == "cuda"
    tests = f"{PYTEST} -m gpu" if on_gpu else f"{PYTEST} tests/test_gpu.py"
    recorded = f"{PYTEST} --device {device} tests/test_differential.py"
    train = f"{WMMD} train --solver prototxt/quickstart/solver.prototxt --no-report --out {{out}}"
    train += " --gpu 0" if on_gpu else " --set solver_mode=CPU"
    steps = f"benchmarks/run.py --device {device} lenet"
    if brief:
        tests += " -k predict"
        recorded += " -k recording_of_caffe[0]"
        train += " --set max_iter=20"
        steps += " --rounds 1"
    else:
        recorded += " -k recording_of_caffe"
        steps += " caffenet googlenet --rounds 3"
    return [
        Part("device", 20, f"{WMMD} device_query", r"(?<=\] ).*"),
        Part("tests", 210, tests, TEST_COUNTS),
        Part("recorded-caffe", 100, recorded, TEST_COUNTS),
        Part("quick-start", 110, train, r"^.*Target accuracy.*"),
        Part("steps", 140, steps, r"^\|.*"),
    ]


def run(part: Part, out: Path) -> tuple[bool, str]:
    """Whether it passed, and its section of the figures."""
    log, start = out / f"{part.name}.log", time.perf_counter()
    command = [sys.executable, *(x.format(out=out / part.name) for x in part.command.split())]
    with log.open("w") as file:
        try:
            done = subprocess.run(command, cwd=ROOT, stdout=file, stderr=file, timeout=part.seconds)
            outcome = f"failed with status {done.returncode}" if done.returncode else "passed"
        except subprocess.TimeoutExpired:
            outcome = "ran out of time"
    figures = "\n".join(re.findall(part.figures, log.read_text(errors="replace"), re.MULTILINE))
    seconds = time.perf_counter() - start
    return outcome == "passed", f"## {part.name}: {outcome}, {seconds:.0f} s\n\n{figures}\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--brief", action="store_true", help="a small sample of each part")
    parser.add_argument("--out", type=Path, default=ROOT / "runs/gpu")
    options = parser.parse_args()
    if options.device == "cuda":  # without one, the tests would be skipped and seem to pass
        from wmmd_caffe_compat.net.devices import default_device

        if default_device().type != "cuda":
            parser.error("there is no usable GPU here; to try the script, give --device cpu")
    out = options.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    outcomes = []
    with (out / "figures.md").open("w") as figures:
        for part in parts(options.device, options.brief):
            has_passed, section = run(part, out)
            outcomes.append(has_passed)
            for file in (figures, sys.stdout):
                print(section, file=file, flush=True)
    print(f"Figures and logs: {out}")
    return int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())

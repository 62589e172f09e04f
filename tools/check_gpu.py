"""Builds gtsops for the GPU at hand, then tests, sanitizes and benchmarks it, with no network.

Each step writes a log, and has its own share of ten minutes. See docs/testing.md.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch

CHECKOUT = Path(__file__).resolve().parents[1]
# The tests and the sanitizers run side by side.
SECONDS = {"build": 150, "tests": 220, "memcheck": 220, "racecheck": 220, "bench": 210}
MOST_TEST_WORKERS = 12
SHOWN_LINES = 15

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Steps:
    out: Path
    site: Path  # Where gtsops is installed, and the working folder, so the sources cannot hide it.
    environment: dict[str, str]
    patience: float

    def run(self, name: str, command: Command) -> bool:
        log, started = self.out / f"{name}.log", time.monotonic()
        with log.open("w") as stream:
            process = subprocess.Popen(
                command,
                cwd=self.site,
                env=self.environment,
                stdout=stream,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            try:
                verdict = "FAILED" if process.wait(SECONDS[name] * self.patience) else "passed"
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                verdict = "TIMED OUT"
        tail = log.read_text(errors="replace").splitlines()[-SHOWN_LINES:]
        heading = f"== {name} {verdict} after {time.monotonic() - started:.0f} s"
        print("\n".join([heading, *tail]), flush=True)
        return verdict == "passed"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder for the logs and bench.json")
    parser.add_argument("--data", type=Path, action="append", default=[], help="as for the bench")
    parser.add_argument("--skip", choices=list(SECONDS)[1:], action="append", default=[])
    parser.add_argument(
        "--rehearse",
        metavar="ARCH",
        help="with no GPU: build for ARCH, such as 9.0, and run the other steps on the CPU",
    )
    arguments = parser.parse_args()
    if not arguments.rehearse and not torch.cuda.is_available():
        parser.error(f"torch {torch.__version__} sees no GPU; --rehearse runs without one")
    return arguments


def test_commands(device: str) -> dict[str, Command]:
    pytest: Command = [sys.executable, "-m", "pytest", CHECKOUT / "tests", "--device", device]
    pytest = [*pytest, "-q", "--tb=short", "-p", "no:cacheprovider"]
    workers = min(len(os.sched_getaffinity(0)), MOST_TEST_WORKERS)
    commands: dict[str, Command] = {"tests": [*pytest, "-n", str(workers), "--maxfail=40"]}
    for tool in ("memcheck", "racecheck"):
        sanitizer = [
            shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer",
            f"--tool={tool}",
            "--error-exitcode=1",
            "--report-api-errors=no",  # torch provokes some on purpose.
            "--kernel-name=kns=gtsops",
        ]
        # Torch's allocator would hide an overrun inside its large blocks.
        uncached = ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1"]
        commands[tool] = [*uncached, *sanitizer * (device == "cuda"), *pytest, "-m", "sanitizer"]
    return commands


def main() -> int:
    arguments = parse_arguments()
    device = "cpu" if arguments.rehearse else "cuda"
    arch = arguments.rehearse or "{}.{}".format(*torch.cuda.get_device_capability())
    out = arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as site:
        environment = os.environ | {
            "GTSOPS_CUDA": "1",
            "TORCH_CUDA_ARCH_LIST": arch,
            "PYTHONPATH": os.pathsep.join(filter(None, [site, os.environ.get("PYTHONPATH")])),
            "PYTHONUNBUFFERED": "1",
        }
        steps = Steps(out, Path(site), environment, patience=10 if arguments.rehearse else 1)
        offline = ["--no-build-isolation", "--no-deps", "--no-index", "--no-compile", "-v"]
        install: Command = [sys.executable, "-m", "pip", "install", *offline, "-t", site, CHECKOUT]
        if not steps.run("build", install):
            return 1
        commands = {n: c for n, c in test_commands(device).items() if n not in arguments.skip}
        with ThreadPoolExecutor() as pool:
            passed = list(pool.map(steps.run, commands, commands.values()))
        if "bench" not in arguments.skip:
            bench = [sys.executable, "-m", "gtsops", "bench", "--all", f"--device={device}"]
            data = [f"--data={path.resolve()}" for path in arguments.data]
            passed.append(steps.run("bench", [*bench, *data, f"--json={out / 'bench.json'}"]))
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())

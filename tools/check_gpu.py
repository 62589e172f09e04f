"""Builds gtsops for the GPU at hand, then tests, sanitizes, times and trains it, with no network.

Each step writes a log, and has its own share of the time. See docs/testing.md.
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
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

CHECKOUT = Path(__file__).resolve().parents[1]
# In order, the steps that run side by side, and their part of the time that is left.
PHASES = {
    ("tests", "memcheck", "racecheck"): 5,
    ("bench",): 5,
    ("large",): 2,
    ("profile",): 2,
    ("wide",): 3,
    ("train",): 10,
}
STEPS = [step for phase in PHASES for step in phase]
USUAL_STEPS = ["tests", "memcheck", "racecheck", "bench", "large"]
LARGE_CASES = ("knn-100k", "knn-1m", "farthest-1m")
MINUTES = 9.5
REHEARSAL_MINUTES = 95
REHEARSAL_TRAINING_SECONDS = 300
WINDING_UP_SECONDS = 15  # xdist waits ten for a worker that is stuck in a kernel.
IMPORTING_SECONDS = 8
MOST_TEST_WORKERS = 12
SHOWN_LINES = 15

Command = Sequence[str | Path]


def stop(process: subprocess.Popen[bytes]) -> None:
    """Ctrl-C first, as pytest names its failures only when it ends."""
    os.killpg(process.pid, signal.SIGINT)
    with suppress(subprocess.TimeoutExpired):
        process.wait(WINDING_UP_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@dataclass(frozen=True)
class Runner:
    out: Path
    site: Path  # Where gtsops is installed, and the working folder, so the sources cannot hide it.
    environment: dict[str, str]

    def run(self, name: str, command: Command, seconds: float) -> bool:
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
                verdict = "FAILED" if process.wait(seconds - WINDING_UP_SECONDS) else "passed"
            except subprocess.TimeoutExpired:
                stop(process)
                verdict = "TIMED OUT"
        tail = log.read_text(errors="replace").splitlines()[-SHOWN_LINES:]
        heading = f"== {name} {verdict} after {time.monotonic() - started:.0f} s"
        print("\n".join([heading, *tail]), flush=True)
        return verdict == "passed"


def existing_path(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("out", type=lambda text: Path(text).resolve(), help="the folder for logs and figures")
    add("--only", choices=STEPS, action="append", help=f"default: {', '.join(USUAL_STEPS)}")
    add("--skip", choices=STEPS, action="append", default=[])
    add("--data", type=existing_path, action="append", default=[], help="as for the bench")
    add("--train", type=existing_path, metavar="DATA", help="adds the train step, on this data set")
    add("--wheels", type=existing_path, metavar="FOLDER", help="to install too, such as rivals")
    add("--minutes", type=float, help=f"for everything; default: {MINUTES}")
    add(
        "--rehearse",
        metavar="ARCH",
        help="with no GPU: build for ARCH, such as 9.0, and run tiny jobs on the emulated card",
    )
    arguments = parser.parse_args()
    chosen = {*(arguments.only or USUAL_STEPS), *(["train"] if arguments.train else [])}
    arguments.steps = chosen - set(arguments.skip)
    if "train" in arguments.steps and not arguments.train:
        parser.error("the train step needs --train DATA")
    if arguments.wheels and not any(arguments.wheels.glob("*.whl")):
        parser.error(f"{arguments.wheels} has no wheels")
    if not arguments.rehearse and not torch.cuda.is_available():
        parser.error(f"torch {torch.__version__} sees no GPU; --rehearse runs without one")
    return arguments


def install_command(site: Path, *packages: Path) -> Command:
    offline = ["--no-build-isolation", "--no-deps", "--no-index", "--no-compile", "-v"]
    return [sys.executable, "-m", "pip", "install", *offline, "-t", site, *packages]


def test_command(step: str, rehearses: bool) -> Command:
    pytest: Command = [sys.executable, "-m", "pytest", CHECKOUT / "tests", "--device=cuda"]
    pytest = [*pytest, "-q", "--tb=short", "-p", "no:cacheprovider"]
    if step == "tests":
        workers = min(len(os.sched_getaffinity(0)), MOST_TEST_WORKERS)
        return [*pytest, "-n", str(workers), "--maxfail=40"]
    sanitizer = [
        shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer",
        f"--tool={step}",
        "--error-exitcode=1",
        "--report-api-errors=no",  # torch provokes some on purpose.
        "--kernel-name=kns=gtsops",
    ]
    # Torch's allocator would hide an overrun inside its large blocks.
    uncached = ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1"]
    return [*uncached, *([] if rehearses else sanitizer), *pytest, "-m", "sanitizer"]


def train_command(arguments: argparse.Namespace, seconds: float) -> Command:
    seconds -= WINDING_UP_SECONDS + IMPORTING_SECONDS  # Its own clock starts after its imports.
    options = ["--device=cuda"]
    if arguments.rehearse:
        seconds = min(seconds, REHEARSAL_TRAINING_SECONDS)
        options += ["--data-option=num_points=64", "--batch-size=4"]
    script = CHECKOUT / "tools/train_classifiers.py"
    return [
        sys.executable,
        script,
        arguments.train,
        arguments.out,
        f"--seconds={seconds}",
        *options,
    ]


def timing_command(step: str, arguments: argparse.Namespace) -> Command:
    data = [f"--data={path}" for path in arguments.data]
    common = ["--device=cuda", *(["--tiny"] if arguments.rehearse else [])]
    if step == "profile":
        return [sys.executable, CHECKOUT / "tools/profile_cases.py", *common, *data]
    cases = {
        "bench": ["--all", *data],
        "large": ["--suite=wide", *(f"--only={name}" for name in LARGE_CASES)],
        "wide": ["--suite=wide"],
    }[step]
    figures = f"--json={arguments.out / step}.json"
    return [sys.executable, "-m", "gtsops", "bench", *cases, *common, figures]


def step_command(step: str, arguments: argparse.Namespace, seconds: float) -> Command:
    if step in ("tests", "memcheck", "racecheck"):
        command = test_command(step, bool(arguments.rehearse))
    elif step == "train":
        command = train_command(arguments, seconds)
    else:
        command = timing_command(step, arguments)
    return [sys.executable, "-m", "emulator.card", *command] if arguments.rehearse else command


def main() -> int:
    arguments = parse_arguments()
    minutes = arguments.minutes or (REHEARSAL_MINUTES if arguments.rehearse else MINUTES)
    deadline = time.monotonic() + 60 * minutes
    arch = arguments.rehearse or "{}.{}".format(*torch.cuda.get_device_capability())
    arguments.out.mkdir(parents=True, exist_ok=True)
    phases = [
        (steps, part)
        for phase, part in PHASES.items()
        if (steps := [step for step in phase if step in arguments.steps])
    ]
    with tempfile.TemporaryDirectory() as site:
        tests = str(CHECKOUT / "tests") if arguments.rehearse else None
        search = filter(None, [site, tests, os.environ.get("PYTHONPATH")])
        environment = os.environ | {
            "GTSOPS_CUDA": "1",
            "TORCH_CUDA_ARCH_LIST": arch,
            "PYTHONPATH": os.pathsep.join(search),
            "PYTHONUNBUFFERED": "1",
        }
        runner = Runner(arguments.out, Path(site), environment)
        if not runner.run("build", install_command(Path(site), CHECKOUT), 60 * minutes):
            return 1
        passed: list[bool] = []
        if arguments.wheels:  # The steps can do without them.
            wheels = install_command(Path(site), *sorted(arguments.wheels.glob("*.whl")))
            passed.append(runner.run("wheels", wheels, deadline - time.monotonic()))
        for number, (steps, part) in enumerate(phases):
            parts_left = sum(later for _, later in phases[number:])
            seconds = (deadline - time.monotonic()) * part / parts_left
            commands = [step_command(step, arguments, seconds) for step in steps]
            with ThreadPoolExecutor() as pool:
                passed += pool.map(partial(runner.run, seconds=seconds), steps, commands)
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())

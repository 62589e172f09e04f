"""Checks, then measures, each contender of a case."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gtsops.benchmarks.case import Case
from gtsops.benchmarks.checks import Mismatch
from gtsops.benchmarks.measurements import CaseResult, Measurement, Status
from gtsops.benchmarks.memory import peak_bytes
from gtsops.benchmarks.timing import sample_times

# Contenders take turns, so that a busy spell on the machine falls on all of them.
_ROUNDS = 3
# One round is enough for a slow contender that is this many times behind another of its kind.
_OUT_OF_THE_RUNNING = 2


def run_case(
    name: str, case: Case, device: torch.device, seconds: float, *, memory: bool = True
) -> CaseResult:
    """Each contender with a right result is timed for about `seconds`, or once a round."""
    entries, threads = [], torch.get_num_threads()
    for contender in case.contenders:
        place = torch.device("cpu") if contender.on_host else device
        measurement = Measurement(contender.name, contender.kind, str(place))
        entries.append((contender, place, measurement))
        with _recording_problems(measurement):
            with full_precision():
                measurement.recall = contender.check(contender.run())
            # The second call: the first also pays for loading code and starting threads.
            if memory and not contender.hides_memory:
                measurement.peak_bytes = peak_bytes(contender.run, place)

    measurements = [measurement for _, _, measurement in entries]
    result = CaseResult(name, case.title, case.source, list(case.notes), measurements)
    for _ in range(_ROUNDS):
        for contender, place, measurement in entries:
            if measurement.status is Status.OK and not _is_settled(measurement, result, seconds):
                with _recording_problems(measurement):
                    measurement.samples += sample_times(contender.run, place, seconds / _ROUNDS)
    if torch.get_num_threads() != threads:
        raise RuntimeError(f"a contender of {name} changed the number of threads")
    return result


def _is_settled(measurement: Measurement, result: CaseResult, seconds: float) -> bool:
    best = result.best(measurement.kind)
    if best is None or not measurement.samples:
        return False
    return measurement.seconds > max(seconds, _OUT_OF_THE_RUNNING * best.seconds)


@contextmanager
def full_precision() -> Iterator[None]:
    """For checks. When they are timed, a GPU's convolutions keep their faster default, TF32."""
    allowed, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = allowed


@contextmanager
def _recording_problems(measurement: Measurement) -> Iterator[None]:
    """A rival that is broken or out of memory must not cost the rest of the run."""
    try:
        yield
    except Mismatch as mismatch:
        measurement.status, measurement.problem = Status.WRONG, str(mismatch)
    except Exception as error:
        measurement.status, measurement.problem = Status.FAILED, f"{type(error).__name__}: {error}"

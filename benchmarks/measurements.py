"""The figures of a run."""

import enum
import statistics
from dataclasses import dataclass, field
from typing import Any

from gtsops.benchmarks.case import Kind


class Status(str, enum.Enum):
    OK = "ok"
    WRONG = "wrong"
    FAILED = "failed"


@dataclass
class Measurement:
    """One contender's figures. Only a contender with a right result has any."""

    name: str
    kind: Kind
    device: str
    status: Status = Status.OK
    problem: str | None = None
    recall: float | None = None
    peak_bytes: int | None = None
    samples: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return statistics.median(self.samples)


@dataclass(frozen=True)
class CaseResult:
    name: str
    title: str
    source: str
    notes: list[str]
    measurements: list[Measurement]

    @property
    def passed(self) -> bool:
        return all(m.status is Status.OK for m in self.measurements if m.kind is Kind.OURS)

    def best(self, *kinds: Kind) -> Measurement | None:
        right = (m for m in self.measurements if m.kind in kinds and m.status is Status.OK)
        return min((m for m in right if m.samples), key=lambda m: m.seconds, default=None)

    @property
    def fastest_other(self) -> Measurement | None:
        return self.best(Kind.PYTORCH, Kind.RIVAL)

    def ratio(self, other: Measurement | None) -> float | None:
        """How many times as long as gtsops `other` takes."""
        ours = self.best(Kind.OURS)
        if ours is None or other is None or other.status is not Status.OK:
            return None
        return other.seconds / ours.seconds

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "title": self.title,
            "input": self.source,
            "notes": self.notes,
            "passed": self.passed,
            "speedup": {k.value: self.ratio(self.best(k)) for k in (Kind.PYTORCH, Kind.RIVAL)},
            "lead": self.ratio(self.fastest_other),
            "contenders": [_measurement_json(m) for m in self.measurements],
        }


def _measurement_json(measurement: Measurement) -> dict[str, Any]:
    timed = measurement.status is Status.OK
    return {
        "name": measurement.name,
        "kind": measurement.kind.value,
        "device": measurement.device,
        "status": measurement.status.value,
        "problem": measurement.problem,
        "recall": measurement.recall,
        "median_seconds": measurement.seconds if timed else None,
        "min_seconds": min(measurement.samples) if timed else None,
        "max_seconds": max(measurement.samples) if timed else None,
        "samples": len(measurement.samples),
        "peak_bytes": measurement.peak_bytes,
    }

"""A case is one job on one input, and the contenders that do it."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from gtsops.benchmarks.inputs import Inputs


class Kind(str, enum.Enum):
    OURS = "gtsops"
    PYTORCH = "pytorch"
    RIVAL = "rival"


@dataclass(frozen=True)
class Contender:
    """One way to do a job.

    Attributes:
        run: does the whole job, index building included. Only this is timed.
        check: takes what `run` returned, and raises `Mismatch` if it is wrong. That of a search
            may return its recall.
        on_host: runs on the CPU whatever the device, on input that is already there.
        hides_memory: allocates on a GPU where torch does not see it.
    """

    name: str
    kind: Kind
    run: Callable[[], Any]
    check: Callable[[Any], float | None]
    on_host: bool = False
    hides_memory: bool = False


@dataclass(frozen=True)
class Case:
    title: str
    source: str
    contenders: Sequence[Contender]
    notes: Sequence[str] = ()


# Cases are built on demand, so only the chosen ones pay for their inputs and twins.
CaseTable: TypeAlias = dict[str, Callable[[Inputs], Case]]


def describe_shape(shape: Sequence[int]) -> str:
    """`32 x 1,024` for a batch of points, (B, N, D), with D too unless it is 3."""
    return f"{shape[0]:,} x {shape[1]:,}" + (f" in {shape[2]}-D" if shape[2] != 3 else "")

"""The form that every rival's search takes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from gtsops.benchmarks.case import Contender, Kind


@dataclass(frozen=True)
class RivalSearch:
    """`run` returns the library's own output; `to_index` makes it (B, N, k), untimed.

    Attributes:
        on_host, hides_memory: As for a `Contender`.
        approximate: Its arithmetic is coarser than float32, so it may miss neighbours.
    """

    run: Callable[[], Any]
    to_index: Callable[[Any], Tensor]
    on_host: bool = False
    hides_memory: bool = False
    approximate: bool = False

    def contender(self, name: str, check_index: Callable[[Tensor], float | None]) -> Contender:
        def check(result: Any) -> float | None:
            return check_index(self.to_index(result))

        return Contender(name, Kind.RIVAL, self.run, check, self.on_host, self.hides_memory)

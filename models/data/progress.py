"""Progress bars, on standard error."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Step = TypeVar("Step")


def tracked(steps: Sequence[Step], description: str, *, show: bool = True) -> Iterable[Step]:
    console = Console(stderr=True)
    is_shown = show and len(steps) > 0 and console.is_terminal
    return track(steps, description, console=console, transient=True) if is_shown else steps

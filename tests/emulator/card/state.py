"""What the card remembers."""

from dataclasses import dataclass


@dataclass
class State:
    allocated: int = 0
    peak: int = 0
    forbids_waits: bool = False
    captured: list | None = None  # The work of the graph that is being captured.


state = State()


def record(work):
    if state.captured is not None:
        state.captured.append(work)

"""`python -m emulator.card COMMAND...` runs a command on the card."""

import os
import sys
from pathlib import Path

import emulator
from emulator.cmake_build import build

here = Path(__file__).resolve().parent
emulator.load()  # Built now, and not inside something that is timed.
search = [str(here / "startup"), str(here.parents[1]), os.environ.get("PYTHONPATH")]
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, search))
os.environ["LD_PRELOAD"] = str(build(here, "card", sanitized=False) / "libno_streams.so")
os.execvp(sys.argv[1], sys.argv[1:])

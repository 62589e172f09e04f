"""Runs code in a new Python, for what cannot be undone in this one."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import gtsops


def run_python(code, *arguments):
    """The code can import the tests' helpers and this gtsops. Returns the finished process."""
    search = [str(Path(gtsops.__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *arguments],
        cwd=Path(__file__).parent,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(search)},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )

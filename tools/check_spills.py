"""Reads the log of a build with `CUDAFLAGS=-Xptxas=-v`, and fails if a float32 kernel of ours
spills registers or has a stack frame."""

import re
import subprocess
import sys
from pathlib import Path

REPORT = re.compile(
    r"Function properties for (_ZN6gtsops\w+)\s+"
    r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads"
)


def main(log: Path) -> int:
    reports = REPORT.findall(log.read_text())
    if not reports:
        print(f"{log} reports no kernels")
        return 1
    mangled = "\n".join(name for name, *_ in reports)
    names = subprocess.check_output(["c++filt"], input=mangled, text=True).splitlines()
    faults = [
        f"{name}: {frame} bytes of stack, {stores} stored and {loads} loaded in spills"
        for name, (_, frame, stores, loads) in zip(names, reports, strict=True)
        if "<double" not in name and int(frame) + int(stores) + int(loads)
    ]
    print("\n".join([*faults, f"{len(faults)} of {len(reports)} kernels use local memory"]))
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))

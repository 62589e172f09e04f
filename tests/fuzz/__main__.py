"""Runs seeded cases under AddressSanitizer and UBSan."""

import argparse
import collections
import faulthandler
import os
import sys
import time

import emulator

from .check import case_of, check

SECONDS_FOR_A_CASE = 120


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("device", choices=("cpu", "emulated"))
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1)
    options = parser.parse_args()
    if not emulator.is_sanitized():
        os.execve(sys.executable, sys.orig_argv, os.environ | emulator.sanitizer_environment())
    emulator.load()

    held_to, seconds, failures = collections.Counter(), collections.Counter(), 0
    for seed in range(options.first, options.first + options.count):
        # A sanitizer or the timer ends the process, and its report then follows this.
        print(f"\rseed {seed} ", end="", file=sys.stderr, flush=True)
        faulthandler.dump_traceback_later(SECONDS_FOR_A_CASE, exit=True)
        start = time.process_time()
        try:
            held_to[check(options.device, seed)] += 1
        except AssertionError as error:
            failures += 1
            print(error, flush=True)
        seconds[case_of(options.device, seed).__name__] += time.process_time() - start
    print("CPU seconds:", ", ".join(f"{name} {time:.1f}" for name, time in seconds.most_common()))
    print(f"{held_to.total()} passed, {failures} failed; held to {dict(held_to)}")
    return failures > 0


sys.exit(main())

"""The emulator catches planted faults, and gives CUDA's documented values for legal kernels."""

import functools
import platform
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

import emulator
from emulator.cmake_build import build, tool_environment

OK = "no error"
BLOCK_SUM = sum(range(512))

each_build = pytest.mark.parametrize("sanitized", [False, True], ids=["plain", "sanitized"])


class Outcome(NamedTuple):
    status: str
    values: list[int]


@functools.cache
def program(sanitized: bool) -> Path:
    return build(Path(__file__).with_name("planted"), "planted", sanitized=sanitized) / "planted"


def execute(*cases, order="forward", seed=0, sanitized=False):
    command = [program(sanitized), str(emulator.ORDERS.index(order)), str(seed), *cases]
    return subprocess.run(
        command, env=tool_environment(), capture_output=True, text=True, timeout=60, check=False
    )


def run(*cases, **options) -> list[Outcome]:
    """Runs the cases in one process, which must survive them without a sanitizer's warning."""
    process = execute(*cases, **options)
    assert (process.returncode, process.stderr) == (0, "")
    lines = process.stdout.splitlines()
    return [
        Outcome(status, [int(value) for value in values.split()])
        for status, values in zip(lines[::2], lines[1::2], strict=True)
    ]


def outputs(case, count, **options) -> list[int]:
    [outcome] = run(case, **options)
    assert outcome.status == OK
    return outcome.values[:count]


def assert_caught(case, message, **options):
    """The launch fails with `message` every time, and later launches work."""
    first, second, later = run(case, case, "block_sum", **options)
    assert re.search(message, first.status)
    assert re.search(message, second.status)
    assert (later.status, later.values[:3]) == (OK, [BLOCK_SUM] * 3)


FAULTS = {
    "barrier_in_half_a_warp": r"divergent barrier: lanes 0xffff0000 exited .*faults\.cu:\d+",
    "two_barriers": "divergent barrier: __syncthreads .* meets __syncthreads",
    "two_call_sites": "divergent collective: __shfl_sync .* meets __shfl_sync",
    "two_collectives": "divergent collective: __(any|all)_sync .* meets __(any|all)_sync",
    "collective_against_barrier": "divergent collective: __syncwarp .* meets __syncthreads",
    "mask_omits_caller": "wrong lane mask: .* omits the caller",
    "masks_disagree": "wrong lane mask: .* 0x00000003, but 0xffffffff in lane 1",
    "shuffle_from_exited_lane": "wrong lane mask: .* lane 31, which has exited",
    "shuffle_from_outside_mask": "wrong lane mask: .* lane 20, which the mask omits",
    "shuffle_width": "invalid shuffle width 12",
    "empty_grid": "empty grid",
    "empty_block": "empty block",
    "wide_grid": "grid too large",
    "tall_grid": "grid too large",
    "large_block": "too many threads",
    "large_shared_memory": "too much shared memory",
    "stack_overflow": "stack overflow",
    "misaligned_load": r"misaligned address .*faults\.cu:\d+",
    "misaligned_store": r"misaligned address .*faults\.cu:\d+",
    "failed_assert": r"device-side assert.*index out of range.*block \(1, 0, 0\), thread \(37,",
    "wild_pointer": "illegal memory access at 0x40",
    "short_temp_storage": "temporary storage",
    "sort_in_place": "cannot sort in place",
    "sort_past_the_key": r"cannot sort bits \[0, 65\)",
}


@each_build
@pytest.mark.parametrize("case", FAULTS)
def test_fault_fails_the_launch(case, sanitized):
    for order in emulator.ORDERS:
        assert_caught(case, FAULTS[case], order=order, sanitized=sanitized)


def test_shared_write_overrun_fails_the_launch():
    assert_caught("shared_write_overrun", "shared memory overrun: wrote byte 124")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 traps on division by zero")
def test_division_by_zero_fails_the_launch():
    assert_caught("division_by_zero", "division by zero")


@pytest.mark.parametrize("access", ["read", "write"])
@pytest.mark.parametrize(
    ("memory", "report"), [("global", "heap-buffer-overflow"), ("shared", "use-after-poison")]
)
def test_sanitizer_reports_overrun(memory, report, access):
    case = f"{memory}_{access}_overrun"
    process = execute(case, sanitized=True)
    assert process.returncode != 0
    for expected in (f"AddressSanitizer: {report}", f"{access.upper()} of size", f"{case}_kernel"):
        assert expected in process.stderr


def test_shared_memory_is_poisoned_for_each_block():
    assert outputs("uninitialised_shared_memory", 6) == [1] * 6


@pytest.mark.parametrize("case", ["missing_syncthreads", "missing_syncwarp"])
def test_missing_barrier_changes_the_result(case):
    assert outputs(case, 64, order="forward") != outputs(case, 64, order="reverse")


def test_random_order_interleaves_warps():
    assert outputs("warps_share_scratch", 256, order="forward") == list(range(256))
    assert outputs("warps_share_scratch", 256, order="random") != list(range(256))


def test_orders():
    turns = functools.partial(outputs, "turns", 240)
    assert turns(order="forward") == list(range(240))
    assert turns(order="reverse") == list(reversed(range(240)))
    shuffled = turns(order="random", seed=1)
    assert sorted(shuffled) == list(range(240))
    assert [turn // 40 for turn in shuffled[::40]] != list(range(6))
    assert shuffled == turns(order="random", seed=1) != turns(order="random", seed=2)


def test_unknown_order_is_refused():
    with pytest.raises(ValueError, match="order must be one of"):
        emulator.schedule("sideways")


def by_lane(value):
    return [value(lane) for lane in range(32)] * 2


VALUES = {
    "shfl": by_lane(lambda lane: (3 * lane - 5) % 32),
    "shfl_width": by_lane(lambda lane: lane // 8 * 8 + 3),
    "shfl_xor": by_lane(lambda lane: lane ^ 5),
    # A segment may read from an earlier one, but not from a later one.
    "shfl_xor_width": by_lane(lambda lane: min(lane, lane ^ 8)),
    "shfl_up": by_lane(lambda lane: lane - 3 if lane >= 3 else lane),
    "shfl_up_width": by_lane(lambda lane: lane - 3 if lane % 8 >= 3 else lane),
    "shfl_down": by_lane(lambda lane: lane + 3 if lane < 29 else lane),
    "shfl_down_width": by_lane(lambda lane: lane + 3 if lane % 8 < 5 else lane),
    "shfl_int64": by_lane(lambda lane: -(lane ^ 1) * (2**40 + 1)),
    "shfl_float": by_lane(lambda lane: 4 * (lane ^ 1) + 1),
    "shfl_double": by_lane(lambda lane: 2**40 * (lane ^ 1) + 1),
    "ballot": [0xCCCCCCCC] * 64,
    "ballot_by_halves": by_lane(lambda lane: 0xCCCC if lane < 16 else 0xCCCC0000),
    "ballot_after_exits": [0x55555555, 0] * 32,
    "any_true": [1] * 64,
    "any_false": [0] * 64,
    "all_true": [1] * 64,
    "all_false": [0] * 64,
    "match_any": by_lane(lambda lane: 0x11111111 << lane % 4),
    "nested_masks": [31] * 32,
    "popc": by_lane(lambda lane: 32 - lane),
    "first_set": by_lane(lambda lane: (lane & -lane).bit_length()),
    "clz": by_lane(lambda lane: 32 - lane.bit_length()),
    "min_max": by_lane(lambda lane: min(lane, 9) + max(lane, 20)),
    "min_max_skip_nan": [15],
    "float_bits": [0x40000000],
    "double_bits": [0x400 << 52],
    "atomics": [5, -2, 1],
    "block_sum": [BLOCK_SUM] * 3,
    "host_threads": [BLOCK_SUM, BLOCK_SUM, BLOCK_SUM, 10] * 2,
    "sort_all_bits": [-2, 2, 4, 5, 11, 13, 1, 5, 2, 4, 3, 0],
    "sort_some_bits": [11, 2, 13, 4, 5, -2, 3, 5, 0, 2, 4, 1],
    "inclusive_sum": [3, 4, 8, 9],
    "exclusive_sum_in_place": [0, 1, 3, 6],
}
PLAIN_VALUES = {"architecture": [900], "reduce_min": [5] * 64, "reduce_max": [0xF8000005] * 64}
SANITIZED_VALUES = {"architecture": [750]}


@each_build
@pytest.mark.parametrize("order", emulator.ORDERS)
def test_legal_kernels_give_documented_values(order, sanitized):
    expected = VALUES | (SANITIZED_VALUES if sanitized else PLAIN_VALUES)
    outcomes = run(*expected, order=order, sanitized=sanitized)
    for (case, values), outcome in zip(expected.items(), outcomes, strict=True):
        assert (outcome.status, outcome.values[: len(values)]) == (OK, values), case

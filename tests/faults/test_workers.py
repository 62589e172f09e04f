"""Python threads and forked workers neither hang nor change a result."""

import pytest
from processes import run_python

# Large enough that the kernels start OpenMP's threads, which a forked child does not inherit.
SCRIPT = """
    import faulthandler, sys, torch
    from concurrent.futures import ThreadPoolExecutor
    from compare import assert_equal, evaluate
    from fuzz.cases import edge_values, bars_by
    from samples import SAMPLES
    import gtsops

    faulthandler.dump_traceback_later(200, exit=True)
    torch.manual_seed(0)
    torch.set_num_threads(2)
    sizes = (2500, 0, 300)
    calls = [(sample.operator, sample.batch("packed", sizes)) for sample in SAMPLES]
    clouds = {"points": torch.rand(3, 200, 3)}
    edges = {"u": torch.randn(2, 900, 20), "index": torch.randint(900, (2, 900, 9))}
    calls += [
        (gtsops.reconstruct_surface, clouds),
        (bars_by(gtsops.persistence_diagram), clouds | {"dimension": 0}),
        (bars_by(gtsops.persistence_diagram), clouds | {"dimension": 1}),
        (edge_values, edges | {"signs": torch.ones(20).long(), "with_moments": True}),
    ]

    def run(number):
        return evaluate(*calls[number])

    def as_arrays(numbers):
        return {name: value.numpy() for name, value in run(*numbers).items()}

    expected = [run(number) for number in range(len(calls))]
    numbers = [number for number in range(len(calls)) for _ in range(3)]
    if sys.argv[1] == "threads":
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(run, numbers))
    else:
        loader = torch.utils.data.DataLoader(
            numbers,
            num_workers=2,
            collate_fn=as_arrays,
            multiprocessing_context="fork",
            timeout=100,
        )
        results = [{name: torch.from_numpy(x) for name, x in arrays.items()} for arrays in loader]
    for number, result in zip(numbers, results, strict=True):
        if "weight" in calls[number][1]:  # torch's own matrix products depend on its threads.
            torch.testing.assert_close(result, expected[number], rtol=1e-4, atol=1e-3)
        else:
            assert_equal(result, expected[number])
    print(len(results))
"""


@pytest.mark.parametrize("workers", ["threads", "forks"])
def test_every_operator_in_workers(workers):
    process = run_python(SCRIPT, workers)
    assert process.returncode == 0, process.stderr
    assert int(process.stdout) > 0

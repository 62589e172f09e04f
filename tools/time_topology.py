"""Times surfaces and Rips diagrams on a data set, beside CGAL and redzed-tda.

It needs the `bench-all` extra. See docs/performance.md.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import torch

import gtsops
from gtsops.benchmarks.baselines.persistence import RIVALS
from gtsops.benchmarks.cases.persistence import require_same_diagrams
from gtsops.benchmarks.cases.surface import cgal_front, shared_edges
from gtsops.benchmarks.checks import spread
from gtsops.benchmarks.memory import peak_bytes
from gtsops.io import read_points, sample_surface

LARGE_SIZES = (2048, 10_000)


def seconds(jobs: Sequence[Callable[[], object]]) -> float:
    """The mean time of a job."""
    started = time.perf_counter()
    for job in jobs:
        job()
    return (time.perf_counter() - started) / len(jobs)


def compare(
    title: str, ours: Sequence[Callable[[], object]], theirs: Sequence[Callable[[], object]]
) -> None:
    mine, other = (min(seconds(jobs) for _ in range(2)) for jobs in (ours, theirs))
    peaks = [(peak_bytes(jobs[0], torch.device("cpu")) or 0) / 2**20 for jobs in (ours, theirs)]
    print(
        f"{title}: {mine * 1000:.1f} ms and {peaks[0]:.0f} MiB, against {other * 1000:.1f} ms and "
        f"{peaks[1]:.0f} MiB: {other / mine:.1f}x"
    )


def compare_diagrams(title: str, clouds: Sequence[torch.Tensor]) -> None:
    ours = [partial(gtsops.persistence_diagram, cloud) for cloud in clouds]
    theirs = [partial(RIVALS["redzed-tda"](), cloud.numpy()) for cloud in clouds]
    require_same_diagrams([torch.as_tensor(job()) for job in ours], [job() for job in theirs])
    compare(f"Rips, {title}", ours, theirs)


def compare_surfaces(title: str, clouds: Sequence[torch.Tensor]) -> None:
    ours = [partial(gtsops.reconstruct_surface, cloud) for cloud in clouds]
    theirs = [cgal_front(cloud) for cloud in clouds]
    shared = [
        shared_edges(mine(), torch.tensor(other()).view(-1, 3))
        for mine, other in zip(ours, theirs, strict=True)
    ]
    compare(f"Surface, {title}, {sum(shared) / len(shared):.1%} of edges shared", ours, theirs)


def check_against_gudhi(clouds: torch.Tensor) -> None:
    theirs = ThreadPoolExecutor(torch.get_num_threads()).map(
        RIVALS["GUDHI"](), clouds.double().numpy()
    )
    total = 0
    for bars, expected in zip(gtsops.persistence_diagram(clouds.double()), theirs, strict=True):
        ours, right = (torch.as_tensor(b).sort(0).values for b in (bars, expected))
        torch.testing.assert_close(ours, right, rtol=1e-12, atol=0)
        require_same_diagrams([bars], [expected])
        total += len(bars)
    print(f"{total:,} bars of {len(clouds)} clouds equal GUDHI's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="class folders of .npy clouds of one size")
    parser.add_argument("mesh", type=Path, help="a mesh to draw larger clouds from")
    parser.add_argument("--check", type=int, default=200, help="clouds to compare with GUDHI")
    arguments = parser.parse_args()
    classes = [
        [torch.from_numpy(read_points(path).points) for path in sorted(folder.rglob("*.npy"))]
        for folder in sorted(path for path in arguments.folder.iterdir() if path.is_dir())
    ]
    clouds = torch.stack([cloud for members in classes for cloud in members])
    title = f"{len(clouds):,} clouds on {torch.get_num_threads()} threads"
    for operator in (gtsops.reconstruct_surface, gtsops.persistence_diagram):
        print(f"{operator.__name__}, {title}: {seconds([partial(operator, clouds)]):.1f} s")

    check_against_gudhi(clouds[spread(len(clouds), arguments.check)])

    torch.set_num_threads(1)
    firsts = [members[0] for members in classes]
    compare_surfaces("one cloud of each class", firsts)
    compare_diagrams("one cloud of each class", firsts)
    mesh = read_points(arguments.mesh)
    for size in LARGE_SIZES:
        points = torch.from_numpy(sample_surface(mesh, size, seed=0).points).float()
        points = (points - points.mean(0)) / (points - points.mean(0)).norm(dim=1).max()
        compare_surfaces(f"{size:,} points", [points])
        compare_diagrams(f"{size:,} points", [points])


if __name__ == "__main__":
    main()

"""ring_neighbors: whole rings, then a fair draw from the next."""

import collections
import math

import numpy as np
import pytest
import torch
from batches import FORMS, collate
from clouds import cloud_sizes
from compare import assert_equal, assert_matches_twin
from graphs import capture
from hypothesis import given
from hypothesis import strategies as st
from meshes import assert_rings, fan, sheet, soup
from refusals import assert_refused
from scipy.stats import chisquare

from gtsops import ring_neighbors

TORUS = sheet(9, 11, wrap=True)
TETRAHEDRON = torch.tensor([[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]])
MESHES = {
    "torus": TORUS,
    "open sheet": sheet(7, 8),
    "strip": sheet(2, 40),
    "tetrahedron": TETRAHEDRON,
    "parts and lone vertices": torch.cat((TETRAHEDRON + 2, sheet(4, 4) + 9, fan(5) + 30)),
    "repeated": torch.cat((sheet(5, 5), sheet(5, 5).flip(1)) * 20),
    "degenerate": torch.tensor([[0, 0, 0], [1, 1, 2], [2, 3, 2], [4, 3, 3], [4, 5, 6]]),
    "many faces on an edge": torch.tensor([[0, 1, page] for page in range(2, 22)]),
    "fans that share a vertex": torch.cat((fan(6), torch.where(fan(7) > 0, fan(7) + 6, 0))),
}


def assert_right(device, faces, k, seed=5):
    size = int(faces.max()) + 1
    results = assert_matches_twin(
        device, ring_neighbors, faces=faces, num_points=size, k=k, seed=seed
    )
    assert_rings(results["index"], faces)


@pytest.mark.parametrize("mesh", MESHES)
@pytest.mark.parametrize("k", [0, 1, 6, 16, 120])
def test_meshes_of_every_kind(device, mesh, k):
    assert_right(device, MESHES[mesh], k)


@pytest.mark.parametrize("k", [5, 7, 17, 18, 19, 31, 32, 33, 64, 65])
def test_k_around_whole_rings_and_warps(device, k):
    assert_right(device, TORUS, k)


@pytest.mark.parametrize("k", [255, 256, 257])
def test_k_around_what_fits_in_shared_memory(device, k):
    assert_right(device, sheet(16, 17, wrap=True), k)


@pytest.mark.parametrize("valence", [8, 9, 16, 17, 32, 33, 128, 129, 132])
@pytest.mark.parametrize("k", [12, 140])
def test_high_valence(device, valence, k):
    assert_right(device, fan(valence), k)


def test_a_large_mesh_in_any_order(device):
    faces = torch.randperm(2200)[sheet(44, 50, wrap=True)]
    assert_right(device, faces[torch.randperm(len(faces))], 16)


def test_the_order_and_winding_of_faces_change_nothing(device):
    shuffled = TORUS[torch.randperm(len(TORUS))].flip(1)
    expected = ring_neighbors(device(TORUS), 99, 10, seed=1)
    assert_equal(ring_neighbors(device(shuffled), 99, 10, seed=1), expected)


def test_padding_may_be_anywhere_among_the_faces(device):
    spaced = torch.stack((torch.full_like(TORUS, -1), TORUS), 1).flatten(0, 1)
    expected = ring_neighbors(device(TORUS), 99, 10, seed=1)
    assert_equal(ring_neighbors(device(spaced), 99, 10, seed=1), expected)


def test_packed_faces_may_come_in_any_order(device):
    faces = torch.cat((TORUS, TETRAHEDRON + 99, fan(9) + 103))
    faces, lengths = faces[torch.randperm(len(faces))], [99, 0, 4, 10]
    assert_matches_twin(
        device, ring_neighbors, faces=faces, num_points=113, k=8, lengths=lengths, seed=2
    )


@pytest.mark.parametrize("dtype", [torch.int32, torch.int16, torch.uint8], ids=str)
def test_faces_can_be_any_integers(device, dtype):
    assert_right(device, TORUS.to(dtype), 8)


@given(
    sizes=cloud_sizes,
    faces_a_vertex=st.sampled_from([0, 0.3, 1, 4]),
    k=st.integers(0, 75),
    form=st.sampled_from(FORMS),
    seed=st.integers(-(2**63), 2**64 - 1),
)
def test_any_batch_matches_the_twin(device, sizes, faces_a_vertex, k, form, seed):
    def mesh(size):
        return {"faces": soup(size, int(size * faces_a_vertex)), "num_points": size}

    torch.manual_seed(seed)
    assert_matches_twin(device, ring_neighbors, k=k, seed=seed, **collate(mesh, sizes, form))


def assert_uniform(draws, outcomes):
    counts = collections.Counter(draws)
    assert len(counts) == outcomes
    assert chisquare(list(counts.values())).pvalue > 1e-3


def test_every_subset_of_the_last_ring_is_as_likely(device):
    faces = device(fan(7))
    draws = torch.stack([ring_neighbors(faces, 8, 5, seed=seed) for seed in range(600)]).tolist()
    assert_uniform((frozenset(index[0]) for index in draws), math.comb(7, 5))
    # A vertex of the rim has a first ring of three, and a second of four.
    assert_uniform((frozenset(index[1][3:]) for index in draws), math.comb(4, 2))


def test_vertices_draw_independently(device):
    # Each spoke has a first ring of the same eight vertices.
    faces = torch.tensor([[spoke, hub, hub] for spoke in range(8, 208) for hub in range(8)])
    assert_uniform(ring_neighbors(device(faces), 208, 1, seed=0)[8:, 0].tolist(), 8)


def test_every_bit_of_the_seed_counts(device):
    seeds = [0, *(2**bit for bit in range(64))]
    draws = [ring_neighbors(device(fan(16)), 17, 16, seed=seed)[0] for seed in seeds]
    assert len(torch.stack(draws).unique(dim=0)) == len(seeds)


def test_a_numpy_integer_is_a_seed(device):
    faces = device(TORUS)
    expected = ring_neighbors(faces, 99, 4, seed=7)
    assert_equal(ring_neighbors(faces, 99, 4, seed=np.int64(7)), expected)


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
def test_no_seed_draws_from_torch(device, compiled, compiler):
    draw, faces = compiler(ring_neighbors) if compiled else ring_neighbors, device(TORUS)
    torch.manual_seed(1)
    first, second = draw(faces, 99, 4), draw(faces, 99, 4)
    torch.manual_seed(1)
    assert_equal(draw(faces, 99, 4), first)
    assert not torch.equal(first, second)
    assert_rings(second.cpu(), TORUS)


@pytest.mark.only_on("cuda")
def test_a_captured_graph_draws_afresh(device):
    faces = device(TORUS)
    graph, index = capture(lambda: ring_neighbors(faces, 99, 4))
    graph.replay()
    first = index.clone()
    graph.replay()
    assert not torch.equal(index, first)
    assert_rings(index.cpu(), TORUS)


def test_a_seed_leaves_torchs_generator_alone(device):
    generator = torch.cuda if device.name == "cuda" else torch
    before = generator.get_rng_state()
    ring_neighbors(device(TORUS), 99, 4, seed=0)
    assert_equal(generator.get_rng_state(), before)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"faces": torch.zeros(5, 4, dtype=torch.int64)}, ValueError, r"faces .*got \(5, 4\)"),
        ({"num_points": -1}, ValueError, "num_points must not be negative; got -1"),
        ({"seed": 1.5}, TypeError, "seed .*got 1.5"),
        ({"seed": 2**64}, ValueError, f"seed .*got {2**64}"),
        ({"seed": -(2**63) - 1}, ValueError, f"seed .*got {-(2**63) - 1}"),
    ],
)
def test_bad_arguments(device, arguments, error, message):
    arguments = {"faces": TORUS, "num_points": 99, "k": 4} | arguments
    with pytest.raises(error, match=message):
        ring_neighbors(**arguments | {"faces": device(arguments["faces"])})


@pytest.mark.device_assertion
def test_faces_out_of_range(device):
    def case(faces, num_points=6, **lengths):
        return {"faces": torch.tensor(faces), "num_points": num_points, "k": 3, **lengths}

    cases = [
        case([[0, 1, 2], [3, 4, 6]]),
        case([[0, 1, -1]]),
        case([[-2, -2, -2]]),
        case([[0, 1, 2**32 + 2]]),
        case([[-(2**63), 1, 2]]),
        case([[0, 0, 0]], num_points=0),
        case([[0, 0, 0]], num_points=0, lengths=[]),
        case([[2, 3, 4]], lengths=[3, 3]),
        case([[6, 7, 8]], lengths=[3, 3]),
        case([[[0, 1, 2]], [[0, 1, 3]]], lengths=[6, 3]),
    ]
    assert_refused(device, ring_neighbors, cases, match="faces must hold three vertices")

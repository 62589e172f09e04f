"""Joins the arguments for single clouds into those for a batch."""

import functools
import itertools
import math

import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

FORMS = ("padded", "packed")
each_form = pytest.mark.parametrize("form", FORMS)


def collate(make_cloud, sizes, form, fill=math.nan):
    """Batches `make_cloud(size)` for each size. Returns the arguments, lengths included."""
    # A spare cloud gives the shapes when there are no others, and makes room for padding.
    spare = make_cloud(max(sizes, default=0) + 3)
    clouds = [make_cloud(size) for size in sizes]
    return join(clouds, form, spare, fill)


def join(clouds, form, like, fill=math.nan):
    """Integer tensors index their own cloud. Padded tensors are at least as long as in `like`."""
    lengths = [_size(cloud) for cloud in clouds]
    batch = {"lengths": torch.tensor(lengths, dtype=torch.int64)}
    for name, example in like.items():
        parts = [cloud[name] for cloud in clouds]
        if name == "query" or (name == "index" and "points" not in like):
            batch["query_lengths"] = torch.tensor(list(map(len, parts)), dtype=torch.int64)
        if name == "num_points":
            batch[name] = example if form == "padded" else sum(lengths)
        elif form == "padded":
            value = fill if example.is_floating_point() else -1
            batch[name] = pad_sequence([*parts, example], True, value)[:-1]
        else:
            if not example.is_floating_point():
                parts = list(map(shifted, parts, _starts(lengths)))
            batch[name] = torch.cat([example[:0], *parts])
    return batch


def split(output, batch, form):
    """Each cloud's rows of an output, with indices counted within the cloud."""
    sizes = batch.get("query_lengths", batch["lengths"]).tolist()
    if output.dim() == (2 if form == "padded" else 1):  # A fixed number of samples a cloud.
        sizes = [output.numel() // len(sizes)] * len(sizes)
    if form == "padded":
        return [rows[:size] for rows, size in zip(output, sizes, strict=True)]
    if output.is_floating_point():
        return output.split(sizes)
    starts = _starts(batch["lengths"].tolist())
    return [shifted(rows, -start) for rows, start in zip(output.split(sizes), starts, strict=True)]


def padding_of(output, lengths):
    """The rows of a padded tensor that belong to no cloud."""
    return output[torch.arange(output.shape[1]) >= lengths[:, None]]


def dynamic_shapes(tensors, form):
    """For torch.export: the number of clouds and their sizes may change."""
    axes = 1 if form == "packed" else 2
    # Axes that are equal here stay equal.
    dim = functools.cache(lambda size: torch.export.Dim(f"like{size}"))
    return {
        name: {axis: dim(size) if axis < axes else None for axis, size in enumerate(tensor.shape)}
        for name, tensor in tensors.items()
    }


def shifted(index, by):
    return torch.where(index < 0, -1, index + by)


def _size(cloud):
    if "num_points" in cloud:
        return cloud["num_points"]
    return len(cloud["points"] if "points" in cloud else cloud["features"])


def _starts(lengths):
    return list(itertools.accumulate(lengths, initial=0))[:-1]

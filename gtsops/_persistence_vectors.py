"""Persistence diagrams as arrays of a fixed size, in plain PyTorch.

Both are sums over bars of a row factor (persistence) times a column factor (birth), so a batch
takes a few matrix products. Bars run along the last axis, the longest, which vectorises best.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from gtsops._arguments import Lengths, check_not_negative, check_tensor, lengths_tensor, widen
from gtsops._batches import listed_lengths, real_rows

Diagrams = Tensor | Sequence[Tensor]

# Values in the largest temporary of one chunk of diagrams. On the CPU they then stay in cache.
_CPU_CHUNK = 2**18
_GPU_CHUNK = 2**26

_DEGREE = 3
# A^T A has size^4 entries. Past this size, it is quicker to apply A and A^T by their factors.
_LARGEST_NORMAL_MATRIX = 14


def persistence_image(
    diagrams: Diagrams,
    extent: Sequence[float],
    *,
    lengths: Lengths = None,
    size: int = 50,
    sigma: float | None = None,
    scale: float = 10,
    shift: float = 0.5,
) -> Tensor:
    """Integrates a weighted Gaussian at each bar's (birth, persistence) over each pixel.

    Args:
        diagrams: A list of `(n, 2)` births and deaths, or a tensor `(..., n, 2)`. Rows that are not
            finite are left out, so NaN serves as padding.
        extent: The largest birth and the largest persistence that the image covers.
        lengths: The number of bars in each diagram of a padded or packed tensor.
        size: Pixels a side.
        sigma: The Gaussian's standard deviation. By default, `max(extent) / size`.
        scale, shift: A bar's weight is `sigmoid(scale * persistence - shift)`.

    Returns:
        `(..., size, size)`. Rows are persistence from 0 up, and columns birth. Differentiable.
    """
    width, height = _checked_extent(extent)
    _check_size(size, least=1)
    sigma = max(width, height) / size if sigma is None else sigma
    if not 0 < sigma < math.inf:
        raise ValueError(f"sigma must be positive and finite; got {sigma}")
    unit = sigma * math.sqrt(2)

    def twice_the_mass(centres: Tensor, length: float) -> Tensor:
        steps = torch.arange(size + 1, dtype=centres.dtype, device=centres.device)
        return (steps[:, None] * (length / size / unit) - centres / unit).erf_().diff(dim=1)

    def draw(birth: Tensor, persistence: Tensor, real: Tensor) -> Tensor:
        weight = torch.sigmoid(scale * persistence - shift) * real / 4
        return (twice_the_mass(persistence, height) * weight) @ twice_the_mass(birth, width).mT

    return _map_diagrams(draw, _padded_bars(diagrams, lengths), values_a_bar=size)


def persistence_bspline_grid(
    diagrams: Diagrams,
    extent: Sequence[float],
    *,
    lengths: Lengths = None,
    size: int = 10,
    iterations: int = 100,
) -> Tensor:
    """Fits a bicubic B-spline surface to the bars' persistence (PBSG; Dong, Lin and Zhou).

    Args:
        diagrams: As for `persistence_image`.
        extent: The birth and the persistence that are scaled to 1. Larger ones are clamped.
        lengths: The number of bars in each diagram of a padded or packed tensor.
        size: Control points a side, at least 4.
        iterations: Steps of the fit from zero. It is not run to convergence.

    Returns:
        The control heights, `(..., size, size)`, laid out as an image is. Differentiable.
    """
    width, height = _checked_extent(extent)
    _check_size(size, least=_DEGREE + 1)
    check_not_negative("iterations", iterations)

    def fit(birth: Tensor, persistence: Tensor, real: Tensor) -> Tensor:
        target = (persistence / height).clamp(0, 1)
        rows = bsplines(target, size) * real
        columns = bsplines((birth / width).clamp(0, 1), size)
        largest_sum = (rows @ columns.mT).amax((1, 2), keepdim=True)
        step_rows = rows / torch.where(largest_sum > 0, largest_sum, 1)
        iterate = _fit_by_normal_matrix if size <= _LARGEST_NORMAL_MATRIX else _fit_by_factors
        return iterate(rows, step_rows, columns, target, iterations)

    return _map_diagrams(fit, _padded_bars(diagrams, lengths), values_a_bar=size)


def bsplines(positions: Tensor, size: int) -> Tensor:
    """(B, size, n) from (B, 1, n) in [0, 1], by the Cox-de Boor recurrence on clamped knots."""
    spans = size - _DEGREE
    positions = positions * spans
    numbers = torch.arange(size, dtype=positions.dtype, device=positions.device)[:, None]
    basis = (positions.floor().clamp(max=spans - 1) == numbers[:spans]).to(positions.dtype)
    zeros = torch.zeros_like(positions)  # torch 2.4 cannot pad a diagram with no bars.
    for degree in range(_DEGREE):
        own = numbers[: spans + degree]
        start, end = (own - degree).clamp(min=0), (own + 1).clamp(max=spans)
        rising = basis * ((positions - start) / (end - start))
        basis = torch.cat((zeros, rising), 1) + torch.cat((basis - rising, zeros), 1)
    return basis


def _fit_by_factors(
    rows: Tensor, step_rows: Tensor, columns: Tensor, target: Tensor, iterations: int
) -> Tensor:
    control = rows.new_zeros(rows.shape[0], rows.shape[1], rows.shape[1])
    for _ in range(iterations):
        residual = target - (control @ columns * rows).sum(1, keepdim=True)
        control = control.baddbmm(step_rows * residual, columns.mT)
    return control


def _fit_by_normal_matrix(
    rows: Tensor, step_rows: Tensor, columns: Tensor, target: Tensor, iterations: int
) -> Tensor:
    """A step is affine in the control heights, so its cost need not depend on the bars."""
    size = rows.shape[1]
    row_pairs = (step_rows[:, :, None] * rows[:, None]).flatten(1, 2)
    column_pairs = (columns[:, :, None] * columns[:, None]).flatten(1, 2)
    normal = (row_pairs @ column_pairs.mT).unflatten(2, (size, size)).unflatten(1, (size, size))
    normal = normal.transpose(2, 3).flatten(3).flatten(1, 2)
    carry = torch.eye(size * size, dtype=rows.dtype, device=rows.device) - normal
    first = ((step_rows * target) @ columns.mT).flatten(1)[:, None]
    control = torch.zeros_like(first)
    for _ in range(iterations):
        control = first.baddbmm(control, carry)
    return control.view(rows.shape[0], size, size)


def _map_diagrams(
    function: Callable[[Tensor, Tensor, Tensor], Tensor], bars: Tensor, values_a_bar: int
) -> Tensor:
    """Calls `function(birth, persistence, real)`, each (B, 1, n), on chunks of the diagrams."""
    batch = bars.shape[:-2]
    bars = bars[None].flatten(0, -3).mT.contiguous()
    real = bars.isfinite().all(1, keepdim=True)
    birth, death = torch.where(real, bars, 0).split(1, dim=1)
    parts = birth, death - birth, real
    with torch.autocast(bars.device.type, enabled=False):
        if torch.compiler.is_compiling():  # Chunks would fix the batch size.
            result = function(*parts)
        else:
            values = _CPU_CHUNK if bars.is_cpu else _GPU_CHUNK
            step = max(1, values // max(1, bars.shape[2] * values_a_bar))
            result = torch.cat(list(map(function, *(part.split(step) for part in parts))))
    return result.view(*batch, *result.shape[1:])


def _padded_bars(diagrams: Diagrams, lengths: Lengths) -> Tensor:
    """(..., n, 2), padded with NaN."""
    lengths = lengths_tensor(lengths)
    if not isinstance(diagrams, Sequence):
        bars = _checked_bars("diagrams", diagrams, batched=True)
        return bars if lengths is None else _apply_lengths(bars, lengths)
    if lengths is not None:
        raise ValueError("lengths was given with a list of diagrams, which has no padding")
    parts = [_checked_bars(f"diagrams[{i}]", one, batched=False) for i, one in enumerate(diagrams)]
    if not parts:
        return torch.empty(0, 0, 2)
    for i, part in enumerate(parts):
        if (part.dtype, part.device) != (parts[0].dtype, parts[0].device):
            raise ValueError(
                f"diagrams[{i}] must be {parts[0].dtype} on {parts[0].device}, as the first is; "
                f"got {part.dtype} on {part.device}"
            )
    return pad_sequence(parts, batch_first=True, padding_value=math.nan)


def _apply_lengths(bars: Tensor, lengths: Tensor) -> Tensor:
    if bars.dim() > 3:
        raise ValueError(
            f"with lengths, diagrams must have shape (B, n, 2) or (n, 2); got {tuple(bars.shape)}"
        )
    real = real_rows(lengths, bars.shape[:-1], bars.device) if bars.dim() == 3 else None
    if real is not None:
        return torch.where(real, bars, math.nan)
    sizes = listed_lengths(lengths, bars.shape[:-1])
    return _padded_bars(bars.split(sizes), None).to(bars)


def _checked_bars(name: str, bars: Tensor, *, batched: bool) -> Tensor:
    check_tensor(name, bars)
    if not bars.is_floating_point():
        raise TypeError(f"{name} must be float16, bfloat16, float32 or float64; got {bars.dtype}")
    if bars.dim() < 2 or bars.shape[-1] != 2 or (bars.dim() > 2 and not batched):
        expected = "(..., n, 2)" if batched else "(n, 2)"
        raise ValueError(f"{name} must have shape {expected}; got {tuple(bars.shape)}")
    return widen(bars)


def _checked_extent(extent: Sequence[float]) -> tuple[float, float]:
    problem = "extent must be two positive finite numbers, the largest birth and persistence"
    try:
        width, height = map(float, extent)
    except (TypeError, ValueError):
        raise ValueError(f"{problem}; got {extent!r}") from None
    if not (0 < width < math.inf and 0 < height < math.inf):
        raise ValueError(f"{problem}; got {extent!r}")
    return width, height


def _check_size(size: int, least: int) -> None:
    if size % 1 or size < least:
        raise ValueError(f"size must be an integer of at least {least}; got {size}")

"""The spherical GeoConv layer of GTS-CNN."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gtsops._arguments import Lengths, lengths_tensor
from gtsops._batches import zero_padding
from gtsops._geoconv import HALF_AXES, Weighting, check_ball, geoconv_aggregate
from gtsops.nn.linear import PointLinear
from gtsops.nn.norms import NormKind, finite_rows, make_norm, normalize
from gtsops.nn.shell_linear import ShellLinear


class SphericalGeoConv(nn.Module):
    """A point's own features through its shell's weights, plus its neighbours' through GeoConv.

    Called as `(features, points)`, with `(..., N, in_channels)` and `(..., N, 3)`. Padding rows,
    and points that are not finite, give zeros and take no part in the norms.

    Args:
        in_channels: Features in.
        out_channels: Features out.
        bottleneck: The channels that are aggregated, for each half-axis.
        radius: The size of the ball.
        boundaries: The radii between shells. None of them gives plain GeoConv.
        weighting: As in `gtsops.geoconv_aggregate`.
        norm: `"group"` (8 groups, or the most that divide both 8 and the channels), `"batch"` or
            `None`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        bottleneck: int,
        radius: float,
        boundaries: Sequence[float] = (0.5,),
        weighting: Weighting = "cosine",
        norm: NormKind = "group",
    ) -> None:
        super().__init__()
        check_ball(radius, weighting, torch.float64)
        self.radius = radius
        self.weighting = weighting
        self.centre = ShellLinear(in_channels, out_channels, boundaries)
        self.to_half_axes = PointLinear(in_channels, HALF_AXES * bottleneck)
        self.bottleneck_norm = make_norm(norm, bottleneck)
        self.from_bottleneck = PointLinear(bottleneck, out_channels, bias=False)
        self.norm = make_norm(norm, out_channels)

    def forward(self, features: Tensor, points: Tensor, *, lengths: Lengths = None) -> Tensor:
        lengths = lengths_tensor(lengths)
        centre = self.centre(features, points, lengths=lengths)
        real = finite_rows(points, lengths)
        slices = self.to_half_axes(zero_padding(features, real)).unflatten(-1, (HALF_AXES, -1))
        around = geoconv_aggregate(
            slices, points, self.radius, lengths=lengths, weighting=self.weighting
        )
        around = self.from_bottleneck(
            F.relu(normalize(self.bottleneck_norm, around, lengths, real))
        )
        return F.relu(normalize(self.norm, centre + around, lengths, real))

    def extra_repr(self) -> str:
        return f"radius={self.radius}, weighting={self.weighting!r}"

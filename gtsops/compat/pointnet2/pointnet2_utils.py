"""The functions and groupers of pointnet2_ops. Results are contiguous, and may be edited."""

import torch
from torch import Tensor, nn

import gtsops
from gtsops._arguments import check_integers, widen
from gtsops.compat._pointnet import fill_balls, first_finite, sample_centres
from gtsops.compat._shapes import check_layout


def furthest_point_sample(xyz: Tensor, npoint: int) -> Tensor:
    """`(B, npoint)` indices, starting at 0."""
    return sample_centres(xyz, npoint).int()


def ball_query(radius: float, nsample: int, xyz: Tensor, new_xyz: Tensor) -> Tensor:
    """`(B, M, nsample)`: the lowest indices strictly inside each ball, then the first again."""
    return fill_balls(radius, nsample, xyz, new_xyz).int()


def gather_operation(features: Tensor, idx: Tensor) -> Tensor:
    """`(B, C, N)` at `(B, M)` indices, as `(B, C, M)`."""
    check_layout("(B, C, N)", features=features)
    check_layout("(B, M)", idx=idx)
    check_integers("idx", idx)
    if idx.shape[0] != features.shape[0]:
        raise ValueError(f"idx must have {features.shape[0]} clouds; got {idx.shape[0]}")
    # Channels-first on both sides: torch's gather saves gtsops.group two transpositions.
    # Widening keeps the gradient's sums in float32.
    source = widen(features) if features.requires_grad else features
    return source.gather(2, idx.long()[:, None].expand(-1, features.shape[1], -1)).to(
        features.dtype
    )


def grouping_operation(features: Tensor, idx: Tensor) -> Tensor:
    """`(B, C, N)` at `(B, M, k)` indices, as `(B, C, M, k)`."""
    check_layout("(B, M, k)", idx=idx)
    return gather_operation(features, idx.flatten(1)).view(*features.shape[:2], *idx.shape[1:])


def three_nn(unknown: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """The distances and indices, `(B, N, 3)`, of the three `known` nearest each `unknown`."""
    check_layout("(B, N, 3)", unknown=unknown, known=known)
    index, sq_distance = gtsops.knn(known.detach(), 3, unknown.detach())
    return sq_distance.sqrt(), index.where(index >= 0, first_finite(known)[..., None]).int()


def three_interpolate(features: Tensor, idx: Tensor, weight: Tensor) -> Tensor:
    """`(B, C, N)`: sums of `features`, `(B, C, M)`, at `idx`, with the weights as given."""
    check_layout("(B, C, M)", features=features)
    return gtsops.neighbor_reduce(features.mT, idx, "sum", weight).mT.contiguous()


class QueryAndGroup(nn.Module):
    """Groups each centre's ball as `(B, 3 + C, M, nsample)`, offsets first."""

    def __init__(self, radius: float, nsample: int, use_xyz: bool = True) -> None:
        super().__init__()
        self.radius, self.nsample, self.use_xyz = radius, nsample, use_xyz

    def forward(self, xyz: Tensor, new_xyz: Tensor, features: Tensor | None = None) -> Tensor:
        index = self.balls(xyz, new_xyz, features)
        parts = [] if features is None else [grouping_operation(features, index)]
        if self.use_xyz:
            parts.insert(0, grouping_operation(xyz.mT, index) - new_xyz.mT[..., None])
        return (torch.cat(parts, 1) if len(parts) > 1 else parts[0]).contiguous()

    def balls(self, xyz: Tensor, new_xyz: Tensor, features: Tensor | None) -> Tensor:
        if features is None and not self.use_xyz:
            raise ValueError("there is nothing to group: features is None and use_xyz is False")
        return fill_balls(self.radius, self.nsample, xyz, new_xyz)


class GroupAll(nn.Module):
    """Groups each whole cloud as `(B, 3 + C, 1, N)`, coordinates first."""

    def __init__(self, use_xyz: bool = True) -> None:
        super().__init__()
        self.use_xyz = use_xyz

    def forward(
        self, xyz: Tensor, new_xyz: Tensor | None, features: Tensor | None = None
    ) -> Tensor:
        if features is None:
            return xyz.mT[:, :, None]
        return (torch.cat((xyz.mT, features), 1) if self.use_xyz else features)[:, :, None]

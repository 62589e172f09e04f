"""The encoder that Srivastava and Sharma put between their descriptor and a graph network."""

import torch.nn.functional as F
from torch import Tensor, nn

from gtsops._arguments import Lengths, check_tensor, lengths_tensor
from gtsops._batches import real_rows, zero_padding
from gtsops._local_geometry import DESCRIPTOR_SIZE
from gtsops.nn.norms import NormKind, make_norm, normalize


class LocalGeometryEncoder(nn.Module):
    """Linear, norm and ReLU twice, on the `(..., N, 9)` output of `gtsops.local_geometry`.

    Padding rows give zeros, and take no part in the norms.

    Args:
        hidden_channels: Features between the two layers.
        out_channels: Features out.
        norm: `"batch"`, `"group"` or `None`.
    """

    def __init__(
        self, hidden_channels: int = 18, out_channels: int = 9, norm: NormKind = "batch"
    ) -> None:
        super().__init__()
        bias = norm != "batch"  # Batch norm would cancel it.
        self.to_hidden = nn.Linear(DESCRIPTOR_SIZE, hidden_channels, bias=bias)
        self.hidden_norm = make_norm(norm, hidden_channels)
        self.to_out = nn.Linear(hidden_channels, out_channels, bias=bias)
        self.norm = make_norm(norm, out_channels)

    def forward(self, descriptor: Tensor, *, lengths: Lengths = None) -> Tensor:
        check_tensor("descriptor", descriptor)
        if descriptor.dim() not in (2, 3) or descriptor.shape[-1] != DESCRIPTOR_SIZE:
            raise ValueError(
                "descriptor must have shape (B, N, 9) or (N, 9), as gtsops.local_geometry gives; "
                f"got {tuple(descriptor.shape)}"
            )
        lengths = lengths_tensor(lengths)
        real = real_rows(lengths, descriptor.shape[:-1], descriptor.device)
        hidden = self.to_hidden(zero_padding(descriptor, real))
        hidden = F.relu(normalize(self.hidden_norm, hidden, lengths, real))
        return F.relu(normalize(self.norm, self.to_out(hidden), lengths, real))

"""`torch.nn.Linear` for many points."""

from torch import Tensor, nn

from gtsops._linear import linear


class PointLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)

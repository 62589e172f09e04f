"""The Chamfer loss in plain PyTorch: a search with no gradient, then the matches' distances."""

from torch import Tensor

from gtsops.benchmarks.baselines.knn import nearest


def chamfer(x: Tensor, y: Tensor, *, two_level: bool) -> Tensor:
    """The mean squared distance to the nearest point of the other cloud, summed over both ways."""

    def one_way(source: Tensor, target: Tensor) -> Tensor:
        index = nearest(target.detach(), source.detach(), 1, two_level=two_level)
        return (source - target.gather(1, index.expand_as(source))).square().sum(-1).mean()

    return one_way(x, y) + one_way(y, x)

"""Awkward sizes, values, batches and layouts, all decided by one seed."""

import math
import random

import clouds
import torch
from batches import join
from compare import apply

# Each is a width of a vector, warp, leaf or tile, or a size at which some kernel changes its route.
SMALL = (1, 2, 4, 6, 8, 16, 16, 32, 32, 64)
MEDIUM = (128, 128, 192, 256, 384, 512)
LARGE = (768, 1024, 2048, 2048, 4096, 8192, 32768)
AXES = (1, 2, 4, 5, 7, 8, 9, 12, 15, 16, 17, 23, 24, 25, 31, 32, 33, 47, 64, 65, 130)
NOT_FINITE = (math.nan, -math.nan, math.inf, -math.inf)


class Draw(random.Random):
    def __init__(self, seed, emulated):
        super().__init__(seed)
        torch.default_generator.manual_seed(seed)
        self.emulated = emulated
        self.dtype = self.pick(torch.float32, torch.float64)
        self.finite = self.chance(0.75)
        self.moderate = self.chance(
            0.7
        )  # Nothing overflows or underflows, so sums can be compared.
        limits = torch.finfo(self.dtype)
        least = limits.tiny * limits.eps
        self.extremes = (
            limits.max,
            limits.max**0.5,
            1e19,
            1e-15,
            limits.tiny**0.5,
            9 * least,
            least,
        )
        self.scale = 1 if self.moderate or self.chance(0.4) else self.choice(self.extremes)

    def chance(self, probability):
        return self.random() < probability

    def pick(self, *options):
        return self.choice(options)

    def near(self, sizes):
        return self.choice(sizes) + self.pick(-1, 0, 1)

    def size(self, most):
        """Mostly small, since time goes with size, and at most about `most`."""
        sizes = self.choices((SMALL, MEDIUM, LARGE), (90, 8.5, 1.5))[0]
        sizes = [size for size in sizes if size <= most] or [s for s in SMALL if s <= most]
        return self.near(sizes) if self.chance(0.8) else self.randint(0, sizes[-1])

    def centres(self, most=4096):
        """The number of rows that each do a search, which takes the emulator a whole warp."""
        return self.size(self.choices((8, 32, 128), (60, 37, 3))[0] if self.emulated else most)

    def slots(self):
        return self.size(256 if self.chance(0.4) else 16)

    def axes(self):
        return 3 if self.chance(0.4) else self.choice(AXES)

    def channels(self):
        return self.pick(self.randint(1, 20), self.randint(1, 90), self.near((16, 32, 64, 128)))

    def points(self, size, axes=3):
        shapes = [shape for shape in clouds.SHAPES if axes < 9 or shape is not clouds.grid]
        points = self.choice([*shapes, clouds.uniform, clouds.uniform])(size, axes).to(self.dtype)
        if not self.moderate and self.chance(0.3):
            points += self.pick(-0.5, 1e4, 1e7)
        return self._sprinkled(points * self.scale)

    def values(self, *shape):
        """With many ties."""
        return self._sprinkled(torch.randint(-16, 17, shape, dtype=self.dtype) / 8)

    def index(self, rows, k, size):
        """With repeats, and -1 in any slot."""
        most = min(size, self.pick(1, size, size, size))
        least = -self.pick(0, 1, most) if most else -1
        return torch.randint(least, most, (rows, k)).clamp(min=-1)

    def _sprinkled(self, tensor):
        special = [] if self.finite else list(NOT_FINITE)
        if not self.moderate:
            special += [-0.0, *self.extremes, *(-value for value in self.extremes)]
        if special and tensor.numel():
            count = self.pick(1, 2, 5, len(tensor))
            values = torch.tensor(self.choices(special, k=count), dtype=self.dtype)
            tensor.view(-1)[torch.randint(tensor.numel(), (count,))] = values
        return tensor

    def batch(self, make_cloud, draw_size):
        """The arguments for one cloud, or for a full, padded or packed batch."""
        form = self.pick("single", "full", "padded", "padded", "packed", "packed")
        if form == "single":
            return make_cloud(draw_size())
        count = self.choices((0, 1, 2, 3, 5), (1, 10, 20, 10, 2))[0]
        sizes = [draw_size()] * count if form == "full" else [draw_size() for _ in range(count)]
        each = [make_cloud(size) for size in sizes]
        if not each or (form == "padded" and self.chance(0.3)):
            like = make_cloud(max(sizes, default=0) + 3)
        else:
            like = each[sizes.index(max(sizes))]
        form, lengths = ("padded", False) if form == "full" else (form, True)
        batch = join(each, form, like, self.pick(math.nan, 0.5))
        return {name: value for name, value in batch.items() if lengths or "lengths" not in name}

    def laid_out(self, arguments):
        """Each tensor ends where its memory does, so that a sanitizer sees an overrun."""
        return apply(self._laid_out, arguments)

    def _laid_out(self, tensor):
        layout = self.random()
        if layout < 0.1:  # Contiguous, but off every vector's alignment.
            return tensor.new_empty(tensor.numel() + 1)[1:].view(tensor.shape).copy_(tensor)
        if layout < 0.15:
            return tensor.new_empty((*tensor.shape, 2))[..., 1].copy_(tensor)
        if layout < 0.2:
            return tensor.transpose(0, -1).contiguous().transpose(0, -1).clone()
        return tensor.clone(memory_format=torch.contiguous_format)

    def spoil(self, arguments):
        """Puts one length or index out of range, if the arguments have any. Says whether it did."""
        names = [
            name
            for name in ("lengths", "query_lengths", "index", "faces")
            if name in arguments and arguments[name].numel()
        ]
        if not names:
            return False
        name = self.choice(names)
        target = arguments[name]
        real = arguments.get("query_lengths", arguments.get("lengths"))
        if name == "index" and target.dim() == 3 and real is not None:
            target = target[0, : real[0]]  # What padding holds does not matter.
        if not target.numel():
            return False
        axis = 1 if arguments[_leader(arguments)].dim() == 3 else 0
        rows = [value.shape[axis] for value in arguments.values() if _has_rows(value)]
        past = max([*rows, arguments.get("num_points", 0)]) + ("lengths" in name)
        wrong = self.pick(-2, past, 2**31, 2**32, 2**63 - 1, -(2**63))
        target[tuple(self.randrange(size) for size in target.shape)] = wrong
        return True


def _leader(arguments):
    return next(name for name in ("points", "faces", "index") if name in arguments)


def _has_rows(value):
    return isinstance(value, torch.Tensor) and value.dim() > 1

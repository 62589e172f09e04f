"""Registers operators with torch's dispatcher, for autograd, compilation and export."""

from collections.abc import Callable
from typing import Any, NoReturn

import torch

from gtsops._arguments import refuse_tangent

_library = torch.library.Library("gtsops", "DEF")


def define(
    schema: str,
    allocate: Callable[..., Any],
    compute: Callable[..., None],
    save: Callable[..., None] | None = None,
    backward: Callable[..., Any] | None = None,
) -> Any:
    """Defines `torch.ops.gtsops.<name>`, and returns it.

    `allocate(*arguments)` checks the arguments and returns empty outputs, which makes it the rule
    for fake tensors too. `compute(outputs, *arguments)` fills them. `save` and `backward` are the
    autograd rule.
    """

    def run(*arguments: Any) -> Any:
        outputs = allocate(*arguments)
        compute(outputs, *arguments)
        return outputs

    operator = register(schema, allocate)(run)
    if backward is not None:

        def checked_backward(ctx: Any, *grads: torch.Tensor | None) -> Any:
            for grad in grads:
                if grad is not None:
                    refuse_tangent("a gradient", grad)
            return backward(ctx, *grads)

        torch.library.register_autograd(
            operator.name(), checked_backward, setup_context=save, lib=_library
        )
    return operator


def register(schema: str, fake: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """A decorator, as `torch.library.custom_op` is, whose calls cost a third as much."""
    name = schema.partition("(")[0]

    def decorate(run: Callable[..., Any]) -> Any:
        _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
        _library.impl(name, run, "CompositeExplicitAutograd")
        torch.library.register_fake(f"gtsops::{name}", fake, lib=_library)
        return getattr(torch.ops.gtsops, name).default

    return decorate


def refuse_second_derivative(*_: object) -> NoReturn:
    raise NotImplementedError(
        "gtsops operators have no second derivatives; those in gtsops.reference do"
    )

"""Registers operators with torch's dispatcher, for autograd, compilation and export."""

from collections.abc import Callable
from typing import Any, NoReturn

import torch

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
    name = schema.partition("(")[0]

    def run(*arguments: Any) -> Any:
        outputs = allocate(*arguments)
        compute(outputs, *arguments)
        return outputs

    _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    _library.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"gtsops::{name}", allocate, lib=_library)
    if backward is not None:
        torch.library.register_autograd(
            f"gtsops::{name}", backward, setup_context=save, lib=_library
        )
    return getattr(torch.ops.gtsops, name).default


def refuse_second_derivative(*_: object) -> NoReturn:
    raise NotImplementedError(
        "gtsops operators have no second derivatives; those in gtsops.reference do"
    )

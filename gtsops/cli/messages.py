"""Warnings and errors of the commands."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

_USAGE_ERROR = 2


def warn(message: str) -> None:
    typer.echo(message, err=True)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Python would add the file and the line of source that warned."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: warn(f"Warning: {message}")
        yield


@contextmanager
def blaming(option: str | None = None) -> Iterator[None]:
    """Report bad input on one plain line, where a long path stays whole."""
    try:
        yield
    except (ValueError, OSError, ImportError, FloatingPointError) as error:
        warn(f"Error: {option}: {error}" if option else f"Error: {error}")
        raise typer.Exit(_USAGE_ERROR) from error

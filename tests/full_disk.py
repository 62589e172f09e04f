"""A stand-in for a full disk."""

import resource
import sys
from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def room_for(size):
    """Writing beyond this many bytes of a file fails, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        # Before 3.13, an import in the block could leave a truncated .pyc file.
        with patch.object(sys, "dont_write_bytecode", True):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

"""Tables computed from clouds, kept on disk by each cloud's content.

The format is public (docs/data.md), and every later release must read it. A change that an earlier
release could misread takes a new version folder.

Packs are written whole and never changed, so processes need no locks, on network drives either.
"""

import hashlib
import os
import warnings
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from gtsops.io.atomic import replacing
from gtsops.io.point_data import Array

_VERSION_FOLDER = "v1"
_KEY_BYTES = 16


def default_folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("GTSOPS_CACHE") or Path(caches, "gtsops"))


def cloud_key(points: Array) -> bytes:
    points = points.astype(points.dtype.newbyteorder("<"), copy=False)
    description = f"{points.dtype.name} {points.shape[0]} {points.shape[1]}\n"
    return hashlib.sha256(description.encode() + points.tobytes()).digest()[:_KEY_BYTES]


class Cache:
    """The tables of one `recipe`: a name for a computation and all its parameters."""

    def __init__(self, folder: Path, recipe: str) -> None:
        self._folder = folder / _VERSION_FOLDER / recipe
        self._folder.mkdir(parents=True, exist_ok=True)
        self._seen: set[Path] = set()

    def read_new(self, keys: Collection[bytes]) -> dict[bytes, Array]:
        """The tables for `keys` in the packs that have appeared since the last call."""
        packs = set(self._folder.glob("[!.]*.npz")) - self._seen
        self._seen |= packs
        tables: dict[bytes, Array] = {}
        for pack in sorted(packs):
            try:
                tables |= _read_pack(pack, keys)
            except FileNotFoundError:
                continue  # Another process found it damaged.
            except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
                warnings.warn(f"{pack} is damaged, and is computed again: {error}", stacklevel=2)
                pack.unlink(missing_ok=True)
        return tables

    def write(self, tables: Mapping[bytes, Array]) -> None:
        keys = b"".join(tables)
        pack = self._folder / f"{hashlib.sha256(keys).digest()[:_KEY_BYTES].hex()}.npz"
        with replacing(pack) as temporary:
            np.savez(
                temporary,
                keys=np.frombuffer(keys, np.uint8).reshape(-1, _KEY_BYTES),
                counts=np.array([len(table) for table in tables.values()], np.int64),
                rows=np.concatenate(list(tables.values())),
            )
        self._seen.add(pack)


def _read_pack(pack: Path, wanted: Collection[bytes]) -> dict[bytes, Array]:
    with pack.open("rb") as file, np.load(file) as arrays:
        keys = [key.tobytes() for key in arrays["keys"]]
        if not any(key in wanted for key in keys):
            return {}
        tables = np.split(arrays["rows"], arrays["counts"].cumsum()[:-1])
    return {key: table for key, table in zip(keys, tables, strict=True) if key in wanted}

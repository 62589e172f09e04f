"""Tables computed from clouds or files, kept on disk by the content that they came from.

The format is public (docs/data.md), and every later release must read it. A change that an earlier
release could misread takes a new version folder.

Packs are written whole and never changed, so processes need no locks, on network drives either.
"""

import hashlib
import os
import warnings
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from gtsops.io.atomic import replacing
from gtsops.io.point_data import Array
from gtsops.models.data.progress import tracked

# What a damaged ZIP archive raises, according to where the damage is.
ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError)

_VERSION_FOLDER = "v1"
_KEY_BYTES = 16
# Enough to keep many threads busy, and little to lose to an interruption.
_TABLES_A_PACK = 256


def default_folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("GTSOPS_CACHE") or Path(caches, "gtsops"))


def cloud_key(points: Array) -> bytes:
    points = points.astype(points.dtype.newbyteorder("<"), copy=False)
    description = f"{points.dtype.name} {points.shape[0]} {points.shape[1]}\n"
    return _digest(description.encode() + points.tobytes())


def file_key(path: Path) -> bytes:
    return _digest(f"{path.suffix.lower()}\n".encode() + path.read_bytes())


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_KEY_BYTES]


class Cache:
    """The tables of one `recipe`: a name for a computation and all its parameters.

    A recipe's name ends in a revision, to be raised whenever its results change.
    """

    def __init__(self, folder: Path | None, recipe: str) -> None:
        self._folder = Path(folder or default_folder(), _VERSION_FOLDER, recipe)

    def tables(
        self,
        keys: Sequence[bytes],
        compute: Callable[[list[int]], list[Array]],
        *,
        progress: bool = True,
    ) -> list[Array]:
        """Each key's table. `compute` makes those that are missing, from their places in `keys`."""
        index_of = {key: index for index, key in enumerate(keys)}
        seen: set[Path] = set()
        tables = self._read_new(index_of, seen)
        missing = [key for key in index_of if key not in tables]
        batches = [missing[i : i + _TABLES_A_PACK] for i in range(0, len(missing), _TABLES_A_PACK)]
        # Processes that start together take the batches in different orders, and share the work.
        np.random.default_rng().shuffle(batches)
        title = f"Caching {self._folder.name} for {len(missing):,} clouds"
        for batch in tracked(batches, title, show=progress):
            tables |= self._read_new(index_of, seen)
            if batch := [key for key in batch if key not in tables]:
                computed = dict(zip(batch, compute([index_of[key] for key in batch]), strict=True))
                seen.add(self._write(computed))
                tables |= computed
        return [tables[key] for key in keys]

    def _read_new(self, keys: Collection[bytes], seen: set[Path]) -> dict[bytes, Array]:
        """The tables for `keys` in the packs that are not among `seen`, which they then join."""
        packs = set(self._folder.glob("[!.]*.npz")) - seen
        seen |= packs
        tables: dict[bytes, Array] = {}
        for pack in sorted(packs):
            try:
                tables |= _read_pack(pack, keys)
            except FileNotFoundError:
                continue  # Another process found it damaged.
            except ARCHIVE_ERRORS as error:
                warnings.warn(f"{pack} is damaged, and is computed again: {error}", stacklevel=2)
                pack.unlink(missing_ok=True)
        return tables

    def _write(self, tables: Mapping[bytes, Array]) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        keys = b"".join(tables)
        pack = self._folder / f"{_digest(keys).hex()}.npz"
        with replacing(pack) as temporary:
            np.savez(
                temporary,
                keys=np.frombuffer(keys, np.uint8).reshape(-1, _KEY_BYTES),
                counts=np.array([len(table) for table in tables.values()], np.int64),
                rows=np.concatenate(list(tables.values())),
            )
        return pack


def _read_pack(pack: Path, wanted: Collection[bytes]) -> dict[bytes, Array]:
    with pack.open("rb") as file, np.load(file) as arrays:
        keys = [key.tobytes() for key in arrays["keys"]]
        if not any(key in wanted for key in keys):
            return {}
        tables = np.split(arrays["rows"], arrays["counts"].cumsum()[:-1])
    return {key: table for key, table in zip(keys, tables, strict=True) if key in wanted}

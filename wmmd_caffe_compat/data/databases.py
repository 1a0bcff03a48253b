"""Caffe's LMDB and LevelDB databases of Datum records."""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from wmmd_caffe_compat.errors import InputError, require
from wmmd_caffe_compat.formats import caffe_pb2 as pb

from .dataset import Dataset, Items, file_stamps
from .images import ImageCache, ImageFormat

log = logging.getLogger(__name__)

_RECORDS_PER_WRITE = 1000
_MIB = 1 << 20
_COPY_LMDB = """import lmdb, os, sys
_, source, copy = sys.argv
lmdb.open(source, readonly=True, lock=False, subdir=os.path.isdir(source)).copy(copy)"""


def _private_folder(owner: object) -> Path:
    """It goes when `owner` does, though not a forked child's copy of it."""
    folder, process = Path(tempfile.mkdtemp(prefix="wmmd-database-")), os.getpid()

    def remove() -> None:
        if os.getpid() == process:
            shutil.rmtree(folder, ignore_errors=True)

    weakref.finalize(owner, remove)
    return folder


def _used_bytes(env: Any) -> int:
    return int((env.info()["last_pgno"] + 1) * env.stat()["psize"])


class _Lmdb:
    def __init__(self, path: Path) -> None:
        import lmdb

        try:
            self._env = self._open(path)
            used = _used_bytes(self._env)
            # Reading a mapped page that the file lacks would kill the process.
            require(used <= _data_file(path).stat().st_size, f"{path}: the LMDB is cut short")
            with self._env.begin() as transaction:
                self.keys = list(transaction.cursor().iternext(values=False))
        except lmdb.Error as error:
            raise InputError(f"{path}: this is not an LMDB database ({error})") from error

    def _open(self, path: Path) -> Any:
        import lmdb

        try:
            # Without the lock file nothing is written, so read-only folders work.
            return lmdb.open(str(path), readonly=True, lock=False, subdir=path.is_dir())
        except lmdb.Error as error:
            if "already open" not in str(error):
                raise
        # The lmdb package gives a process one handle on a database, so another process copies it.
        log.warning("%s is open in this program, so a copy is read. Close it to save that", path)
        copy = _private_folder(self)
        command = [sys.executable, "-P", "-c", _COPY_LMDB, str(path), str(copy)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        reason = done.stderr.strip().rpartition("\n")[2]
        require(
            not done.returncode,
            f"{path}: this program has it open, and it cannot be copied ({reason}); close it first",
        )
        return self._open(copy)

    def get(self, rows: Iterable[int]) -> list[bytes]:
        with self._env.begin() as transaction:
            return [transaction.get(self.keys[row], b"") for row in rows]


class _LevelDb:
    def __init__(self, path: Path) -> None:
        plyvel = _plyvel()
        # LevelDB has no read-only mode. Its tables never change, so link those and copy the rest.
        view = _private_folder(self)
        try:
            for file in path.iterdir():
                if file.suffix in (".ldb", ".sst"):
                    (view / file.name).symlink_to(file.resolve())
                else:
                    shutil.copyfile(file, view / file.name)
            self._db = plyvel.DB(str(view))
            self.keys = list(self._db.iterator(include_value=False))
        except (plyvel.Error, OSError) as error:
            raise InputError(f"{path}: this is not a LevelDB database ({error})") from error

    def get(self, rows: Iterable[int]) -> list[bytes]:
        return [self._db.get(self.keys[row]) for row in rows]


def _plyvel() -> Any:
    try:
        import plyvel
    except ImportError:
        raise InputError(
            "LevelDB needs the 'leveldb' extra. Install LevelDB's headers (libleveldb-dev on "
            "Debian) and a C++ compiler, then run: pip install plyvel"
        ) from None
    return plyvel


def _data_file(path: Path) -> Path:
    return path / "data.mdb" if path.is_dir() else path


def backend_of(path: Path) -> str:
    return "leveldb" if (path / "CURRENT").exists() else "lmdb"


# LMDB allows one handle for each database in a process, and train and test nets often share one.
_open_stores: weakref.WeakValueDictionary[bytes, _Lmdb | _LevelDb] = weakref.WeakValueDictionary()


def _stamps(path: Path) -> bytes:
    """They change with the records, and not when a reader takes the lock."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return file_stamps(file for file in files if file.name != "lock.mdb")


class DatumDataset(Dataset):
    """Rows are in key order."""

    def __init__(self, path: Path, color: bool | None, cache: ImageCache) -> None:
        self.name = str(path)
        store = _open_stores.get(key := _stamps(path.resolve()))
        if store is None:
            store = _open_stores[key] = (_LevelDb if backend_of(path) == "leveldb" else _Lmdb)(path)
        require(store.keys, f"{path}: the database is empty")
        self._store, self._form, self._cache = store, ImageFormat(color=color), cache

    def __len__(self) -> int:
        return len(self._store.keys)

    @property
    def labels_are_listed(self) -> bool:
        return False

    def read(self, rows: np.ndarray) -> tuple[Items, np.ndarray | None]:
        wanted = rows.tolist()
        datums = self._datums(wanted)
        images = [self._image(row, datum) for row, datum in zip(wanted, datums, strict=True)]
        return images, np.array([datum.label for datum in datums])

    def labels(self) -> np.ndarray | None:
        return self._labels

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.array([self._datums([row])[0].label for row in range(len(self))])

    def identity(self) -> bytes:
        return repr(self._form).encode() + _stamps(Path(self.name))

    def _datums(self, rows: Sequence[int]) -> list[pb.Datum]:
        try:
            return [pb.Datum.FromString(record) for record in self._store.get(rows)]
        except DecodeError:
            raise InputError(f"{self.name}: its records are not Caffe Datums") from None

    def _image(self, row: int, datum: pb.Datum) -> np.ndarray:
        if datum.encoded:
            decode = partial(self._form.decode, np.frombuffer(datum.data, "u1"), self.place(row))
            return self._cache.get((self.name, row, self._form), decode)
        try:
            return datum_to_array(datum).transpose(1, 2, 0)
        except ValueError:
            raise InputError(f"{self.place(row)}: the Datum's size and data disagree") from None


def datum_to_array(datum: pb.Datum) -> np.ndarray:
    """(channels, height, width), as bytes or floats."""
    data = datum.data
    values = np.frombuffer(data, np.uint8) if data else np.array(datum.float_data, np.float32)
    return values.reshape(datum.channels, datum.height, datum.width)


def array_to_datum(array: np.ndarray, label: int | None = None) -> pb.Datum:
    require(array.ndim == 3, f"a Datum is (channels, height, width), not {array.shape}")
    channels, height, width = array.shape
    datum = pb.Datum(channels=channels, height=height, width=width, label=label)
    if array.dtype == np.uint8:
        datum.data = array.tobytes()
    else:
        datum.float_data.extend(array.ravel().tolist())
    return datum


def write_database(
    path: Path, records: Iterable[tuple[str, pb.Datum]], backend: str = "lmdb"
) -> int:
    """Create a database, whole or not at all, and return the number of its records."""
    require(not path.exists(), f"{path}: already exists; remove it or choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    pairs = ((key.encode(errors="replace"), datum.SerializeToString()) for key, datum in records)
    chunks = iter(lambda: list(islice(pairs, _RECORDS_PER_WRITE)), [])
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        scratch = Path(folder, "database")
        count = (_write_leveldb if backend == "leveldb" else _write_lmdb)(scratch, chunks)
        scratch.rename(path)
    return count


def _write_lmdb(path: Path, chunks: Iterable[list[tuple[bytes, bytes]]]) -> int:
    import lmdb

    with lmdb.open(str(path), sync=False) as env:
        for chunk in chunks:
            room = sum(2 * len(value) + 8192 for _, value in chunk)
            # On Windows the file is as large as the map, so the map follows the pages in use.
            env.set_mapsize(((_used_bytes(env) + room) // _MIB + 2) * _MIB)
            with env.begin(write=True) as transaction:
                for key, value in chunk:
                    transaction.put(key[: env.max_key_size()], value)
        env.sync(True)
        return int(env.stat()["entries"])


def _write_leveldb(path: Path, chunks: Iterable[list[tuple[bytes, bytes]]]) -> int:
    count = 0
    with _plyvel().DB(str(path), create_if_missing=True, compression=None) as db:
        for chunk in chunks:
            for key, value in chunk:
                db.put(key, value)
            count += len(chunk)
    return count

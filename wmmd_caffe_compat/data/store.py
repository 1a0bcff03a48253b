"""Computed features, kept on disk from one run to the next.

The store only saves time. What is damaged is computed again, and a store that cannot be written
is only read.
"""

import hashlib
import logging
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from wmmd_caffe_compat.formats.files import StrPath, cache_folder

log = logging.getLogger(__name__)

MAX_STORE_BYTES = 2 << 30
WAIT_SECONDS = 10  # for another process to finish writing
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_SCHEMA = """
PRAGMA page_size = 16384;
CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, checksum INTEGER, data BLOB);
CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, time REAL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_time ON uses (time);
"""


def key_of(*parts: object) -> bytes:
    """A key for everything that some features depend on: bytes, or values with a stable `repr`."""
    digest = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else repr(part).encode()
        digest.update(len(data).to_bytes(8))
        digest.update(data)
    return digest.digest()


class FeatureStore:
    """Vectors of float32 by key. Past `limit` bytes, those that were used longest ago go."""

    def __init__(self, folder: StrPath | None = None, limit: int = MAX_STORE_BYTES) -> None:
        usual = cache_folder() / "features"
        self.folder = usual if folder is None else Path(folder).expanduser()
        self._path, self._limit = self.folder / "features.sqlite", limit
        self._has_warned = False
        if self.folder == usual:  # any other is the user's, and stays as it is
            with suppress(OSError):
                usual.chmod(usual.stat().st_mode & 0o700)
                for path in usual.glob("*.npy"):  # the first release's features
                    path.unlink()

    def get(self, keys: Iterable[bytes]) -> dict[bytes, np.ndarray]:
        """Those of `keys` that are there and whole."""
        found = {}
        with self._guarded():
            if self._path.exists() and self._path.stat().st_size:
                with self._connection() as database:
                    database.execute("BEGIN")
                    for key in keys:
                        query = "SELECT checksum, CAST(data AS BLOB) FROM features WHERE key = ?"
                        checksum, data = database.execute(query, (key,)).fetchone() or (None, None)
                        if data and zlib.crc32(data, zlib.crc32(key)) == checksum:
                            found[key] = np.frombuffer(data, "<f4")
                    database.commit()
                    _mark_used(database, found)
        return found

    def put(self, features: Mapping[bytes, np.ndarray]) -> None:
        if not features:
            return
        with self._guarded():
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            if not self._path.exists():
                self._path.touch(0o600)
            with self._connection() as database:
                for key, values in features.items():
                    data = values.astype("<f4", copy=False).tobytes()
                    row = key, zlib.crc32(data, zlib.crc32(key)), data
                    database.execute("INSERT OR REPLACE INTO features VALUES (?, ?, ?)", row)
                _mark_used(database, features)
                self._trim(database)

    def _trim(self, database: sqlite3.Connection) -> None:
        size = (
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        while database.execute(size).fetchone()[0] > self._limit:
            oldest = database.execute("SELECT key FROM uses ORDER BY time LIMIT 16").fetchall()
            if not oldest:
                break
            database.executemany("DELETE FROM features WHERE key = ?", oldest)
            database.executemany("DELETE FROM uses WHERE key = ?", oldest)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """One for each use, so that threads and forked processes share nothing."""
        with closing(sqlite3.connect(self._path, timeout=WAIT_SECONDS)) as database, database:
            database.execute("PRAGMA synchronous = OFF")  # the checksums catch what a crash tears
            database.executescript(_SCHEMA)
            yield database

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _DAMAGE or isinstance(error, UnicodeDecodeError):
                with suppress(OSError):
                    self._path.unlink()
            if not self._has_warned:
                log.warning("Going on without some stored features: %s: %s", self._path, error)
            self._has_warned = True


def _mark_used(database: sqlite3.Connection, keys: Iterable[bytes]) -> None:
    now = time.time()
    database.executemany("INSERT OR REPLACE INTO uses VALUES (?, ?)", ((key, now) for key in keys))

"""Keeps the write-ahead log short. An automatic checkpoint would fall inside some hook's commit.

The log is copied into the database beside the writer. But it starts over only once a copy has caught up,
which under a steady import takes a pause.
"""

import asyncio
import os
import sqlite3
import threading
from bisect import bisect_left
from contextlib import closing, suppress
from pathlib import Path

import aiosqlite

BUSY_SECONDS = 5

_COPIED_FROM, _STEP_AT_MOST, _LONGEST = 8 * 2**20, 32 * 2**20, 128 * 2**20
_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24


class Wal:
    """Only the writer's jobs use it, but for `finish_copying`."""

    def __init__(self, database: Path, db: aiosqlite.Connection) -> None:
        self._database, self._db, self._path = database, db, f"{database}-wal"
        self._copying: threading.Thread | None = None
        self._copy_past = _COPIED_FROM

    async def copy_if_due(self, is_importing: bool) -> str | None:
        """Return the mode of the checkpoint that must follow, if one must.

        An import keeps rewriting the same index pages, so its copies are few until the pause nears. It also
        keeps the file at full length: cutting it takes a millisecond for each MB.
        """
        used = _bytes_in_use(self._path)
        if used <= _COPIED_FROM or not is_importing:
            self._copy_past = _COPIED_FROM
        if used > self._copy_past and not (self._copying and self._copying.is_alive()):
            self._copy_past = used + min(_STEP_AT_MOST, (_LONGEST - used) // 2)
            self._copying = threading.Thread(target=self._copy)
            self._copying.start()
        if is_importing:
            return "PASSIVE" if used > _LONGEST else None
        return "TRUNCATE" if os.path.getsize(self._path) > _STEP_AT_MOST else None

    async def checkpoint(self, mode: str, wait_for_readers: bool = False) -> None:
        await self.finish_copying()
        await self._db.execute_fetchall(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000 * wait_for_readers}")
        try:
            await self._db.execute_fetchall(f"PRAGMA wal_checkpoint({mode})")
        finally:
            await self._db.execute_fetchall(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")

    async def finish_copying(self) -> None:
        if self._copying:
            await asyncio.to_thread(self._copying.join)

    def _copy(self) -> None:
        """Before SQLite 3.51.3, a log that starts over as a copy begins can corrupt the database
        (sqlite.org/wal.html#the_wal_reset_bug). An open read blocks one of the two."""
        uri = f"{self._database.as_uri()}?mode=rw"
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(uri, uri=True)) as db,
            closing(sqlite3.connect(uri, uri=True)) as reader,
        ):
            reader.execute("BEGIN").execute("SELECT 1 FROM sqlite_master").fetchall()
            db.execute("PRAGMA wal_checkpoint(PASSIVE)")


def _bytes_in_use(path: str) -> int:
    """A log that starts over gets a new salt, which each frame repeats (sqlite.org/fileformat2.html)."""
    size = os.path.getsize(path)
    if size <= _COPIED_FROM:
        return size
    with open(path, "rb", buffering=0) as file:
        header = file.read(_HEADER_BYTES)
        frame_bytes, salt = _FRAME_HEADER_BYTES + int.from_bytes(header[8:12]), header[16:24]

        def is_stale(start: int) -> bool:
            file.seek(start)
            return file.read(_FRAME_HEADER_BYTES)[8:16] != salt

        return frame_bytes * bisect_left(range(_HEADER_BYTES, size, frame_bytes), True, key=is_stale)

"""The tables, and opening them. They are private: `audit log --json` is the interface."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from oma_sidecar.errors import Failure
from oma_sidecar.home import Home
from oma_sidecar.store.damage import BadContent, Damaged, noticing_damage

QUARTER_MS, LONG_PROMPT = 900_000, 200_000  # stored sums depend on these


def _group(row: str) -> str:
    """The key of the sums that a row of `usage` counts in."""
    return f"""
        {row}.session_id, {row}.agent, {row}.model, coalesce({row}.project, ''), coalesce({row}.branch, ''),
        {row}.ts / {QUARTER_MS}, {_size(row)} > {LONG_PROMPT}
    """


def _size(row: str) -> str:
    return f"{row}.input + {row}.cache_read + {row}.cache_write"


def _summing(row: str, sign: str) -> str:
    """A trigger's statement that adds a row of `usage` to its sums, or takes it away."""
    counts = ("input", "cache_read", "cache_write", "cache_write_1h", "output", "estimated")
    return f"""
        INSERT INTO usage_sums VALUES (
            {_group(row)}, {_size(row)}, {sign}1, {", ".join(f"{sign}{row}.{name}" for name in counts)}
        ) ON CONFLICT DO UPDATE SET largest = max(largest, excluded.largest),
            {", ".join(f"{name} = {name} + excluded.{name}" for name in ("responses", *counts))};
    """


_GROUP = "session_id, agent, model, project, branch, quarter, is_long"
_ADD_NEW = _summing("new", "+")
_SUBTRACT_OLD = f"""
    {_summing("old", "-")}
    DELETE FROM usage_sums WHERE ({_GROUP}) = ({_group("old")}) AND responses = 0;
"""
# The default, ABORT, makes a statement copy each page that it changes. We roll back whole transactions.
_REQUIRED = "NOT NULL ON CONFLICT FAIL"

# Append only. `user_version` counts the migrations that a database has had.
MIGRATIONS = [
    f"""
    CREATE TABLE records (
        seq INTEGER PRIMARY KEY ON CONFLICT REPLACE AUTOINCREMENT,  -- renewed with rev, for followers
        id TEXT {_REQUIRED} UNIQUE ON CONFLICT REPLACE,
        rev INTEGER {_REQUIRED},
        ts INTEGER {_REQUIRED},
        position INTEGER {_REQUIRED},
        agent TEXT {_REQUIRED},
        event TEXT {_REQUIRED},
        session_id TEXT {_REQUIRED},
        cwd TEXT,
        project TEXT,
        blocked INTEGER {_REQUIRED},
        unenforced INTEGER {_REQUIRED},
        redacted INTEGER {_REQUIRED},
        likeness TEXT,  -- shared by the records whose sightings are paired by time
        mark TEXT,      -- in those, the identity of the transcript's sighting
        hook BLOB,      -- the best sighting from each source, as in packing.py
        transcript BLOB
    );
    CREATE INDEX records_by_time ON records (ts, position);
    CREATE INDEX records_by_session ON records (session_id, ts, event);
    CREATE INDEX records_blocked ON records (ts, position) WHERE blocked;
    CREATE INDEX records_unenforced ON records (ts, position) WHERE unenforced;
    CREATE INDEX records_without_hook ON records (agent, ts)
        WHERE hook IS NULL AND event = 'tool.before';
    CREATE INDEX records_redacted ON records (ts) WHERE redacted;
    CREATE INDEX records_by_likeness ON records (likeness) WHERE likeness IS NOT NULL;
    CREATE INDEX records_by_mark ON records (mark) WHERE mark IS NOT NULL;
    CREATE TABLE touches (
        id TEXT NOT NULL,  -- of a tool.before
        path TEXT NOT NULL,
        ts INTEGER NOT NULL,
        PRIMARY KEY (id, path)
    ) WITHOUT ROWID;
    CREATE INDEX touches_by_path ON touches (path, ts);
    CREATE TABLE activity (
        project TEXT NOT NULL,  -- empty if unknown
        agent TEXT NOT NULL,
        session_id TEXT NOT NULL,
        last INTEGER NOT NULL,  -- no record of the session in this project is later
        PRIMARY KEY (project, agent, session_id)
    ) WITHOUT ROWID;
    CREATE TRIGGER forget AFTER DELETE ON records BEGIN
        DELETE FROM touches WHERE id = old.id;
        DELETE FROM activity
        WHERE (project, agent, session_id) = (coalesce(old.project, ''), old.agent, old.session_id)
        AND NOT EXISTS (SELECT 1 FROM records WHERE session_id = old.session_id AND project IS old.project);
    END;
    CREATE TABLE usage (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,  -- renewed when the counts change
        agent TEXT NOT NULL,
        key TEXT NOT NULL,
        ts INTEGER NOT NULL,
        session_id TEXT NOT NULL,
        model TEXT NOT NULL,
        input INTEGER NOT NULL,
        cache_read INTEGER NOT NULL,
        cache_write INTEGER NOT NULL,
        cache_write_1h INTEGER NOT NULL,
        output INTEGER NOT NULL,
        estimated INTEGER NOT NULL,
        origin TEXT NOT NULL,
        cwd TEXT,
        project TEXT,
        worktree TEXT,
        branch TEXT,
        UNIQUE (agent, key)
    );
    CREATE INDEX usage_by_session ON usage (session_id, agent, ts);
    CREATE TABLE usage_sums (  -- kept by the triggers below, for query/usage.py
        session_id TEXT NOT NULL,
        agent TEXT NOT NULL,
        model TEXT NOT NULL,
        project TEXT NOT NULL,  -- empty if unknown, as is the branch
        branch TEXT NOT NULL,
        quarter INTEGER NOT NULL,  -- of an hour, within which neither the local day nor a price changes
        is_long INTEGER NOT NULL,  -- prompts past the size at which most prices rise
        largest INTEGER NOT NULL,  -- no prompt here is larger
        responses INTEGER NOT NULL,
        input INTEGER NOT NULL,
        cache_read INTEGER NOT NULL,
        cache_write INTEGER NOT NULL,
        cache_write_1h INTEGER NOT NULL,
        output INTEGER NOT NULL,
        estimated INTEGER NOT NULL,
        PRIMARY KEY ({_GROUP})
    ) WITHOUT ROWID;
    CREATE TRIGGER usage_added AFTER INSERT ON usage BEGIN {_ADD_NEW} END;
    CREATE TRIGGER usage_changed AFTER UPDATE ON usage BEGIN {_SUBTRACT_OLD} {_ADD_NEW} END;
    CREATE TRIGGER usage_removed AFTER DELETE ON usage BEGIN {_SUBTRACT_OLD} END;
    CREATE TABLE sources (
        reader TEXT NOT NULL,
        path BLOB NOT NULL,  -- empty for an agent's hooks
        cursor BLOB,
        stamp TEXT NOT NULL,
        found INTEGER NOT NULL,
        skipped INTEGER NOT NULL,
        unknown INTEGER NOT NULL,
        problem TEXT,
        error TEXT,
        PRIMARY KEY (path, reader)
    );
    CREATE TABLE pruned (
        key INTEGER PRIMARY KEY,  -- the start of an id, a mark or a likeness
        slots INTEGER NOT NULL    -- how many of a likeness's events went
    );
    CREATE TABLE folders (path TEXT PRIMARY KEY);
    CREATE TABLE journal (seq INTEGER NOT NULL);
    INSERT INTO journal VALUES (0);
    """
]


def migrate(home: Home, migrations: Sequence[str] = MIGRATIONS) -> None:
    """Create the database or bring it up to date. The caller holds the writer's lock."""
    if not home.database.exists():
        _create(home, migrations)
    with closing(sqlite3.connect(home.database, isolation_level=None)) as db:
        version = _version(db, home, len(migrations))
        if version < len(migrations):
            backup_path = home.root / f"oma.db.v{version}.backup"
            backup_path.touch(mode=0o600)
            with closing(sqlite3.connect(backup_path)) as backup:
                db.backup(backup)
            _apply(db, migrations, version)


def _create(home: Home, migrations: Sequence[str]) -> None:
    """It appears whole, so an empty file is one that has lost its content."""
    new = home.database.with_suffix(".new")
    for leftover in (new, *(Path(f"{home.database}-{suffix}") for suffix in ("wal", "shm"))):
        leftover.unlink(missing_ok=True)
    new.touch(mode=0o600)
    with closing(sqlite3.connect(new, isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = OFF")
        _apply(db, migrations, 0)
        db.execute("PRAGMA journal_mode = WAL")
    new.replace(home.database)


def _apply(db: sqlite3.Connection, migrations: Sequence[str], version: int) -> None:
    for number, script in enumerate(migrations[version:], version + 1):
        db.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT")


def connect_read_only(home: Home, options: str = "") -> sqlite3.Connection:
    return sqlite3.connect(f"{home.database.as_uri()}?mode=ro{options}", uri=True, timeout=10)


def _reader(home: Home) -> tuple[sqlite3.Connection, int]:
    """A connection, and the database's format."""
    db = connect_read_only(home)
    try:
        try:
            return db, _version(db, home, len(MIGRATIONS))
        except sqlite3.OperationalError:
            # A full or read-only disk has no room for the log's index. With no log, the file is whole.
            if (log := Path(f"{home.database}-wal")).exists() and log.stat().st_size:
                raise
            db.close()
            db = connect_read_only(home, "&immutable=1")
            return db, _version(db, home, len(MIGRATIONS))
    except BaseException:
        db.close()
        raise


def check_version(home: Home) -> int:
    """The database's format. 0: there is none yet, or the writer will rescue it. A newer one is refused."""
    if home.database.exists():
        with suppress(Damaged), noticing_damage(home):
            db, version = _reader(home)
            db.close()
            return version
    return 0


def open_for_reading(home: Home) -> sqlite3.Connection:
    """A connection that cannot write. Before anything is stored, an empty database."""
    for is_last_try in (False, True) if home.database.exists() else ():
        with noticing_damage(home):
            db, version = _reader(home)
        if version == len(MIGRATIONS):
            return db
        db.close()
        if is_last_try:
            raise Failure("an older daemon holds the database. Run `oma-sidecar start` to replace it.")
        from oma_sidecar.store.lock import drain_spool_if_free

        drain_spool_if_free(home, wait=5)  # opening for writing migrates
    db = sqlite3.connect(":memory:")
    db.executescript(";".join(MIGRATIONS))
    return db


def _version(db: sqlite3.Connection, home: Home, newest: int) -> int:
    if not home.database.stat().st_size:  # SQLite would delete its log
        raise BadContent("it is empty")
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version <= 0:
        raise BadContent("it has no tables of ours")
    if version > newest:
        raise Failure(
            f"{home.database} was written by a newer oma-sidecar (format {version}). Upgrade to open it."
        )
    return version

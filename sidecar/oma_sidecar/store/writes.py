"""What a commit adds to the tables and to the JSONL log."""

from msgspec import Struct

# sqlite3 looks for an adapter for each None, bool and bytes, which takes a third of an insert's time.
# So rows hold integers, bytearrays, and NaN, which SQLite stores as NULL.
NULL = float("nan")


class Row(Struct, array_like=True, gc=False):
    """The columns of `records`, in order."""

    seq: int | float
    id: str
    rev: int
    ts: int
    position: int
    agent: str
    event: str
    session_id: str
    cwd: str | None
    project: str | None
    blocked: int
    unenforced: int
    redacted: int
    likeness: str | float
    mark: str | float
    hook: bytearray | float
    transcript: bytearray | float


class Line(Struct, array_like=True, gc=False):
    day: str
    data: bytes  # empty if the log has it already


class Writes(Struct):
    rows: list[Row] = []
    lines: dict[str, Line] = {}  # by id
    touches: list[tuple[str, str, int]] = []  # id, path and time
    folders: set[str] = set()

    def add(self, other: "Writes") -> None:
        self.rows += other.rows
        self.lines |= other.lines
        self.touches += other.touches
        self.folders |= other.folders

    def activity(self) -> list[tuple[str, str, str, int]]:
        last: dict[tuple[str, str, str], int] = {}
        for row in self.rows:
            if row.ts >= last.get(session := (row.project or "", row.agent, row.session_id), 0):
                last[session] = row.ts
        return [(*session, ts) for session, ts in last.items()]

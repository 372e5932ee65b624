"""A first import with `sync` and no daemon, from start to exit. Memory is that of all its processes."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from statistics import mean

from benchmarks.bench import Bench, Imported, import_afresh
from benchmarks.figures import Figure
from benchmarks.peers import AGENTSVIEW
from benchmarks.processes import Run, watch
from benchmarks.sandbox import Sandbox, Wrong, sandbox

_MOST_MEGABYTES = 100
_SAME_RATE = 0.9  # two runs of one import differ by about a tenth
_AGENTSVIEW_SETTINGS = {
    "AGENTSVIEW_NO_DAEMON": "1",
    "AGENTSVIEW_TELEMETRY_ENABLED": "0",
    "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
}


def measure(bench: Bench) -> Iterator[Figure | str]:
    small, skipped = bench.small, AGENTSVIEW.why_skipped()
    ours, theirs = [], []
    for _ in range(bench.scaled(3)):  # in turns, so that a busy moment slows both
        ours.append(import_afresh(small.box, small.history))
        theirs += [] if skipped else [_agentsview(small)]
    run = sorted(ours)[len(ours) // 2]
    rate = small.history.size / 1e6 / run.seconds
    yield Figure("200 MB", rate, "MB/s", note=f"{_described(run)}; the median of {len(ours)}")
    yield Figure("  memory", max(each.megabytes for each in ours), "MB", at_most=_MOST_MEGABYTES)
    yield Figure("  database", _mebibytes(small.box, ".oma/oma.db*"), "MiB", at_most=75)
    yield Figure("  JSONL log", _mebibytes(small.box, ".oma/audit/*"), "MiB")
    if skipped:
        yield skipped
    else:
        peer, stored = sorted(theirs)[len(theirs) // 2]
        note = f"{_described(peer)}, {peer.megabytes:.0f} MB, {stored:.0f} MiB with a full-text index"
        yield Figure(
            f"  faster than {AGENTSVIEW}", peer.seconds / run.seconds, "times", at_least=3, note=note
        )
    with sandbox() as box:
        small.lend_history(box)
        box.run("policy", "init", "--preset", "balanced")
        judged = import_afresh(box, small.history)
    yield Figure("  with a policy to judge each call", rate * run.seconds / judged.seconds, "MB/s")
    yield from _compared("2 GB", lambda: bench.large, small)
    with sandbox() as box:
        yield from _compared("one file of 1 GB", lambda: bench.imported(box, 1000, in_one_file=True), small)


def _compared(label: str, import_large: Callable[[], Imported], small: Imported) -> Iterator[Figure]:
    """Against small imports just before and after, since a machine's speed drifts over minutes."""
    before = import_afresh(small.box, small.history)
    imported = import_large()
    after = import_afresh(small.box, small.history)
    small_rate = small.history.size / 1e6 / mean([before.seconds, after.seconds])
    rate = imported.history.size / 1e6 / imported.run.seconds
    yield Figure(label, rate, "MB/s", note=_described(imported.run))
    yield Figure("  against the rate at 200 MB", rate / small_rate, "times", at_least=_SAME_RATE)
    yield Figure("  memory", imported.run.megabytes, "MB", at_most=_MOST_MEGABYTES)


def _agentsview(small: Imported) -> tuple[Run, float]:
    with sandbox() as box:
        small.lend_history(box)
        box.env |= _AGENTSVIEW_SETTINGS
        os.sync()
        run = watch(box, [str(AGENTSVIEW.program), "sync"])
        with closing(sqlite3.connect(box.home / ".agentsview/sessions.db")) as db:
            sessions = db.execute("SELECT count(*) FROM sessions").fetchone()[0]
        if sessions < len(list(box.home.glob(".claude/projects/*/*.jsonl"))):
            raise Wrong(f"{AGENTSVIEW} stored only {sessions} sessions")
        return run, _mebibytes(box, ".agentsview/*.db*")


def _described(run: Run) -> str:
    return f"{run.seconds:.1f} s, {run.cpu_seconds:.1f} s of CPU"


def _mebibytes(box: Sandbox, pattern: str) -> float:
    return sum(path.stat().st_size for path in box.home.glob(pattern)) / 2**20

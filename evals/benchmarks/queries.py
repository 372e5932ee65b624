"""Whole commands, from start to exit, with no daemon: the median of seven runs."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.figures import Figure
from benchmarks.sandbox import Wrong

# Neither matches, so each search reads everything. The second has no plain word to look for first.
_WORDS, _SHAPE = "no such words", r"\d{7}-\d{7}"


def measure(bench: Bench) -> Iterator[Figure]:
    small, large = bench.small, bench.large
    if not small.box.run("audit", "grep", small.history.edited_file.name):
        raise Wrong("`audit grep` missed a file that was edited")
    yield Figure("audit log, 200 MB", small.box.seconds("audit", "log"), "s", at_most=0.35)
    for label, pattern in (("words", _WORDS), ("a pattern", _SHAPE)):
        yield Figure(
            f"audit grep for {label}, 200 MB", small.box.seconds("audit", "grep", pattern), "s", at_most=0.5
        )
    yield Figure("usage, 200 MB", small.box.seconds("usage"), "s")
    yield Figure("audit log, 2 GB", large.box.seconds("audit", "log"), "s")
    yield Figure(
        "audit grep for words, 2 GB",
        large.box.seconds("audit", "grep", _WORDS, runs=3),
        "s",
        note="of three runs",
    )

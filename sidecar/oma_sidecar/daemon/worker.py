"""The process that parses and redacts, at low priority, so that the daemon stays free for hooks.

It answers a list of Requests with Parcels and then an empty message. Each message is led by its length.
"""

import gc
import math
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

import msgspec

from oma_adapters import READERS
from oma_adapters.decoding import BadInput
from oma_adapters.records import SESSION_START
from oma_adapters.well_typed import skip_ill_typed
from oma_sidecar.config import Config, config_file, describe_host
from oma_sidecar.errors import Failure
from oma_sidecar.home import Home
from oma_sidecar.policy.hindsight import Hindsight
from oma_sidecar.privacy.door import Door
from oma_sidecar.sources import Source
from oma_sidecar.store.drafts import drafted
from oma_sidecar.store.parcel import Parcel, Progress

BACKGROUND = "--background"

_TURN_SECONDS = 1.0  # after which sources that have just changed get their go
_PREFETCH_DISTANCE, _PREFETCH_BYTES = 4, 4 * 2**20
_BELOW_NORMAL_PRIORITY = 0x4000


class Request(msgspec.Struct):
    reader: str
    path: bytes
    cursor: bytes | None


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(4) + message


def encode_parcel(parcel: Parcel) -> bytes:
    """MessagePack copies text where JSON must escape it, but has no integers past 64 bits."""
    try:
        return msgspec.msgpack.encode(drafted(parcel))
    except (OverflowError, ValueError, TypeError, RecursionError):  # the writer will single out the cause
        return msgspec.json.encode(parcel)


def decode_parcel(data: bytes) -> Parcel:
    if data.startswith(b"{"):
        return msgspec.json.decode(data, type=Parcel)
    return msgspec.msgpack.decode(data, type=Parcel)


def collect_garbage_seldom() -> None:
    """An import makes millions of small objects, and hardly a cycle."""
    gc.freeze()
    gc.set_threshold(50_000)


def read_source(
    request: Request, home: Home, config: Config | None, turn_ends: float, hindsight: Hindsight
) -> Iterator[Parcel]:
    """The last parcel has a stamp, unless the turn ended before the source did."""
    source, door = Source(request.reader, Path(os.fsdecode(request.path))), Door(home, config)
    stamp, started, deadline, error = source.stamp(), time.monotonic(), None, None
    parcel = Parcel(progress=[Progress(request.reader, request.path)])
    try:
        if stamp and not source.path.is_file():  # opening a pipe would wait for ever
            raise BadInput("not a plain file")
        for batch in READERS[source.reader].read(source.path, request.cursor, describe_host(home, config)):
            skip_ill_typed(batch)
            now = time.monotonic()
            if deadline:
                yield parcel
                parcel = Parcel(progress=[Progress(request.reader, request.path)])
            # Resuming inside a compressed file means unpacking it again, so such turns are longer.
            deadline = deadline or max(turn_ends, now + 10 * (now - started))
            progress = Progress(
                request.reader, request.path, batch.cursor, "", batch.restarted, batch.bytes_read
            )
            progress.found = len(batch.usage) + sum(s.event != SESSION_START for s in batch.sightings)
            progress.skipped, progress.unknown, progress.problem = batch.skipped, batch.unknown, batch.problem
            hindsight.judge(batch.sightings)
            parcel = Parcel(door.admit(batch.sightings), door.admit_usage(batch.usage), [progress])
            if now > deadline and batch.cursor:
                yield parcel
                return
    except OSError as failure:
        error = failure.strerror or str(failure)
    except (BadInput, Failure) as failure:
        error = str(failure)
    except Exception as failure:  # its message might quote the source
        error = f"cut short or damaged ({type(failure).__name__})"
    parcel.progress[0].stamp, parcel.progress[0].error = stamp or "gone", error
    yield parcel


def _prefetching(requests: list[Request]) -> Iterator[Request]:
    """Old transcripts are seldom in memory, so the disk fetches a later one while this one is parsed."""
    for request, later in zip_longest(requests, requests[_PREFETCH_DISTANCE:]):
        if sys.platform == "linux" and later and not later.cursor:
            with suppress(OSError):
                descriptor = os.open(later.path, os.O_RDONLY | os.O_NONBLOCK)
                try:
                    os.posix_fadvise(descriptor, 0, _PREFETCH_BYTES, os.POSIX_FADV_WILLNEED)
                finally:
                    os.close(descriptor)
        yield request


def _lower_priority() -> None:
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.kernel32.SetPriorityClass(ctypes.c_void_p(-1), _BELOW_NORMAL_PRIORITY)
    else:
        os.nice(10)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends when its parent closes the pipes
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if in_background := BACKGROUND in sys.argv:
        _lower_priority()
    home, requests, replies = Home(Path(sys.argv[1])), sys.stdin.buffer, sys.stdout.buffer
    config, hindsight = config_file(home), Hindsight(home)
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # room to parse on while the last parcels are being committed
            fcntl.fcntl(replies, fcntl.F_SETPIPE_SZ, 1024 * 1024)
    collect_garbage_seldom()
    while length := int.from_bytes(requests.read(4)):
        turn_ends = time.monotonic() + _TURN_SECONDS if in_background else math.inf
        for request in _prefetching(msgspec.json.decode(requests.read(length), type=list[Request])):
            for parcel in read_source(request, home, config.get(), turn_ends, hindsight):
                replies.write(framed(encode_parcel(parcel)))
            if time.monotonic() > turn_ends:
                break
        replies.write(framed(b""))
        replies.flush()


if __name__ == "__main__":
    main()

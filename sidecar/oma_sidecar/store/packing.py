"""A sighting as the store keeps it: JSON, with a long output compressed."""

import sys
from typing import Any

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from oma_adapters.records import TRANSCRIPT, Sighting
from oma_sidecar.store.damage import BadContent
from oma_sidecar.store.writes import Row

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PACKED_MARK = b" "  # after the JSON, so that a search can tell without reading through it

_PACKED_FROM = 3000  # shorter ones would cost a search more time than they save room
_SHARED = ("agent", "event", "ts", "position", "session_id", "cwd", "project")
_OPTIONAL = ("position", "cwd", "project")
_compressor = zstd.ZstdCompressor(1)
_decode = msgspec.json.Decoder(Sighting).decode


def views_in(table: str) -> str:
    """The columns to select for a row's sightings: the two packed ones, and what was left out of both."""
    prefix = table and f"{table}."
    pairs = ", ".join(f"'{name}', {prefix}{name}" for name in _SHARED)
    return f"{prefix}hook, {prefix}transcript, CAST(json_object('source', '{TRANSCRIPT}', {pairs}) AS BLOB)"


VIEWS = views_in("")


def shared_by(row: Row) -> bytes:
    """The last of those columns, for a row that is not stored."""
    return msgspec.json.encode({"source": TRANSCRIPT} | {name: getattr(row, name) for name in _SHARED})


def pack(sighting: Sighting, row: Sighting) -> bytes:
    """Leaves out what the row's columns hold, and a key that is the call's id."""
    rest: Any = replace(sighting)
    rest.agent = rest.event = UNSET
    if sighting.source == TRANSCRIPT:
        rest.source = UNSET
    if sighting is row:
        rest.ts = rest.position = rest.session_id = rest.cwd = rest.project = UNSET
    if (call := sighting.tool) and sighting.key == f"call {call.call_id}":
        rest.key = ""
    if call and call.output and len(call.output) >= _PACKED_FROM:
        data = call.output.encode()
        packed = _compressor.compress(data, _compressor.FLUSH_FRAME)
        if len(packed) * 4 // 3 < len(data):  # JSON holds it as base64
            rest.tool = replace(call, output=None, packed=packed)
    encoded = msgspec.json.encode(rest)
    if sighting is not row:  # a default is not written, so the row's value would show through
        defaults = {name: value for name in _OPTIONAL if not (value := getattr(sighting, name))}
        encoded = msgspec.json.encode(defaults)[:-1] + b"," + encoded[1:] if defaults else encoded
    return encoded + PACKED_MARK if rest.tool and rest.tool.packed else encoded


def unpacked(packed: bytes) -> bytes:
    try:
        return zstd.ZstdDecompressor().decompress(packed)
    except zstd.ZstdError:
        raise BadContent("a record cannot be read") from None


def unpack(data: bytes, shared: bytes) -> Sighting:
    try:
        sighting = _decode(b"%b,%b" % (shared[:-1], data[1:]))  # a key that comes again overrides the first
        if (call := sighting.tool) and not sighting.key:
            sighting.key = f"call {call.call_id}"
        if call and call.packed:
            call.output, call.packed = unpacked(call.packed).decode(), None
    except (msgspec.DecodeError, ValueError, TypeError):
        raise BadContent("a record cannot be read") from None
    return sighting

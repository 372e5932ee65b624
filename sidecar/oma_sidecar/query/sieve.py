"""Passes over the records that a pattern cannot match, mostly without decoding them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from oma_sidecar.regexes import compile_regex
from oma_sidecar.store.damage import BadContent
from oma_sidecar.store.packing import PACKED_MARK, unpacked

_ESCAPE = r"\\(?:[xpP]\{[^}]*\}|x..|[pP].|\d+|.)"
_NOT_LITERAL = re.compile(rf"{_ESCAPE}|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]", re.DOTALL)
_FLAGS = re.compile(r"\(\?[a-zA-Z-]*\)")
_GROUP = re.compile(r"\([^()]*\)")
_WRAPPED = re.compile(r"\0*\((?:\?[a-zA-Z-]*:)?([^()?][^()]*)\)\0*")
_OPTIONAL = re.compile(r".(?:[*?]|\{[\d,]+\})+", re.DOTALL)
_SAME_IN_JSON = re.compile(r"[\w/@:=-]+")  # no space: an argv is searched with spaces between its words
_ONLY_AT_THE_ENDS = re.compile(r"\\[Az]|\(\?\w*-")


class _Call(msgspec.Struct, gc=False):
    input: Any = None
    output: str = ""
    packed: bytes = b""


class _Words(msgspec.Struct, gc=False):
    text: str = ""
    tool: _Call | None = None


_decode = msgspec.json.Decoder(_Words).decode


def required_words(pattern: str) -> list[str]:
    """Every match holds one of these. Empty where that is not plain to see."""
    outline = _NOT_LITERAL.sub("\0", pattern)
    if "\\Q" in pattern or re.search(rf"{_FLAGS.pattern}[*?{{]", outline):
        return []
    outline = _FLAGS.sub("\0", outline)
    outline = wrapped[1] if (wrapped := _WRAPPED.fullmatch(outline)) else outline
    while _GROUP.search(outline):
        outline = _GROUP.sub("\0", outline)
    branches = (_SAME_IN_JSON.findall(_OPTIONAL.sub("\0", branch)) for branch in outline.split("|"))
    words = [max(runs, key=len, default="") for runs in branches]
    return words if all(len(word.encode()) >= 3 for word in words) else []


class Sieve:
    COLUMNS = "hook, transcript"

    def __init__(self, pattern: Any) -> None:
        self.pattern, source = pattern, pattern.pattern.decode()
        words, flags = required_words(source), "i" if re.search(r"\(\?[a-zA-Z]*i", source) else ""
        self._words = compile_regex("|".join(words), flags) if words else None
        # What matches a text then also matches it among others, each on lines of its own.
        has_anchors = ("^" in source or "$" in source) and not source.startswith("(?m")
        self._can_join = not (has_anchors or _ONLY_AT_THE_ENDS.search(source))

    def passing(self, rows: list[tuple[int, bytes | None, bytes | None]]) -> list[int]:
        """The change numbers of the rows that may match."""
        views = [(seq, view) for seq, *both in rows for view in both if view]
        try:
            if self._words:
                texts = [
                    (seq, _with_output(view) if view[-1:] == PACKED_MARK else view) for seq, view in views
                ]
            else:
                texts = [(seq, text) for seq, view in views for text in _texts(view)]
        except (msgspec.DecodeError, ValueError, TypeError):
            raise BadContent("a record cannot be read") from None
        search = (self._words or self.pattern).search
        if (self._words or self._can_join) and not search(b"\n".join([text for _, text in texts])):
            return []
        return list(dict.fromkeys(seq for seq, text in texts if search(text)))


def _with_output(view: bytes) -> bytes:
    call = _decode(view).tool
    return unpacked(call.packed) + msgspec.json.encode(call.input) if call and call.packed else view


def _texts(view: bytes) -> Iterator[bytes]:
    words = _decode(view)
    if not (call := words.tool):
        yield words.text.encode()
        return
    if call.input is not None:
        yield input_text(call.input).encode()
    if call.packed or call.output:
        yield unpacked(call.packed) if call.packed else call.output.encode()


def input_text(value: Any) -> str:
    """A call's input as it is searched: a line for each value."""
    if isinstance(value, dict):
        with suppress(TypeError):  # most hold only strings
            return "\n".join(value.values())
    return "\n".join(_leaves(value))


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list) and all(isinstance(item, str) for item in value):
        yield " ".join(value)  # an argv
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None:
        yield msgspec.json.encode(value).decode()

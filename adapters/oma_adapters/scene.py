"""Builds sightings, so that every adapter spells the shared events alike."""

from typing import Any

from msgspec import Struct

from oma_adapters.decoding import digest
from oma_adapters.plans import items_of
from oma_adapters.records import AFTER, BEFORE, NOTE, PROMPT, REPLY, SESSION_START, Call, Sighting, Usage


class Scene(Struct):
    """Who, where and when: what the sightings of one line or payload have in common."""

    agent: str
    source: str
    session_id: str = ""
    ts: int = 0
    ts_inferred: bool = False
    subagent_id: str | None = None
    cwd: str | None = None
    branch: str | None = None
    origin: str = ""
    position: int = 0

    def set_time(self, ts: int | None) -> None:
        """Without a time, an event is placed just after the one before it."""
        self.ts, self.ts_inferred = ts or self.ts + 1, ts is None

    def sighting(
        self,
        event: str,
        key: str,
        *,
        looks_like: str | None = None,
        weight: int = 0,
        kind: str | None = None,
        text: str | None = None,
        tool: Call | None = None,
    ) -> Sighting:
        # By position: so many keywords would take several times as long.
        return Sighting(
            self.agent,
            self.source,
            event,
            key,
            self.ts,
            self.session_id,
            looks_like,
            weight,
            self.origin,
            self.position,
            self.ts_inferred,
            self.subagent_id,
            self.cwd,
            None,
            None,
            self.branch,
            kind,
            text,
            tool,
        )

    def start(self) -> Sighting:
        return self.sighting(SESSION_START, f"start {self.session_id}")

    def prompt(self, key: str, text: str) -> Sighting:
        # No prompt id is shared by hook and transcript across versions and forks; the words are.
        looks_like = digest(self.session_id, text.split())
        return self.sighting(PROMPT, f"prompt {key}", text=text, looks_like=looks_like, weight=len(text))

    def reply(self, key: str, text: str) -> Sighting:
        return self.sighting(REPLY, f"reply {key}", text=text, weight=len(text))

    def note(self, key: str, kind: str, text: str) -> Sighting:
        return self.sighting(NOTE, f"{kind} {key}", kind=kind, text=text, weight=len(text))

    def before(self, key: str, call: Call, *, looks_like: str | None = None, weight: int = 0) -> Sighting:
        return self.sighting(BEFORE, f"call {key}", tool=call, looks_like=looks_like, weight=weight)

    def after(self, key: str, call: Call, *, looks_like: str | None = None, weight: int = 0) -> Sighting:
        return self.sighting(AFTER, f"call {key}", tool=call, looks_like=looks_like, weight=weight)

    def plan(self, key: str, steps: Any) -> list[Sighting]:
        lines = [f"[{mark}] {words}" for mark, words in items_of(steps).values()]
        return [self.note(key, "plan", "\n".join(lines))] if lines else []

    def usage(
        self,
        key: str,
        model: str | None,
        *,
        input: int = 0,
        cache_read: int = 0,
        cache_write: int = 0,
        cache_write_1h: int = 0,
        output: int = 0,
        estimated: bool = False,
    ) -> list[Usage]:
        tokens = (input, cache_read, cache_write, cache_write_1h, output, estimated)
        if not any(tokens):
            return []
        place = (self.origin, self.cwd, None, None, self.branch)
        return [Usage(self.agent, key, self.ts, self.session_id, model or "unknown", *tokens, *place)]

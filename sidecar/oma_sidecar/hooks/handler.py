"""The one handler of hook calls, whether in the daemon, the fallback or a command."""

import re
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct

from oma_adapters import HOOKED
from oma_adapters.decoding import TOO_LARGE, BadInput
from oma_adapters.lines import describe
from oma_adapters.protocol import Delivery
from oma_adapters.records import BEFORE, Sighting
from oma_adapters.well_typed import WRONG_TYPE, is_well_typed
from oma_sidecar.config import config_file
from oma_sidecar.home import Home
from oma_sidecar.hooks.briefing import context_for
from oma_sidecar.hooks.frames import Header
from oma_sidecar.install.ledger import Installed, ledger_file
from oma_sidecar.privacy.door import Door
from oma_sidecar.store.parcel import Parcel, Progress

if TYPE_CHECKING:
    from oma_sidecar.policy.enforcement import Enforcer

CHECK_SESSION = "oma-sidecar-check"  # answered but not recorded, so that hooks can be tried

_QUICK_BYTES = 16 * 1024
_OPENING_EVENTS = re.compile(rb'Start"|\.transform"')


def may_be_slow(payload: bytes) -> bool:
    """A large call, or one that may want a brief. Others should not wait for it."""
    return len(payload) > _QUICK_BYTES or bool(_OPENING_EVENTS.search(payload))


class Outcome(Struct):
    parcel: Parcel
    reply: bytes = b""
    objection: str | None = None  # the reply's words
    problem: str | None = None


class Handler:
    """`by_exit_code` is for `policy check`, which always guards and cannot have the user asked."""

    def __init__(self, home: Home, by_exit_code: bool = False) -> None:
        self.home, self.by_exit_code = home, by_exit_code
        self.config, self.ledger = config_file(home), ledger_file(home)

    @cached_property
    def enforcer(self) -> "Enforcer":
        from oma_sidecar.policy.enforcement import Enforcer

        return Enforcer(self.home, self.by_exit_code)

    def _features(self, agent: str) -> list[str]:
        if agent not in HOOKED:
            return []
        return ["policy"] if self.by_exit_code else (self.ledger.get() or {}).get(agent, Installed()).features

    def handle(self, header: Header, payload: bytes, event: str | None = None, guard: bool = True) -> Outcome:
        """Never raises: a payload that cannot be read is counted, and still matched as text."""
        outcome, delivery = Outcome(Parcel()), Delivery(payload, header.ts, header.nonce, event)
        sightings = _decode(header, delivery, outcome)
        try:
            door, objection = Door(self.home, self.config.get()), None
            features, seen = self._features(header.agent) if guard else [], next(iter(sightings), None)
            if "policy" in features and outcome.problem:
                objection = self.enforcer.check_undecodable(header, delivery, outcome.problem)
            elif "policy" in features and seen and seen.event == BEFORE:
                objection = self.enforcer.check(seen, delivery, door.is_ignored(seen.cwd))
            if objection:
                outcome.reply, outcome.objection = (
                    HOOKED[header.agent].encode_verdict(*objection),
                    objection.message,
                )
            if seen and seen.session_id == CHECK_SESSION:
                return Outcome(Parcel(), outcome.reply or b"{}")
            if not all(map(is_well_typed, sightings)):
                sightings, outcome.problem = list(filter(is_well_typed, sightings)), WRONG_TYPE
            outcome.parcel.sightings = door.admit(sightings)
            if "context" in features and not outcome.problem and not (seen and seen.event == BEFORE):
                outcome.reply = context_for(self.home, door, header.agent, delivery, seen)
        except Exception as error:
            outcome.problem = f"an internal error ({type(error).__name__})"
        if outcome.problem:
            outcome.parcel.progress = [Progress(header.agent, skipped=1, problem=outcome.problem)]
        return outcome


def _decode(header: Header, delivery: Delivery, outcome: Outcome) -> list[Sighting]:
    try:
        if header.agent not in HOOKED:
            raise BadInput("not an agent that has hooks")
        if header.kind == "cut":
            raise BadInput(TOO_LARGE)
        return HOOKED[header.agent].decode_hook(delivery)
    except Exception as error:
        outcome.problem = describe(error)
        return []

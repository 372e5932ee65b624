"""A Struct checks no types when it is made. One with a wrong type could be stored, but never read back."""

import msgspec

from oma_adapters.records import Batch, Call, Sighting, Usage

WRONG_TYPE = "a value of the wrong type"


# `convert` checks an instance only against another class than its own.
class _CheckedCall(Call):
    pass


class _CheckedSighting(Sighting):
    tool: _CheckedCall | None = None


class _CheckedUsage(Usage):
    pass


def is_well_typed(item: Sighting | Usage) -> bool:
    try:
        shape = _CheckedSighting if isinstance(item, Sighting) else _CheckedUsage
        msgspec.convert(item, shape, from_attributes=True)
    except msgspec.ValidationError:
        return False
    return True


def skip_ill_typed(batch: Batch) -> None:
    total = len(batch.sightings) + len(batch.usage)
    batch.sightings = list(filter(is_well_typed, batch.sightings))
    batch.usage = list(filter(is_well_typed, batch.usage))
    for _ in range(total - len(batch.sightings) - len(batch.usage)):
        batch.skip(WRONG_TYPE)

"""Pairs hook and transcript sightings that look alike but share no key, such as two runs of one command.

The pairs are worked out afresh from all the sightings of a likeness, so their order of arrival is forgotten.
The nth event of a likeness is one record, whichever source shows it.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

from oma_adapters.records import AFTER, TRANSCRIPT, Sighting
from oma_sidecar.store.merge import Views, record_id


def arrange(sightings: Iterable[Sighting], pruned: int = 0) -> dict[str, Views]:
    """The records, by id, that the distinct sightings of one likeness make, after its `pruned` first ones."""
    ordered = sorted(sightings, key=lambda sighting: (sighting.ts, sighting.position, sighting.key))

    def select(from_transcript: bool, after: bool) -> list[Sighting]:
        return [
            s for s in ordered if (s.source == TRANSCRIPT) == from_transcript and (s.event == AFTER) == after
        ]

    written, hooked = select(True, False), select(False, False)
    many, few = (written, hooked) if len(written) >= len(hooked) else (hooked, written)
    starts = [Views.of(sighting) for sighting in many]
    for sighting, slot in _align(few, [sighting.ts for sighting in many], nearest=True):
        starts[slot] = starts[slot].including(sighting)

    ends: dict[int, Views] = {}
    slot_of_key = {views.transcript.key: slot for slot, views in enumerate(starts) if views.transcript}
    for sighting in select(True, True):
        ends[slot_of_key.get(sighting.key, len(starts) + len(ends))] = Views(transcript=sighting)
    results = select(False, True)
    slots = _slots_that_ran(starts, len(results))
    times = [starts[slot].merged().ts if slot < len(starts) else 0 for slot in slots]
    for sighting, index in _align(results, times, nearest=False):
        ends[slots[index]] = ends.get(slots[index], Views()).including(sighting)

    def id_of(slot: int, views: Views) -> str:
        sighting = views.sightings()[0]
        return record_id(sighting, (sighting.looks_like, pruned + slot))

    return {id_of(slot, views): views for slot, views in (*enumerate(starts), *ends.items())}


def _slots_that_ran(starts: list[Views], wanted: int) -> list[int]:
    """The calls that hooks' results may belong to: those that a hook let through, or else any."""
    let_through = [
        slot for slot, s in enumerate(starts) if s.hook and not (s.hook.tool and s.hook.tool.blocked)
    ]
    return let_through if len(let_through) >= wanted else list(range(max(wanted, len(starts))))


def _align(few: list[Sighting], times: list[int], nearest: bool) -> Iterator[tuple[Sighting, int]]:
    """Give each sighting one of the times, in order: the nearest, or else the last that is not after it."""
    first_choice = 0
    for placed, sighting in enumerate(few):
        last_choice = len(times) - (len(few) - placed)
        later = bisect_right(times, sighting.ts, first_choice, last_choice + 1)
        at = max(first_choice, later - 1)
        if nearest and later <= last_choice and times[later] - sighting.ts < abs(sighting.ts - times[at]):
            at = later
        yield sighting, at
        first_choice = at + 1

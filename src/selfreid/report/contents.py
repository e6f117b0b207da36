"""All that the page shows, as plain data. A time is in seconds into its camera's footage."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from selfreid.arrays import Array, Ints
from selfreid.corrections import table
from selfreid.identities.tracklets import NOBODY
from selfreid.identities.transit_learning import usual_times
from selfreid.identities.transits import Transits
from selfreid.io import tables
from selfreid.learning.groups import numbered
from selfreid.linked import Linked, Reasons
from selfreid.pairs import runs
from selfreid.report.colours import colour
from selfreid.report.joins import Joins
from selfreid.report.strips import Strips, track_cell
from selfreid.site.intervals import is_date

MOST_DOUBTS = 200
_CROPS, _MOST_CROPS, _DOUBT_CROPS = 24_000, 8, 5  # on the page if it can, and in a stretch


def contents(
    linked: Linked,
    pictures: dict[int, bytes],
    starts: Mapping[str, float],
    corrections: Sequence[table.Correction],
) -> dict[str, Any]:
    recorded, people = linked.recorded, linked.people
    boxes, zero = recorded.boxes, [starts.get(name, 0.0) for name in recorded.cameras]
    data: dict[str, Any] = {
        "counts": _counts(people, boxes.track),
        "cameras": [
            {
                "name": name,
                "cell": tables.as_csv([[name]])[:-1],
                "zero": zero[number],
                **_counts(people[boxes.camera == number], boxes.track[boxes.camera == number]),
            }
            for number, name in enumerate(recorded.cameras)
        ],
        "dated": all(map(is_date, zero)),
        "columns": table.COLUMNS,
        "verdicts": table.VERDICTS,
        "marks": [_mark(one, recorded.cameras) for one in corrections],
        "doubts": [],
        "people": [],
        "routes": [],
    }
    if (reasons := linked.reasons) is None:
        return data
    strips, joins = Strips(recorded, reasons.seen, np.array(zero), pictures), Joins(reasons)
    person, named = reasons.joined.person, people != NOBODY
    ids = np.full(person.max() + 1, NOBODY)
    ids[person[reasons.seen.tracklet[named]]] = people[named]
    data["doubts"] = _doubts(joins, strips, person, ids)
    data["people"] = _people(reasons, joins, strips, ids)
    data["routes"] = _routes(reasons, ids[person] != NOBODY)
    return data | {"pictures": strips.pictures()}


def _counts(people: Ints, track: Ints) -> dict[str, int]:
    return {
        "people": len(np.unique(people[people != NOBODY])),
        "tracks": len(np.unique(track)),
        "boxes": len(people),
        "left_out": int(np.count_nonzero(people == NOBODY)),
    }


def _mark(correction: table.Correction, cameras: list[str]) -> dict[str, Any]:
    sides = [
        [cameras.index(camera), track_cell(track), *(t if math.isfinite(t) else None for t in ends)]
        for camera, track, *ends in correction.stretches
    ]
    return {"verdict": correction.verdict, "sides": sides}


def _evidence(rows: Array) -> list[Any]:
    """Log-odds and their terms, with "told" for a correction."""
    rounded = np.nan_to_num(rows, posinf=0).round(1).tolist()
    return [
        "told" if told else row for told, row in zip(np.isinf(rows[:, 0]), rounded, strict=True)
    ]


def _doubts(joins: Joins, strips: Strips, person: Ints, ids: Ints) -> list[dict[str, Any]]:
    """`people` has each side's place in `_people`."""
    if not (doubts := list(islice(joins.doubts(ids[person] != NOBODY), MOST_DOUBTS))):
        return []
    sides = list(chain.from_iterable(one.sides for one in doubts))
    stretch = np.arange(len(sides)).repeat(list(map(len, sides)))
    shown = strips.of(np.concatenate(sides), stretch, _DOUBT_CROPS)[0]
    return [
        {
            "joined": one.joined,
            "met": bool(one.met),
            "evidence": _evidence(one.evidence[None])[0],
            "people": [int(person[side[0]]) for side in one.sides],
            "sides": shown[2 * number : 2 * number + 2],
        }
        for number, one in enumerate(doubts)
    ]


def _people(reasons: Reasons, joins: Joins, strips: Strips, ids: Ints) -> list[dict[str, Any]]:
    """Everyone's stretches in order of time. Those who were left out have no id.

    Each part but a person's first also has the evidence that joined it to those before.
    """
    tracklets, person = reasons.seen.timeline.tracklets, reasons.joined.person
    begins = np.diff([tracklets.track, person], prepend=-1).any(axis=0)
    run = np.cumsum(begins) - 1
    stretch = numbered(person, tracklets.start[begins][run], run)
    order = np.argsort(stretch, kind="stable")
    most = int(np.clip(_CROPS // begins.sum(), 1, _MOST_CROPS))
    stretches, first = strips.of(order, stretch[order], most)

    evidence = [*_evidence(joins.evidence), None]
    parts = chain.from_iterable(one["parts"] for one in stretches)
    for part, join in zip(parts, joins.leading(order, first).tolist(), strict=True):
        part.append(evidence[join])
    return [
        {"stretches": stretches[own]} | ({} if one == NOBODY else {"id": one, "rgb": colour(one)})
        for one, own in zip(ids.tolist(), runs(np.sort(person[begins])), strict=True)
    ]


def _routes(reasons: Reasons, counted: Array) -> list[dict[str, Any]]:
    """As `Model.report` has them, of the people who were linked here."""
    if not counted.any():
        return []
    timeline, known = reasons.seen.timeline, reasons.seen.evidence.transits
    visit, person = (numbered(one[counted]) for one in reasons.joined)
    offsets = np.append(known.offsets, 0)[known.numbers(timeline.cameras)]
    return usual_times(
        timeline.tracklets.take(counted).joined(visit),
        person[np.unique(visit, return_index=True)[1]],
        Transits(tuple(timeline.cameras), offsets),
    )

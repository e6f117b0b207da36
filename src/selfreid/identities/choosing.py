"""Which of their candidates the open tracks of one camera are given."""

from __future__ import annotations

import numpy as np

from selfreid.arrays import Array
from selfreid.identities import constants as c
from selfreid.identities.candidates import Claims
from selfreid.identities.following import TrackState


def choose(
    found: Claims,
    tracks: list[TrackState],
    present: list[TrackState],
    ready: list[bool],
    final: bool,
) -> tuple[dict[int, int], set[int], Array]:
    """Columns of `found` by row, surest first; the slots in view then; and each claim's chance.

    A track that is not `ready` takes only its own person, or one who is beyond doubt.
    """
    held, previous = np.array([(_slot(t.person), _slot(t.previous)) for t in tracks]).T[..., None]
    holds = found.person == held
    odds = found.odds + c.LOYALTY * holds * (not final)
    chance = np.exp(found.odds - np.logaddexp.reduce(found.odds, axis=1, initial=0)[:, None])
    sure = np.array(ready)[:, None] | (chance > c.CONFIDENT) | holds | (found.person == previous)
    rows, columns = np.nonzero(found.allowed & sure | holds & (odds > 0))

    chosen: dict[int, int] = {}
    taken = {t.person for t in present if t.person is not None and not (t.open and t.crops)}
    taken |= {t.person for t in tracks if t.founded and t.person is not None}
    for at in np.argsort(-odds[rows, columns], kind="stable"):
        row, slot = int(rows[at]), int(found.person[rows[at], columns[at]])
        if row not in chosen and slot not in taken:
            chosen[row] = columns[at]
            taken.add(slot)
    return chosen, taken, chance


def _slot(person: int | None) -> int:
    return -1 if person is None else person

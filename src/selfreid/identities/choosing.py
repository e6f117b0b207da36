"""Which of their candidates the open tracks of one camera are given."""

from __future__ import annotations

import numpy as np

from selfreid.arrays import Array
from selfreid.identities import constants as c
from selfreid.identities.candidates import Claims
from selfreid.identities.following import TrackState

_SUREST = 600  # log-odds, whose sums do not overflow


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
    chance = np.exp(np.minimum(found.odds, _SUREST)) * unclaimed(found.odds)[:, None]
    sure = np.array(ready)[:, None] | (chance > c.CONFIDENT) | holds | (found.person == previous)
    rows, columns = np.nonzero(found.allowed & sure | holds & (odds > 0))

    chosen: dict[int, int] = {}
    free = {track for track in tracks if not track.founded}
    taken = {t.person for t in (*present, *tracks) if t.person is not None and t not in free}
    for at in np.argsort(-odds[rows, columns], kind="stable"):
        row, slot = int(rows[at]), int(found.person[rows[at], columns[at]])
        if row not in chosen and slot not in taken:
            chosen[row] = columns[at]
            taken.add(slot)
    return chosen, taken, chance


def unclaimed(odds: Array) -> Array:
    """The chance that each track is none of its candidates."""
    return 1 / (1 + np.exp(np.minimum(odds, _SUREST)).sum(axis=1))


def _slot(person: int | None) -> int:
    return -1 if person is None else person

"""The times at which a player would show a video's frames, from its packets' stamps."""

from __future__ import annotations

import numpy as np

from selfreid.arrays import Array

ASSUMED_FPS = 25.0
_LEAP = 10.0  # seconds: FFmpeg and its players take a longer step in a broadcast stream for a jump


def times(shown: Array, decoded: Array, fps: float | None, may_jump: bool) -> Array:
    """Each frame's seconds from the first, in the order in which they are shown.

    `shown` and `decoded` are the packets' two stamps in seconds, NaN where absent. A pause is kept.
    Where the clock goes back, or leaps in a format whose clock `may_jump`, one frame's time passes.
    """
    if np.isnan(shown).any():
        stamps = decoded
    else:  # packets come out of order, so sort them, but not across a reset
        resets = np.cumsum(np.diff(decoded, prepend=np.nan) < 0)
        stamps = shown[np.lexsort((shown, resets))]
    known = np.flatnonzero(np.isfinite(stamps))
    known = known[np.diff(stamps[known], prepend=np.nan) != 0]  # a clock that stands still
    gaps = np.diff(known)
    elapsed = np.diff(stamps[known])
    steps = elapsed / gaps
    rising = np.sort(steps[steps > 0])
    usual = rising[(len(rising) - 1) // 2] if len(rising) else 1 / (fps or ASSUMED_FPS)

    leaps = np.abs(elapsed - usual * gaps) > max(_LEAP, 5 * usual)
    wrong = (steps < 0) | (leaps & may_jump)
    lone = leaps[:-1] & leaps[1:] & (np.abs(elapsed[:-1] + elapsed[1:]) < _LEAP)  # one wild stamp
    wrong[:-1] |= lone
    wrong[1:] |= lone
    every = np.full(len(stamps), usual)
    every[:1] = 0
    if len(gaps):
        every[known[0] + 1 : known[-1] + 1] = np.repeat(np.where(wrong, usual, steps), gaps)
    return np.round(np.cumsum(every), 6)

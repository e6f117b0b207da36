"""Running a network on few crops of a track, and lending its vector to the others.

Histograms watch every crop. The network is asked again only where they leave it a close decision
whether the track still shows the person that it last saw.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

import numpy as np

from selfreid.arrays import Bools, Bytes, Floats
from selfreid.embedding.combined import Combined
from selfreid.embedding.descriptors import Descriptor
from selfreid.embedding.embedder import Embedder
from selfreid.identities.constants import VIEW
from selfreid.io.images import Crops
from selfreid.learning.training_set import describe
from selfreid.threads import in_chunks

# Chosen on real trackers' output for PETS2009, TUD-Campus and ETH-Sunnyday. Times are in seconds.
FEW, APART = 2, 1.0  # clear crops of every track, and the time between them
MOST = 3  # the same of a track whose person is in doubt, a `VIEW` apart
# Cosines of unfitted embeddings: one person's a second apart are 0.7, and two people's 0.4.
ALIKE, ALIKE_AFTER_BREAK = 0.6, 0.75
BREAK = 1.0  # a track that is unseen for longer, or occluded, may go on as someone else
MOST_TRACKS = 4096  # that are remembered

_NEW, _CHANGED, _MORE = range(3)  # reasons to run the network, the most pressing first


class Held:
    """A track's last vector, and the `look` and `time` of the crop that it was made from."""

    __slots__ = ("broken", "clear", "look", "occluded", "seen", "time", "vector")

    look: Floats
    vector: Bytes

    def __init__(self) -> None:
        self.time = self.seen = -math.inf
        self.clear, self.broken, self.occluded = 0, False, False

    @property
    def empty(self) -> bool:
        return self.time == -math.inf or not self.vector[0]

    def reason(self, look: Floats, time: float, occluded: bool, doubted: bool) -> int | None:
        if self.empty:
            return _NEW
        self.broken |= occluded != self.occluded or abs(time - self.seen) > BREAK
        alike = ALIKE_AFTER_BREAK if self.broken else ALIKE
        if not (self.clear or occluded) or (look * self.look).sum() < alike:
            return _CHANGED
        if occluded:
            return None
        most, apart = (MOST, VIEW) if doubted else (FEW, APART)
        return _MORE if self.clear < most and not abs(time - self.time) < apart else None


class Opinions:
    """Describes crops for a descriptor that has a network."""

    def __init__(self, descriptor: Combined) -> None:
        self._descriptor, self._looks = descriptor, Embedder.untrained(descriptor.plain)
        self._held: dict[Hashable, Held] = {}  # those seen longest ago first
        self._chunk = descriptor.chunk  # which opens the network, or says why not

    @classmethod
    def of(cls, descriptor: Descriptor | None) -> Opinions | None:
        """None if it has no network to spare."""
        return cls(descriptor) if isinstance(descriptor, Combined) and descriptor.network else None

    def codes(
        self,
        crops: Crops,
        tracks: Sequence[Held],
        times: Sequence[float],
        occluded: Sequence[bool],
        *,
        doubted: Sequence[bool] | None = None,
        budget: int | None = None,
        workers: int = 1,
    ) -> tuple[Bytes, Bools]:
        """As `Descriptor.codes`, for crops in order of time. Unknown times are NaN.

        With a `budget` of runs, no track may come twice. One left with no vector is not usable.
        """
        descriptor = self._descriptor
        plain, usable = describe(descriptor.plain, crops, False, workers)
        looks, rows = self._looks(plain, usable, 0), np.flatnonzero(usable).tolist()
        made = np.ones((len(plain), descriptor.extra), np.uint8)  # filled in once all are chosen
        held = {row: tracks[row] for row in rows}

        def reason(row: int) -> int | None:
            doubt = bool(doubted and doubted[row])
            return held[row].reason(looks[row], times[row], occluded[row], doubt)

        allowed = rows
        if budget is not None:
            reasons = [(why, row) for row in rows if (why := reason(row)) is not None]
            allowed = [row for _, row in sorted(reasons)[:budget]]
        chosen, lent, may = [], {}, set(allowed)
        for row, own in held.items():
            if row in may and reason(row) is not None:
                chosen.append(row)
                own.vector, own.look, own.time = made[row], looks[row].copy(), times[row]
                own.clear, own.broken = own.clear + (not occluded[row]), False
            own.seen, own.occluded = times[row], occluded[row]
            if not own.empty:
                lent[row] = own.vector
        self._run(crops, chosen, made, workers)

        codes = np.hstack([plain, np.zeros_like(made)])
        for row, vector in lent.items():
            codes[row, descriptor.plain.width :] = vector
        for row in chosen:
            held[row].vector = made[row].copy()
        usable &= codes[:, -1] > 0
        codes[~usable] = 0
        return codes, usable

    def held(self, track: Hashable) -> Held:
        """For a caller that has nowhere to keep it."""
        own = self._held[track] = self._held.pop(track) if track in self._held else Held()
        if len(self._held) > MOST_TRACKS:
            del self._held[next(iter(self._held))]
        return own

    def _run(self, crops: Crops, chosen: list[int], made: Bytes, workers: int) -> None:
        if not chosen:
            return
        some = crops.take(chosen)

        def job(start: int, stop: int) -> None:
            made[chosen[start:stop]] = self._descriptor.vector_codes(some, start, stop)

        made[:] = 0  # so that a run that fails leaves its tracks empty
        in_chunks(job, len(chosen), self._chunk, workers)

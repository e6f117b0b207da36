"""The codes of the crops that a site has chosen to look at, within any network's budget."""

from __future__ import annotations

from selfreid.arrays import Bools, Bytes
from selfreid.identities.constants import CONFIDENT
from selfreid.identities.following import TrackState
from selfreid.identities.linker import Linker
from selfreid.identities.opinions import Held, Opinions
from selfreid.io.images import Crops
from selfreid.model import Model
from selfreid.recorded import descriptor_of

# Crops that the network sees in one update: as a rule, and for each second of a slow camera's step.
BUDGET, A_SECOND, SLOWEST = 4, 30, 1.0


class Describer:
    """Every crop that a site describes goes through here, once.

    What is held of a track is its `TrackState.extra`, and so is erased with it.
    """

    def __init__(self, model: Model) -> None:
        self.descriptor = descriptor_of(model)
        self.width = self.descriptor.width
        self.opinions = Opinions.of(self.descriptor)
        self._budget = BUDGET
        self._new: dict[int, Held] = {}  # by row of this frame

    def affordable(
        self, rows: list[int], camera: str, names: list[int | str], linker: Linker
    ) -> list[int]:
        """`rows` of a frame with these track `names`, less those whose first vector must wait."""
        if self.opinions is None:
            return rows
        clock, tracks = linker.clocks.cameras.get(camera), linker.tracks.get(camera, {})
        step = clock.step or 0 if clock else 0
        self._budget = max(BUDGET, int(A_SECOND * min(step, SLOWEST)))
        new = [row for row in rows if _held(tracks.get(names[row])).empty]
        waiting = set(new[self._budget :])
        return [row for row in rows if row not in waiting]

    def codes(
        self,
        crops: Crops,
        rows: list[int],
        time: float,
        tracks: list[TrackState | None],
        occluded: Bools,
    ) -> tuple[Bytes, Bools]:
        """For these rows of a frame, and which of them are usable. A new track is None."""
        chosen = crops if len(rows) == len(crops) else crops.take(rows)
        if self.opinions is None:
            return self.descriptor.codes(chosen, 0, len(rows))
        held = list(map(_held, tracks))
        self._new = dict(zip(rows, held, strict=True))
        return self.opinions.codes(
            chosen,
            held,
            [time] * len(rows),
            occluded.tolist(),
            doubted=list(map(_doubted, tracks)),
            budget=self._budget,
        )

    def hand_over(self, tracks: list[TrackState | None]) -> None:
        """Once every track of the frame has a state."""
        while self._new:
            row, held = self._new.popitem()
            if track := tracks[row]:
                track.extra = held


def _held(track: TrackState | None) -> Held:
    return track.extra if track and track.extra else Held()


def _doubted(track: TrackState | None) -> bool:
    """Whether its evidence has been weighed, and has left it nobody or hardly somebody."""
    if track is None or not track.open or track.weighed < track.start:
        return False
    return track.person is None or not track.sighting or track.sighting.confidence < CONFIDENT

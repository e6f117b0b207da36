"""Live tracks: gathering each one's crops, and noticing when it may have changed person."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from selfreid.arrays import Array, Bools, Floats
from selfreid.embedding.linkage import directions
from selfreid.identities import constants as c
from selfreid.identities.evidence import steadiness
from selfreid.identities.sighting import PENDING, Sighting
from selfreid.identities.tracklets import FEWEST_CROPS, centres, same_place, views

_FADE = np.float32(0.7)  # of a track's recent look, with each crop
_USUAL_OVER = 10  # crops, over which its usual likeness is averaged


class Frame(NamedTuple):
    """Checked rows of one camera. `edges` are NaN where no boxes were given.

    `looks` are of the `described` rows alone, if those are listed. Tracks in doubt wait for a
    frame that `may_decide`.
    """

    camera: str
    time: float
    names: list[int | str]
    looks: Floats
    usable: Bools
    occluded: Bools
    edges: Array
    described: list[int] | None = None
    may_decide: bool = True


@dataclass(eq=False, slots=True)
class TrackState:
    """A track that has not ended, as a series of segments: stretches with no hint of a change.

    A segment is `open`, and may be given to someone else, until its first tracklet is complete.
    `piece` is the sum of the directions of the crops of the tracklet that is being gathered.
    """

    camera: str
    name: int | str
    segment: int
    start: float
    last: float
    box: Array
    first_box: Array
    piece: Floats
    recent: Floats
    velocity: Array = field(default_factory=lambda: np.zeros(2, np.float32))
    # Its time and box when it was last described, and in the frame before that.
    measured: tuple[float, Array] = (0.0, np.zeros(4, np.float32))
    prior: tuple[float, Array] = measured
    piece_start: float = 0.0
    crops: int = 0  # in the piece
    hidden: int = 0  # those of them that were occluded
    occluded: bool = False
    usual: float = 0.0  # the cosine between a crop and the recent ones
    steps: int = 0
    # How the segment began: the look and person before it, and whether nothing else marked a break.
    before: Floats | None = None
    previous: int | None = None
    unbroken: bool = False
    trusted: bool = False  # whether its look gave no reason to doubt `previous`
    open: bool = True
    waiting: float = 0.0  # since when it has had no person
    weighed: float = -np.inf  # when its evidence last was
    person: int | None = None  # a slot of the memory
    founded: bool = False  # whether this segment is all that there is of that person
    duplicate: bool = False  # whether it was last found to be a second box on someone
    sighting: Sighting | None = None
    extra: Any = None  # what whoever describes its crops holds about it

    @classmethod
    def begun(
        cls, camera: str, name: int | str, segment: int, time: float, box: Array, width: int
    ) -> TrackState:
        piece, recent = np.zeros((2, width), np.float32)
        track = cls(camera, name, segment, time, time, box, box, piece, recent, waiting=time)
        track.measured = time, box
        return track

    @property
    def weight(self) -> float:
        return float(views(self.crops, self.last - self.piece_start, self.hidden / self.crops))

    @property
    def complete(self) -> bool:
        """Whether the piece is a whole tracklet."""
        length = c.FOUNDING if self.open and self.founded else c.PIECE
        return self.crops >= FEWEST_CROPS and self.last - self.piece_start >= length

    @property
    def answer(self) -> Sighting:
        """Until a new segment has been weighed, its track is taken to be who it was."""
        unweighed = self.trusted and self.previous is not None and self.weighed == -np.inf
        return (
            self.sighting if self.sighting and (self.person is not None or unweighed) else PENDING
        )

    def in_question(self, time: float, sparing: bool) -> bool:
        """Whether to weigh it again. To be `sparing`, a named one waits until it has much more."""
        wait = c.VIEW
        if sparing and self.person is not None:
            wait = max(c.DOUBTING, 2 * (self.weighed - self.start))
        return self.open and self.crops > 0 and time - self.weighed >= wait

    def steadiness(self, cosine: float) -> float:
        return float(steadiness(cosine, self.usual)) - c.WARY

    def odd(self, cosine: float) -> bool:
        """Whether a clear crop with this cosine to the recent ones looks like someone else."""
        return self.steps >= FEWEST_CROPS - 1 and self.steadiness(cosine) < c.JUMP

    def doubles(self, other: TrackState) -> bool:
        """Whether it is where `other` is, and looks the same."""
        looks = directions(np.array([self.piece, other.recent + other.piece]))
        return bool(same_place(self.box, other.box) and looks.prod(axis=0).sum() > c.JUMP)

    def move(self, time: float, box: Array, velocity: Array) -> None:
        self.prior, self.velocity = (self.last, self.box), velocity
        self.last, self.box = self.measured = max(time, self.last), box

    def rewind(self, since: float, seconds: float) -> None:
        """Move back every time from `since` on."""
        for name in ("start", "last", "piece_start", "waiting", "weighed"):
            if (time := getattr(self, name)) >= since:
                setattr(self, name, time - seconds)
        if self.measured[0] >= since:
            self.measured = self.measured[0] - seconds, self.measured[1]

    def take(self, crop: Floats, cosine: float | None, occluded: bool) -> None:
        """Add a crop's direction. One that is occluded counts for little, and only while open."""
        if occluded and not self.open:
            return
        if not self.crops:
            self.piece_start = self.last
        self.crops += 1
        if occluded:
            self.hidden += 1
            self.piece += np.float32(c.OCCLUDED_WEIGHT) * crop
            return
        self.piece += crop
        self.recent *= _FADE
        self.recent += crop
        if cosine is not None:
            self.steps += 1
            self.usual += (cosine - self.usual) / min(self.steps, _USUAL_OVER)

    def empty(self) -> None:
        """Begin another piece."""
        self.piece[:], self.crops, self.hidden = 0, 0, 0

    def start_again(self) -> None:
        """Drop all that it has seen."""
        self.empty()
        self.recent[:], self.person, self.sighting, self.extra = 0, None, None, None
        self.open, self.founded, self.start, self.waiting = True, False, self.last, self.last


def compared(
    tracks: list[TrackState], looks: Floats, edges: Array, time: float
) -> tuple[list[float], Array]:
    """Each new crop's cosine with its track's recent ones, and each track's new velocity."""
    recent = directions(np.array([track.recent for track in tracks]))
    cosines = np.einsum("ij,ij->i", recent, looks).tolist()
    steps = np.array([[time - track.measured[0]] for track in tracks])
    moved = centres(edges - np.array([track.measured[1] for track in tracks]))
    speeds = np.array([track.velocity for track in tracks])
    speeds += (np.where(np.isfinite(moved), moved, 0) - speeds * steps) / (abs(steps) + 0.5)
    return cosines, speeds

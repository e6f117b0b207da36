"""How many people came, who was where, and who is in a picture: from a site file."""

from __future__ import annotations

import os
from datetime import tzinfo
from typing import Any, NamedTuple

from selfreid.arrays import finite_number, whole_number
from selfreid.io import storage
from selfreid.site import visits as log
from selfreid.site.finding import Finder, probe_of
from selfreid.site.reader import Reader
from selfreid.site.visits import Count, Visit, Window

__all__ = ["Answers", "Count", "Match", "Visit"]

# The answer is nobody under either chance: that a picture shows anyone who came, or the likeliest.
SOMEONE, LIKELIEST = 0.55, 0.4
UNLIKELY = 0.01


class Match(NamedTuple):
    """Someone who may be in a picture, the chance of that, and their visits."""

    person: int
    confidence: float
    visits: list[Visit]


class Answers:
    """Reads a site file, even while a `Site` writes it. Any thread may ask.

    Times are in seconds, as the site was given them; `start` and `end` may also be datetimes.
    `network` is where the model's own is now, if it has one that has moved.
    """

    def __init__(self, path: storage.Path, *, network: storage.Path | None = None) -> None:
        self._reader = Reader(os.fspath(path))
        self._finder = Finder(self._reader.path, network)

    @property
    def cameras(self) -> tuple[str, ...]:
        """The names of the cameras in the log."""
        with self._reader.snapshot() as db:
            return tuple(log.cameras(db).values())

    @property
    def span(self) -> tuple[float, float] | None:
        """The first and last time at which anyone was seen, or None if nobody was."""
        with self._reader.snapshot() as db:
            return log.span(db)

    def resolve(self, person: int) -> int | None:
        """Today's id for one that was given earlier, or None if it is erased or was never given."""
        with self._reader.snapshot() as db:
            return log.resolved(db, person)

    def visits(
        self, person: int | None = None, camera: Any = None, start: Any = None, end: Any = None
    ) -> list[Visit]:
        """Those that overlap `start` to `end`, in the order in which they began."""
        with self._reader.snapshot() as db:
            return log.listed(db, Window.checked(camera, start, end), person)

    def count(self, start: Any = None, end: Any = None, camera: Any = None) -> int:
        """How many different people were in view at some time from `start` to `end`."""
        with self._reader.snapshot() as db:
            return log.count(db, Window.checked(camera, start, end))

    def counts(
        self,
        start: Any = None,
        end: Any = None,
        camera: Any = None,
        *,
        every: float | None = None,
        by_camera: bool = False,
        zone: tzinfo | None = None,
    ) -> list[Count]:
        """`count` for each interval of `every` seconds, for each camera, or for both.

        Intervals begin at `start`, or else keep step with midnight in `zone` or the local one.
        """
        if every is not None and finite_number(every, "every") <= 0:
            raise ValueError(f"every must be a number of seconds above zero, not {every!r}")
        with self._reader.snapshot() as db:
            return log.counts(db, Window.checked(camera, start, end), every, by_camera, zone)

    def find(
        self,
        crops: Any,
        boxes: Any = None,
        *,
        color: str | None = None,
        camera: Any = None,
        k: int = 10,
        box_format: str = "xyxy",
        always: bool = False,
    ) -> list[Match]:
        """At most `k` people whom one person's crops, or box of a frame, may show, likeliest first.

        The list is empty if it is probably nobody who came, unless the nearest are `always` wanted.
        `camera` took the picture, if one of the site's did.
        """
        k, name = whole_number(k, "k"), Window.checked(camera, None, None).camera
        with self._reader.snapshot() as db:
            model = self._finder.model(db)
            probe = probe_of(model, crops, boxes, name, color=color, box_format=box_format)
            people, chances = self._finder.chances(db, probe, k)
            return [
                Match(person, chance, log.listed(db, Window(), person))
                for person, chance in zip(people[:k].tolist(), chances[:k].tolist(), strict=True)
                if always
                or (chances.sum() >= SOMEONE and chances[0] >= LIKELIEST and chance >= UNLIKELY)
            ]

    def release(self) -> None:
        """Overwrite and drop all that is held in memory about people."""
        with self._reader.lock:
            self._finder.release()
            self._reader.release()

    def close(self) -> None:
        with self._reader.lock:
            self.release()
            self._reader.close()

    def __enter__(self) -> Answers:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

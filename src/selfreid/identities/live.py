"""`Identities`: the public face of live linking. It checks input, locks, and stores."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from selfreid import storage
from selfreid.arrays import finite_number, whole_number
from selfreid.identities.boxes import uncovered
from selfreid.identities.checks import duration, label, track_names
from selfreid.identities.limits import FALSE_ACCEPT, Strictness, check_model
from selfreid.identities.linker import UNUSABLE, Linker, Sighting, Spans
from selfreid.identities.memory import Person
from selfreid.identities.site import Site
from selfreid.images import box_edges

if TYPE_CHECKING:
    from selfreid.model import Model

# The work under these holds the GIL anyway, so all instances can share them. A fork waits for
# both, and the child never sees half a change.
_changing, _saving = threading.RLock(), threading.RLock()
for _lock in (_changing, _saving):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class Identities:
    """Gives each track the id of a remembered person, or a new id.

    A track is a (camera, track id), and times are seconds. Any thread may call any method.
    ``len``, ``in`` and iteration are over the ids of the people remembered.

    Args:
        false_accept: the chance that a stranger's track is given a remembered person's id.
        max_distance: a fixed limit to use instead.
        ttl: how long a person is remembered after they were last seen.
        track_timeout: how long a track may go unseen before it has ended.
        patience: the longest that a track with good crops stays pending.
        max_people: how many are remembered. Those away the longest go first.
        transit: ``{(from camera, to camera): (least, most seconds)}``. Other routes are free.
        overlapping: groups of cameras that can see one person at once, or True for all.
    """

    def __init__(
        self,
        model: Model,
        *,
        false_accept: float = FALSE_ACCEPT,
        max_distance: float | None = None,
        ttl: float | None = 1800,
        track_timeout: float = 5,
        patience: float = 2,
        max_people: int = 10_000,
        transit: Any = None,
        overlapping: Any = (),
    ) -> None:
        strictness, site = Strictness(model, false_accept, max_distance), Site(transit, overlapping)
        spans = Spans(
            duration(ttl, "ttl"),
            duration(track_timeout, "track_timeout"),
            duration(patience, "patience"),
            whole_number(max_people, "max_people"),
        )
        self.model = model
        self._space, self._fingerprint = model.space, model.fingerprint
        self._dim = self._space.dim  # None until the first row, if the model takes any width
        self._linker = Linker(model, strictness, site, spans)
        self._memory = self._linker.memory

    def __len__(self) -> int:
        return len(self._memory.people)

    def __contains__(self, person: object) -> bool:
        return person in self._memory.people

    def __iter__(self) -> Iterator[int]:
        with _changing:
            return iter(list(self._memory.people))

    def __repr__(self) -> str:
        return f"<Identities of {len(self)} people>"

    def update(
        self,
        embeddings: Any,
        track_ids: Any,
        *,
        camera: Any,
        time: float,
        boxes: Any = None,
        box_format: str = "xyxy",
    ) -> list[Sighting]:
        """Take in one frame of one camera, and say who each row is.

        With `boxes`, a crop that another box covers is not used as evidence. The track id -1 is no
        track, and stays pending.
        """
        self.model.check_fingerprint(self._fingerprint, "Identities")
        camera, time = label(camera, "camera"), finite_number(time, "time")
        with _changing:
            rows = self._space.rows(embeddings, "embeddings", self._dim)
            usable = self._space.usable(rows, "embeddings")
            names = track_names(track_ids, len(rows))
            clean = usable if boxes is None else uncovered(box_edges(boxes, box_format), usable)
            if names:
                self._dim = rows.shape[1]
            sightings = self._linker.frame(camera, names, rows, clean, time)
            drift = self._linker.drifts.get(camera)
            warning = drift.check(self._memory) if drift else None
        if warning:
            warnings.warn(warning, stacklevel=2)
        if 0 in usable.tobytes():  # several times quicker than `all` for a few rows
            return [s if good else UNUSABLE for s, good in zip(sightings, usable, strict=True)]
        return sightings

    def end_track(self, track_id: Any, *, camera: Any) -> Sighting:
        """End a track, and say who it was. A pending track is decided on the evidence so far.

        A track that had no good crop, or is not known, is "unusable".
        """
        self.model.check_fingerprint(self._fingerprint, "Identities")
        camera, name = label(camera, "camera"), label(track_id, "track_id")
        with _changing:
            return self._linker.end_track(camera, name)

    def merge(self, keep: int, other: int) -> None:
        """Make `other` the same person as `keep`. The id `other` is never given again."""
        with _changing:
            kept, gone = self._person(keep), self._person(other)
            if kept is not gone:
                self._linker.merge(kept, gone)

    def forget(self, person: int) -> None:
        """Erase all that is held about a person. If still in view, they start again as pending."""
        with _changing:
            self._linker.erase(self._person(person))
        self.model.forget_passers()  # `adapt` does not know which of them this was

    def expire(self, time: float) -> None:
        """Erase everyone whose `ttl` has passed, as `update` does. For when no frames arrive."""
        time = finite_number(time, "time")
        with _changing:
            self._linker.expire(time, None)

    def save(self, path: storage.Path) -> None:
        """Write the people and the settings atomically. Tracks in progress are not written."""
        self.model.check_fingerprint(self._fingerprint, "Identities")
        linker = self._linker
        settings = {**linker.strictness.fields(), **linker.spans._asdict(), **linker.site.fields()}
        with _saving:  # or an earlier save could finish last, and bring back someone forgotten
            with _changing:
                fields, arrays = self._memory.contents()
            storage.write(
                path, "identities", self._fingerprint, {"settings": settings, **fields}, arrays
            )

    @classmethod
    def load(cls, path: storage.Path, model: Model, **settings: Any) -> Identities:
        """Read what was saved with this very model. Keywords replace the saved settings."""
        check_model(model)
        stored = storage.Stored(path, "identities", model.fingerprint)
        saved = stored.field("settings", dict)
        try:
            saved["transit"] = {(a, b): (least, most) for a, b, least, most in saved["transit"]}
            cls(model, **saved)
        except (KeyError, TypeError, ValueError) as error:
            stored.require(False, f"its settings are wrong ({error})")
        if "false_accept" in settings:
            saved["max_distance"] = None
        people = cls(model, **{**saved, **settings})
        width = people._memory.restore(stored)
        people._dim = people._dim or width
        people._linker.make_room(0)
        return people

    def _person(self, number: int) -> Person:
        if number not in self._memory.people:
            raise KeyError(f"person {number!r} is not remembered")
        return self._memory.people[number]

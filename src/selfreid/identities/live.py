"""`Identities`: the public face of live linking. It checks input, locks, and stores."""

from __future__ import annotations

import os
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from selfreid.arrays import finite_number
from selfreid.embedding.linkage import directions
from selfreid.identities import saved
from selfreid.identities.ageing import Ageing
from selfreid.identities.checks import (
    box_rows,
    evidence_of,
    label,
    track_name,
    track_names,
)
from selfreid.identities.clocks import check_seconds
from selfreid.identities.constants import FALSE_ACCEPT, OCCLUDED_SHARE
from selfreid.identities.drift import Drift
from selfreid.identities.evidence import Limit
from selfreid.identities.following import Frame
from selfreid.identities.linker import Linker, Spans
from selfreid.identities.routes import Routes
from selfreid.identities.scales import Scales
from selfreid.identities.sighting import UNUSABLE, Sighting
from selfreid.io import storage
from selfreid.io.images import box_edges
from selfreid.io.images.overlap import uncovered
from selfreid.state import check_fingerprint, state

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
        false_accept: the most chance that a stranger's track is given a remembered person's id.
        max_distance: a fixed limit to use instead.
        ttl: how long a person is remembered after they were last seen.
        track_timeout: how long a track may go unseen before it has ended.
        patience: the longest that a track with good crops stays pending.
        max_people: how many are remembered. Those away the longest go first.
        transit: ``{(from camera, to camera): (least, most seconds)}``. Other routes are free.
        overlapping: groups of cameras that can see one person at once, or True for all. By default,
            those that the model has learned can.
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
        overlapping: Any = None,
    ) -> None:
        limit, routes = Limit.checked(false_accept, max_distance), Routes(transit, overlapping)
        spans = Spans.checked(ttl, track_timeout, patience, max_people)
        self.model = model
        self._space, self._fingerprint = state(model).space, model.fingerprint
        self._dim = self._space.dim  # None until the first row, if the model takes any width
        self._settings = {**limit._asdict(), **spans._asdict(), **routes.fields()}
        self._linker = Linker(Scales(self._space, evidence_of(model, limit), limit, routes), spans)
        self._drifts: dict[str, Drift] = defaultdict(partial(Drift, state(model).marked))
        self._ageing = Ageing(spans.ttl)

    def __len__(self) -> int:
        return len(self._linker.memory.slots)

    def __contains__(self, person: object) -> bool:
        return person in self._linker.memory.slots

    def __iter__(self) -> Iterator[int]:
        with _changing:
            return iter(list(self._linker.memory.slots))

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

        `boxes` add the evidence of motion, and show which crops are occluded. A row whose track id
        is -1, or every row if `track_ids` is None, is in no track, and stays pending.
        """
        check_fingerprint(self.model, self._fingerprint, "Identities")
        camera, time = label(camera, "camera"), finite_number(time, "time")
        with _changing:
            rows = self._space.rows(embeddings, "embeddings", self._dim)
            usable, names = (
                self._space.usable(rows, "embeddings"),
                track_names(track_ids, len(rows)),
            )
            edges, occluded = np.full((len(rows), 4), np.nan, np.float32), ~usable
            if boxes is not None:
                whole = box_edges(boxes, box_format)
                edges, occluded = box_rows(whole), ~uncovered(whole, usable, OCCLUDED_SHARE)
            linker, looks = self._linker, directions(rows[:, : self._space.width])
            sightings = linker.frame(Frame(camera, time, names, looks, usable, occluded, edges))
            if names:
                self._dim = rows.shape[1]
            found: list[Warning | None] = [*linker.clocks.warnings]
            linker.clocks.warnings.clear()
            linker.rewound.clear()
            if linker.entered and self._space.references is not None:
                found.append(self._drifts[camera].check(linker.memory, linker.entered, camera))
        self._ageing.tell(self.model, linker.clocks.now or 0, idle=False)
        for warning in filter(None, found):
            warnings.warn(warning, stacklevel=2)
        return sightings

    def end_track(self, track_id: Any, *, camera: Any) -> Sighting:
        """End a track, and say who it was. A pending track is decided on the evidence so far.

        A track that had no good crop, or is not known, is "unusable".
        """
        check_fingerprint(self.model, self._fingerprint, "Identities")
        camera, name = label(camera, "camera"), track_name(label(track_id, "track_id"))
        with _changing:
            track = self._linker.tracks.get(camera, {}).get(name)
            return self._linker.end(track, asked=True) if track else UNUSABLE

    def merge(self, keep: int, other: int) -> None:
        """Make `other` the same person as `keep`. The id `other` is never given again."""
        with _changing:
            if (kept := self._slot(keep)) != (gone := self._slot(other)):
                self._linker.merge(kept, gone)

    def forget(self, person: int) -> None:
        """Erase all that is held about a person. If still in view, they start again as pending."""
        with _changing:
            self._linker.erase(self._slot(person))
        self.model.forget_passers()  # `adapt` does not know which of them this was

    def expire(self, time: float) -> None:
        """Erase everyone whose `ttl` has passed, as `update` does. For when no frames arrive."""
        time = finite_number(time, "time")
        with _changing:
            time = self._linker.clocks.plain(check_seconds(time))
            self._linker.expire(time, idle=True)
        self._ageing.tell(self.model, time, idle=True)

    def _slot(self, person: int) -> int:
        if person not in self:
            raise KeyError(f"person {person!r} is not remembered")
        return self._linker.memory.slots[person]

    def save(self, path: storage.Path) -> None:
        """Write the people and the settings atomically. Tracks in progress are not written."""
        check_fingerprint(self.model, self._fingerprint, "Identities")
        with _saving:  # or an earlier save could finish last, and bring back someone forgotten
            with _changing:
                fields, arrays = saved.contents(self._linker)
            fields = {"settings": self._settings, **fields}
            storage.write(path, "identities", self._fingerprint, fields, arrays)

    @classmethod
    def load(cls, path: storage.Path, model: Model, **settings: Any) -> Identities:
        """Read what was saved with this very model. Keywords replace the saved settings."""
        stored = storage.Stored(path, "identities", model.fingerprint)
        kept = stored.field("settings", dict)
        try:
            kept["transit"] = {(a, b): (least, most) for a, b, least, most in kept["transit"]}
            people = cls(model, **kept)
        except (KeyError, TypeError, ValueError) as error:
            stored.require(False, f"its settings are wrong ({error})")
        if "false_accept" in settings:
            kept["max_distance"] = None
        if settings:
            people = cls(model, **{**kept, **settings})
        width = saved.restore(people._linker, stored)
        people._dim = people._dim or width
        people._linker.make_room(0)
        return people

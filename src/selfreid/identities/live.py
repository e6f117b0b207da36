"""`Identities`: the public face of live linking. It checks input, locks, and stores."""

from __future__ import annotations

import os
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from selfreid._kernels import link
from selfreid.arrays import finite_number, whole_number
from selfreid.embedding.linkage import track_bias
from selfreid.identities import saved
from selfreid.identities.checks import duration, label, track_name, track_names, usable_rows
from selfreid.identities.drift import Drift
from selfreid.identities.limits import FALSE_ACCEPT, Strictness
from selfreid.identities.site import Site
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


class Sighting(NamedTuple):
    """Who a track is. `distance` is to the person that it matched, when it did."""

    person: int | None
    status: Literal["pending", "new", "matched", "unusable"]
    distance: float | None = None


class Spans(NamedTuple):
    """For how long, and how many, things are kept. They are keywords of `Identities`."""

    ttl: float
    track_timeout: float
    patience: float
    max_people: int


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
        self._space, self._fingerprint = state(model).space, model.fingerprint
        self._dim = self._space.dim  # None until the first row, if the model takes any width
        self._settings = {**strictness.fields(), **spans._asdict(), **site.fields()}
        self._memory = link.Memory(self._space.width or 0, partial(track_bias, self._space))
        self._drifts: dict[str, Drift] = defaultdict(Drift)
        drifts = None if self._space.references is None else self._drifts
        # An unfitted model's strangers may be too alike to notice a jump by a share of likeness.
        fixed = strictness.max_distance
        too_far = -1.0 if fixed is None or model.fitted else 1 - fixed / 2
        self._linker = link.Linker(
            self._memory, site, strictness.among, spans, too_far, Sighting, drifts
        )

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
        check_fingerprint(self.model, self._fingerprint, "Identities")
        camera, time = label(camera, "camera"), finite_number(time, "time")
        with _changing:
            rows = self._space.rows(embeddings, "embeddings", self._dim)
            usable = usable_rows(self._space, rows)
            names = track_names(track_ids, len(rows))
            clean = usable if boxes is None else uncovered(box_edges(boxes, box_format), usable)
            if names:
                self._dim = rows.shape[1]
            width = self._space.width or rows.shape[1]
            sightings = self._linker.frame(camera, names, rows, width, usable, clean, time)
            drift = self._drifts.get(camera)
            warning = drift.check(self._memory, camera) if drift else None
        if warning:
            warnings.warn(warning, stacklevel=2)
        return sightings

    def end_track(self, track_id: Any, *, camera: Any) -> Sighting:
        """End a track, and say who it was. A pending track is decided on the evidence so far.

        A track that had no good crop, or is not known, is "unusable".
        """
        check_fingerprint(self.model, self._fingerprint, "Identities")
        camera, name = label(camera, "camera"), track_name(label(track_id, "track_id"))
        with _changing:
            return self._linker.end_track(camera, name)

    def merge(self, keep: int, other: int) -> None:
        """Make `other` the same person as `keep`. The id `other` is never given again."""
        with _changing:
            self._linker.merge(keep, other)

    def forget(self, person: int) -> None:
        """Erase all that is held about a person. If still in view, they start again as pending."""
        with _changing:
            self._linker.forget(person)
        self.model.forget_passers()  # `adapt` does not know which of them this was

    def expire(self, time: float) -> None:
        """Erase everyone whose `ttl` has passed, as `update` does. For when no frames arrive."""
        time = finite_number(time, "time")
        with _changing:
            self._linker.expire(time, None)

    def save(self, path: storage.Path) -> None:
        """Write the people and the settings atomically. Tracks in progress are not written."""
        check_fingerprint(self.model, self._fingerprint, "Identities")
        with _saving:  # or an earlier save could finish last, and bring back someone forgotten
            with _changing:
                fields, arrays = saved.contents(self._memory)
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
        width = saved.restore(people._memory, stored, people._space.width)
        people._dim = people._dim or width
        people._linker.make_room(0)
        return people

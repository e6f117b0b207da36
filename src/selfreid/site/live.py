"""`Site`: the public face of a running site. It checks input, locks, and reports."""

from __future__ import annotations

import copy
import warnings
import weakref
from typing import Any

from selfreid.arrays import finite_number
from selfreid.identities.checks import duration, label, track_name, track_names
from selfreid.identities.constants import FALSE_ACCEPT
from selfreid.identities.evidence import Limit
from selfreid.identities.linker import Spans
from selfreid.identities.routes import Routes
from selfreid.identities.sighting import Sighting
from selfreid.io import storage
from selfreid.model import Model
from selfreid.recorded import descriptor_of
from selfreid.settings import one_of
from selfreid.site import editing
from selfreid.site.answers import Answers, Count, Match, Visit
from selfreid.site.service import Service

LEARNING = "background", "inline", "never"


class Site:
    """Gives each tracked box a person's id, learns as it runs, and keeps a log in one file.

    A track is a (camera, track id), and times are seconds. Any thread may call any method.

    Args:
        path: the site file, which is made if there is none.
        model: what a new site starts from. By default it starts from nothing.
        keep: how long vectors are kept. The log of visits stays until it is erased.
        learn: "background" in another process, "inline" within `update`, or "never" unless asked.
        ttl: how long someone may be away and still be matched: by default, and at most, `keep`.

    The other keywords are those of `Identities`.
    """

    def __init__(
        self,
        path: storage.Path,
        model: Model | None = None,
        *,
        keep: float | None = 86400,
        learn: str = "background",
        false_accept: float = FALSE_ACCEPT,
        max_distance: float | None = None,
        ttl: float | None = None,
        track_timeout: float = 5,
        patience: float = 2,
        max_people: int = 10_000,
        transit: Any = None,
        overlapping: Any = None,
    ) -> None:
        keep, spans = (
            duration(keep, "keep", 1),
            Spans.checked(ttl, track_timeout, patience, max_people),
        )
        rules = Limit.checked(false_accept, max_distance), Routes(transit, overlapping)
        if model is not None:
            descriptor_of(model)
        self._service = service = Service(
            path,
            model,
            keep,
            one_of(learn, LEARNING, "learn"),
            *rules,
            spans._replace(ttl=min(spans.ttl, keep)),
        )
        weakref.finalize(self, service.abandon)

    def __repr__(self) -> str:
        return f"<Site {self._service.keeper.file.path!r}>"

    @property
    def model(self) -> Model:
        """A copy of the model that is in use now."""
        return copy.copy(self._service.site.model)

    def update(
        self,
        crops: Any,
        boxes: Any = None,
        *,
        track_ids: Any,
        camera: Any,
        time: float,
        color: str | None = None,
        box_format: str = "xyxy",
    ) -> list[Sighting]:
        """Take in one frame of one camera, as a frame and boxes or as crops, and say who each is.

        A row whose track id is -1, or every row if `track_ids` is None, stays pending.
        """
        service, site = self._service, self._service.site
        camera, time = label(camera, "camera"), finite_number(time, "time")
        source = site.describer.descriptor.crops(crops, boxes, color, box_format)
        names = track_names(track_ids, len(source))
        service.check()
        with service.lock:
            looked = site.frame(camera, time, names, source)
            sightings = list(site.paces[camera].answers)
        if looked:
            service.attend()
        self._report()
        return sightings

    def end_track(self, track_id: Any, *, camera: Any) -> Sighting:
        """End a track, and say who it was. Otherwise it ends once unseen for `track_timeout`."""
        camera, name = label(camera, "camera"), track_name(label(track_id, "track_id"))
        self._service.check()
        with self._service.lock:
            return self._service.site.end_track(camera, name)

    def learn(self) -> None:
        """Learn from the sample and revise the log now, and return when that is done."""
        self._service.check()
        self._service.learner.run(insist=True)
        self._answers()

    def resolve(self, person: int) -> int | None:
        """Today's id for one that was given earlier, or None if it has been erased."""
        found = self._answers().resolve(person)
        unwritten = found is None and person in self._service.site.linker.memory.slots
        return int(person) if unwritten else found

    def visits(
        self, person: int | None = None, camera: Any = None, start: Any = None, end: Any = None
    ) -> list[Visit]:
        """Those that overlap `start` to `end`, in the order in which they began."""
        return self._answers().visits(person, camera, start, end)

    def count(self, start: Any = None, end: Any = None, camera: Any = None) -> int:
        """How many different people were in view at some time from `start` to `end`."""
        return self._answers().count(start, end, camera)

    def counts(
        self, start: Any = None, end: Any = None, camera: Any = None, **keywords: Any
    ) -> list[Count]:
        """The same by interval or by camera. It is `Answers.counts`."""
        return self._answers().counts(start, end, camera, **keywords)

    def find(self, crops: Any, boxes: Any = None, **keywords: Any) -> list[Match]:
        """The likeliest people to be the one in these crops. It is `Answers.find`."""
        return self._answers().find(crops, boxes, **keywords)

    def merge(self, a: int, b: int) -> None:
        """Make `b` the same person as `a`, for good."""
        with self._service.editing() as site:
            if (kept := self._known(a)) != (gone := self._known(b)):
                editing.merge(site, kept, gone)

    def split(self, visit: Visit) -> int:
        """Make one of `visits` somebody else's, for good. Returns their new id."""
        _, camera, track, start, end = Visit(*visit)
        where = label(camera, "camera"), label(track, "track_id")
        when = finite_number(start, "start"), finite_number(end, "end")
        with self._service.editing() as site:
            if not (found := self._service.keeper.file.visit(*where, *when)):
                raise KeyError(f"{visit!r} is not in the log")
            return editing.split(site, *found)

    def forget(self, person: int) -> None:
        """Erase a person from memory and from the file. If in view, they start again as pending."""
        with self._service.editing() as site:
            editing.forget(site, self._service.keeper, self._known(person))

    def erase(self, before: float) -> None:
        """Erase every visit that ended before this time, and whoever then has none."""
        before = finite_number(before, "before")
        with self._service.editing() as site:
            editing.erase(site, self._service.keeper, before)

    def close(self) -> None:
        """End every track, finish any learning and revision that is due, and close the file."""
        self._service.close(finish=True)
        self._report()

    def __enter__(self) -> Site:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._service.close(finish=kind is None)
        self._report()

    def _known(self, person: int) -> int:
        found = self._service.answers.resolve(person)
        if found is None and person not in self._service.site.log.rows["person"]:
            raise KeyError(f"person {person!r} is not in the log")
        return found or int(person)

    def _answers(self) -> Answers:
        self._service.check()
        self._service.store()
        self._report(stacklevel=4)
        return self._service.answers

    def _report(self, stacklevel: int = 3) -> None:
        while self._service.warnings:
            with self._service.lock:
                found, self._service.warnings[:] = self._service.warnings[:], []
            for warning in found:
                warnings.warn(warning, stacklevel=stacklevel)

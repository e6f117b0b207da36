"""What a site holds in memory, and the path of a frame through it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from selfreid.arrays import Array, Bools, Bytes, Floats, Ints
from selfreid.embedding.embedder import Embedder
from selfreid.embedding.linkage import directions
from selfreid.identities.ageing import Ageing
from selfreid.identities.appearance import Appearance
from selfreid.identities.checks import box_rows
from selfreid.identities.constants import OCCLUDED_SHARE, SKEW
from selfreid.identities.evidence import Evidence, Limit
from selfreid.identities.following import Frame, TrackState
from selfreid.identities.linker import Linker, Spans
from selfreid.identities.routes import Routes, check_cameras
from selfreid.identities.scales import Scales
from selfreid.identities.sighting import UNUSABLE, Sighting
from selfreid.io.images import Crops
from selfreid.io.images.overlap import uncovered
from selfreid.model import Model
from selfreid.site import constants as c
from selfreid.site.describing import Describer
from selfreid.site.file import SiteFile
from selfreid.site.log import Log
from selfreid.site.pacing import Pace
from selfreid.site.recorder import Recorder
from selfreid.site.sample import Sample
from selfreid.state import change_means, state


def evidence_for(model: Model) -> Evidence:
    """A model that has learned nothing of the site takes strangers to look much alike."""
    now = state(model)
    return (now.evidence or Evidence(c.UNTAUGHT))._replace(marked=now.marked)


def embedder_of(model: Model) -> Embedder:
    embedder = state(model).embedder
    assert embedder is not None
    return embedder


class Running:
    """The caller holds a lock. `journal` lists what is yet to be done to the file, in order."""

    def __init__(
        self, model: Model, limit: Limit, routes: Routes, spans: Spans, last_visit: int
    ) -> None:
        self.model, self.describer = model, Describer(model)
        space = state(model).space
        self.linker = Linker(Scales(space, evidence_for(model), limit, routes), spans)
        self.log = Log(space.width or 0, spans.max_people)
        self.linker.memory.cameras = self.log.cameras
        self.recorder = Recorder(self.linker, self.log, last_visit)
        self.sample = Sample(self.describer.width, c.CROPS)
        self.journal: list[Callable[[SiteFile], object]] = []
        self.paces: dict[str, Pace] = defaultdict(Pace)
        self.ageing, self._turn = Ageing(spans.ttl), 0

    def frame(self, camera: str, time: float, names: list[int | str], crops: Crops) -> bool:
        """Whether it was looked at. Its answers are those of the camera's `Pace`."""
        linker, edges = self.linker, crops.edges
        if camera not in self.paces:
            check_cameras(len(self.paces.keys() | self.log.cameras.keys() | {camera}))
            camera.encode()  # or the file could never be written again
        pace = self.paces[camera]
        if edges is None:
            usable = clear = np.ones(len(names), bool)
        else:
            usable = (edges[:, 2] > edges[:, 0]) & (edges[:, 3] > edges[:, 1])
            clear = uncovered(edges, usable, OCCLUDED_SHARE)
        shape = usable.tobytes() + clear.tobytes() * (edges is not None)
        if not pace.news(time, names, edges, shape):
            linker.pass_by(camera, time)
            return False

        self._catch_up(camera)
        "".join(name for name in names if isinstance(name, str)).encode()  # as for the camera
        occluded, tracks = ~clear, linker.tracks.get(camera, {})
        rows = pace.wanted(time, names, edges, usable, occluded, tracks)
        rows = self.describer.affordable(rows, camera, names, linker)
        codes, looks = self.sample.codes[:0], self.log.looks[:0]
        if rows:
            theirs = [tracks.get(names[row]) for row in rows]
            codes, good = self.describer.codes(crops, rows, time, theirs, occluded[rows])
            usable[rows], looks = good, self._looks(camera, codes, good)
        boxes, deciding = _boxes(edges, len(names)), bool(rows) and pace.may_decide(time)
        frame = Frame(camera, time, names, looks, usable, occluded, boxes, rows, deciding)
        pace.answers = linker.frame(frame)
        seen, now = linker.in_view[camera], linker.clocks.cameras[camera].last
        self.describer.hand_over(seen)
        pace.after(time, names, edges, shape, seen)
        if deciding and any(track and track.weighed == now for track in seen):
            pace.decided(time)
        self._rewind()
        if shown := [(i, row, t) for i, row in enumerate(rows) if usable[row] and (t := seen[row])]:
            self._record(frame, shown, codes, edges)
        self.recorder.review(camera)
        self.ageing.tell(self.model, linker.clocks.now or 0, idle=False)
        return True

    def _looks(self, camera: str, codes: Bytes, usable: Bools) -> Floats:
        embedder = embedder_of(self.model)
        mean = embedder.means.rows(camera if camera in embedder.means.names else None, len(codes))
        return directions(embedder(codes, usable, mean)[:, : embedder.space.width])

    def _record(
        self,
        frame: Frame,
        shown: list[tuple[int, int, TrackState]],
        codes: Bytes,
        edges: Ints | None,
    ) -> None:
        """Give the described crops to the log and the sample, and a few to the camera's mean."""
        occluded, pace = frame.occluded.tolist(), self.paces[frame.camera]
        pieces = [self.recorder.add(t, frame.looks[i], occluded[row]) for i, row, t in shown]
        at, rows, tracks = map(list, zip(*shown, strict=True))
        times = [track.last + piece.offset for track, piece in zip(tracks, pieces, strict=True)]
        own = codes if len(at) == len(codes) else codes[at]
        self.sample.add(own, [piece.track for piece in pieces], times, frame.edges[rows])

        clear = [i for i, row in enumerate(rows) if not occluded[row]]
        marked = frame.looks if self.linker.scales.evidence.marked else None
        if clear and state(self.model).adaptable and pace.adapts(frame.time, marked):
            self._turn += c.ADAPTED
            some = [clear[(self._turn + i) % len(clear)] for i in range(min(c.ADAPTED, len(clear)))]
            embedder, ids = embedder_of(self.model), np.array([pieces[i].track for i in some])
            lights, places = embedder.means.lights, None if edges is None else edges[rows][some]
            raw, readings = embedder.projection(own[some]), lights and lights.read(own[some])
            now = self.linker.clocks.cameras[frame.camera].last
            change_means(
                self.model, lambda m: m.adapted(frame.camera, raw, ids, now, readings, places)
            )

    def end_track(self, camera: str, name: int | str) -> Sighting:
        if (track := self.linker.tracks.get(camera, {}).get(name)) is None:
            return UNUSABLE
        self._catch_up(camera)
        sighting = self.linker.end(track, asked=True)
        self.recorder.review(camera, asked=True)
        self.paces[camera].interrupt()
        return sighting

    def rely_on(self, appearance: Appearance) -> None:
        """Weigh live tracks by the present model, with people looking as a revision has found."""
        before, evidence = (
            self.linker.scales,
            evidence_for(self.model)._replace(appearance=appearance),
        )
        self.linker.rely_on(Scales(state(self.model).space, evidence, before.limit, before.routes))

    def end_all(self) -> None:
        self.settle()
        for track in self.linker.every():
            if track.name in self.linker.tracks[track.camera]:
                self.linker.end(track, asked=False)

    def behind(self, rows: Array) -> Array:
        """How far the site's clock is behind the times of these rows of the log."""
        learned = [self.linker.clocks.learned.get(name, 0.0) for name in self.log.cameras]
        return rows["ahead"] + np.array(learned)[rows["camera"]]

    def settle(self) -> None:
        """Bring the linker's tracks, the log and the journal up to the latest frames."""
        for camera in self.paces:
            self._catch_up(camera)
        self._rewind()
        self.recorder.write()
        if aliases := self.recorder.aliases:
            self.recorder.aliases = {}
            for pair in aliases.items():
                self.alias(dict([pair]))

    def alias(self, pairs: dict[int, int]) -> None:
        if pairs:
            self.log.alias(pairs)
            self.journal.append(partial(SiteFile.alias, pairs=list(pairs.items())))

    @property
    def now(self) -> float:
        return -math.inf if self.linker.clocks.now is None else self.linker.clocks.now

    def _catch_up(self, camera: str) -> None:
        if (pace := self.paces[camera]).unseen:
            pace.unseen = False
            self.linker.glimpse(camera, _boxes(pace.edges, len(self.linker.in_view[camera])))

    def _rewind(self) -> None:
        while self.linker.rewound:
            since, seconds = self.linker.rewound.pop(0)
            self.recorder.rewind(since, seconds)
            rows = self.log.rows
            moved = rows["start"] - self.behind(rows) >= since - SKEW
            self.log.give(moved, ahead=rows["ahead"][moved] + seconds)


def _boxes(edges: Ints | None, count: int) -> Floats:
    return np.full((count, 4), np.nan, np.float32) if edges is None else box_rows(edges)

"""Fitting and scoring a model over a data set's trials."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from selfreid.arrays import Array, Floats, Ints, whole_number
from selfreid.embedding.linkage import track_means
from selfreid.evaluation.datasets import Dataset
from selfreid.evaluation.linking import Linking, as_seen, link_tracks, score_links, true_tracks
from selfreid.evaluation.protocols import Split, split
from selfreid.evaluation.scoring import Score, score_rows
from selfreid.io import images
from selfreid.progress import shown
from selfreid.state import state

if TYPE_CHECKING:
    from selfreid.model import Model

MAX_DECODED_BYTES = 256 << 20


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Score):
    """The mean of several trials' scores. `probes` and `skipped` are totals over the trials."""

    trials: tuple[Score, ...]
    linking: Linking | None = None
    """The mean of the trials' linking scores, if they were asked for."""

    @classmethod
    def of(cls, trials: Sequence[Score]) -> Evaluation:
        """Average these scores, each with the same weight."""
        length = max(len(trial.cmc) for trial in trials)
        curves = [np.pad(trial.cmc, (0, length - len(trial.cmc)), "edge") for trial in trials]
        return cls(
            np.mean(curves, 0),
            float(np.mean([trial.mean_ap for trial in trials])),
            sum(trial.probes for trial in trials),
            sum(trial.skipped for trial in trials),
            tuple(trials),
        )

    def rank_spread(self, k: int) -> float:
        """The standard deviation of ``rank(k)`` from trial to trial."""
        return float(np.std([trial.rank(k) for trial in self.trials]))

    @property
    def mean_ap_spread(self) -> float:
        """The standard deviation of `mean_ap` from trial to trial."""
        return float(np.std([trial.mean_ap for trial in self.trials]))


def evaluate(
    model: Model,
    data: Dataset,
    trials: int = 10,
    seed: int = 0,
    *,
    train: Literal["labels", "tracks"] | None = "labels",
    unit: Literal["image", "track"] = "image",
    rerank: bool = False,
    link: bool = False,
    progress: bool | None = None,
    workers: int = 1,
) -> Evaluation:
    """Score `model` by the data set's standard protocol. The model itself is left as it is.

    Each trial fits a copy on the training people's "labels", or calibrates one on their "tracks"
    without knowing who is who; None scores the model as given. A track is one person's
    images from one camera with no long gap, and ``unit="track"`` matches their mean embedding.
    `rerank` ranks by `selfreid.rerank`. `link` also links the test tracks into people, and scores
    that. A data set with a fixed split has one trial.
    """
    if not isinstance(data, Dataset):
        raise TypeError(f"data must be a Dataset, as from Dataset.open, not {type(data).__name__}")
    if state(model).settings.descriptor is None:
        raise ValueError(
            "evaluate needs a Model with a descriptor, since a data set holds images: "
            "for your own vectors, pass model.distances to score"
        )
    if train not in ("labels", "tracks", None):
        raise ValueError(f'train must be "labels", "tracks" or None, not {train!r}')
    if unit not in ("image", "track"):
        raise ValueError(f'unit must be "image" or "track", not {unit!r}')
    if data.cameras is None and (train == "tracks" or unit == "track" or link):
        raise ValueError("tracks need cameras, and this data has none: add them in a manifest")
    if link and train is None and not model.fitted:
        raise ValueError("linking needs a fitted model: give one, or train on labels or tracks")
    trials, seed = whole_number(trials, "trials"), whole_number(seed, "seed", 0)
    if data.roles is not None:
        trials = 1
        if train and "train" not in data.roles:
            raise ValueError(
                "the split marks no image as train: mark some, or score a model as it is "
                "(train=None, or --train none)"
            )

    crops = decoded(data.paths) if trials > 1 else images.as_crops(data.paths)
    run = _Run(data, crops, progress if trials == 1 else False, workers)
    scores, links = [], []
    for trial in shown(range(trials), "trials", progress):
        rows = split(data, seed + trial)
        fitted = model if train is None else run.fit(copy.copy(model), rows.train, train, link)
        test = run.embedded(fitted, rows)
        scores.append(Evaluation.of([run.rank(test, *sides, unit, rerank) for sides in rows.tests]))
        if link:
            links.append(run.link(test))
    linking = Linking(*np.mean(links, axis=0).tolist()) if link else None
    return replace(Evaluation.of(scores), linking=linking)


def decoded(paths: Sequence[str]) -> images.Crops:
    """The images, held in memory if they are few enough, and otherwise read as they are needed."""
    pixels, size = [], 0
    for path in paths:
        pixels.append(images.read(path))
        size += pixels[-1].nbytes
        if size > MAX_DECODED_BYTES:
            return images.as_crops(paths)
    return images.as_crops(pixels, color="rgb")


def embed_by_camera(
    model: Model, crops: images.Crops, cameras: Array | None, workers: int
) -> Floats:
    """Embed crops, giving those from a camera that the model has not met the mean of all."""
    if cameras is None:
        return model.embed(crops, camera=None, workers=workers)
    embeddings = np.empty((len(crops), model.dim or 0), np.float32)
    for camera in np.unique(cameras).tolist():
        rows = np.flatnonzero(cameras == camera)
        known = camera if camera in model.cameras else None
        embeddings[rows] = model.embed(crops.take(rows), camera=known, workers=workers)
    return embeddings


class _Embedded(NamedTuple):
    """A trial's model, its test `rows` in order, and their embeddings."""

    model: Model
    rows: Ints
    embeddings: Floats

    def of(self, rows: Ints) -> Floats:
        return self.embeddings[self.rows.searchsorted(rows)]


class _Run:
    """What the trials of one evaluation share."""

    def __init__(
        self, data: Dataset, crops: images.Crops, progress: bool | None, workers: int
    ) -> None:
        self.data, self.crops = data, crops
        self.progress, self.workers = progress, workers
        self.people = np.unique(data.ids, return_inverse=True)[1]
        # With no cameras, each image is its own: the same-camera rule then drops only the probe.
        views = np.arange(len(data)) if data.cameras is None else data.cameras
        self.views = np.unique(views, return_inverse=True)[1]

    def cameras(self, rows: Ints) -> Any:
        return None if self.data.cameras is None else self.data.cameras[rows]

    def times(self, rows: Ints) -> Array | None:
        return None if self.data.times is None else self.data.times[rows]

    def tracks(self, rows: Ints) -> tuple[Ints, Ints]:
        """These rows and their tracks. Neither their order nor a track's number tells who it is."""
        tracks = true_tracks(self.people[rows], self.views[rows], self.times(rows))
        order = as_seen(tracks, self.times(rows))
        return rows[order], tracks[order]

    def fit(self, model: Model, rows: Ints, train: str, thresholds: bool) -> Model:
        from selfreid.calibration import calibrate

        learn: Callable[..., Model] = model.fit
        known = self.data.ids[rows]
        if train == "tracks":
            learn, (rows, known) = partial(calibrate, model=model), self.tracks(rows)
        return learn(
            self.crops.take(rows),
            known,
            self.cameras(rows),
            times=self.times(rows),
            thresholds=thresholds,
            progress=self.progress,
            workers=self.workers,
        )

    def embedded(self, model: Model, rows: Split) -> _Embedded:
        used = np.unique(np.concatenate([side for test in rows.tests for side in test]))
        crops, cameras = self.crops.take(used), self.cameras(used)
        return _Embedded(model, used, embed_by_camera(model, crops, cameras, self.workers))

    def rank(
        self, test: _Embedded, probe_rows: Ints, gallery_rows: Ints, unit: str, rerank: bool
    ) -> Score:
        space = state(test.model).space

        def items(rows: Ints) -> tuple[Floats, Ints]:
            """What is matched, and the row that holds each item's labels."""
            if unit == "image":
                return test.of(rows), rows
            rows, tracks = self.tracks(rows)
            first = np.unique(tracks, return_index=True)[1]
            return track_means(space, test.of(rows), tracks), rows[first]

        (probes, p), (gallery, g) = items(probe_rows), items(gallery_rows)
        distances: Callable[[Floats], Floats] = partial(space.distances, gallery=gallery)
        if rerank:
            from selfreid.reranking import Reranker

            distances = Reranker(space, gallery, self.workers).distances
        return score_rows(
            lambda start, stop: distances(probes[start:stop]),
            (self.people[p], self.people[g]),
            (self.views[p], self.views[g]),
            self.workers,
        )

    def link(self, test: _Embedded) -> Linking:
        rows, tracks = self.tracks(test.rows[self.data.ids[test.rows] != self.data.distractor])
        # Which cameras overlap is learned with the transit times. Until then, any may.
        overlapping = None if "transits" in test.model.report else True
        seen = test.of(rows), tracks, self.cameras(rows), self.times(rows)
        people = link_tracks(test.model, *seen, overlapping=overlapping)
        return score_links(self.people[rows], tracks, people)

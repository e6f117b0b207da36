"""Fitting and scoring a model over a data set's trials."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from selfreid.arrays import Array, Floats, Ints, whole_number
from selfreid.embedding.linkage import track_means
from selfreid.evaluation.datasets import Dataset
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
    progress: bool | None = None,
    workers: int = 1,
) -> Evaluation:
    """Score `model` by the data set's standard protocol. The model itself is left as it is.

    Each trial fits a copy on the training people's "labels", or calibrates one on their "tracks"
    without knowing who is who; None scores the model as given. A track is all of one person's
    images from one camera, and with ``unit="track"`` it is matched as their mean embedding.
    A data set with a fixed split has one trial.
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
    if data.cameras is None and (train == "tracks" or unit == "track"):
        raise ValueError("tracks need cameras, and this data has none: add them in a manifest")
    trials, seed = whole_number(trials, "trials"), whole_number(seed, "seed", 0)
    if data.roles is not None:
        trials = 1

    crops = decoded(data.paths) if trials > 1 else images.as_crops(data.paths)
    run = _Run(data, crops, unit, progress if trials == 1 else False, workers)
    scores = []
    for trial in shown(range(trials), "trials", progress):
        rows = split(data, seed + trial)
        fitted = model if train is None else run.fit(copy.copy(model), rows.train, train)
        scores.append(run.test(fitted, rows))
    return Evaluation.of(scores)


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


class _Run:
    """What the trials of one evaluation share."""

    def __init__(
        self, data: Dataset, crops: images.Crops, unit: str, progress: bool | None, workers: int
    ) -> None:
        self.data, self.crops, self.unit = data, crops, unit
        self.progress, self.workers = progress, workers
        self.people = np.unique(data.ids, return_inverse=True)[1]
        # With no cameras, each image is its own: the same-camera rule then drops only the probe.
        views = np.arange(len(data)) if data.cameras is None else data.cameras
        self.views = np.unique(views, return_inverse=True)[1]
        self.tracks = self.people * len(data) + self.views

    def cameras(self, rows: Ints) -> Array | None:
        return None if self.data.cameras is None else self.data.cameras[rows]

    def fit(self, model: Model, rows: Ints, train: str) -> Model:
        if train == "labels":
            return model.fit(
                self.crops.take(rows),
                self.data.ids[rows],
                self.cameras(rows),
                thresholds=False,
                progress=self.progress,
                workers=self.workers,
            )
        from selfreid.calibration import calibrate

        # Neither a track's number nor its place among the rows may hint at who it is.
        tracks = np.unique(self.tracks[rows], return_inverse=True)[1]
        tracks = np.random.default_rng(0).permutation(tracks.max() + 1)[tracks]
        order = tracks.argsort(kind="stable")
        return calibrate(
            self.crops.take(rows[order]),
            tracks[order],
            self.cameras(rows[order]),
            model=model,
            thresholds=False,
            progress=self.progress,
            workers=self.workers,
        )

    def test(self, model: Model, rows: Split) -> Score:
        used = np.unique(np.concatenate([side for test in rows.tests for side in test]))
        embedded = embed_by_camera(model, self.crops.take(used), self.cameras(used), self.workers)

        def items(rows: Ints) -> tuple[Floats, Ints]:
            """What is matched, and the row that holds each item's labels."""
            embeddings = embedded[used.searchsorted(rows)]
            if self.unit == "image":
                return embeddings, rows
            _, first, tracks = np.unique(self.tracks[rows], return_index=True, return_inverse=True)
            return track_means(state(model).space, embeddings, tracks), rows[first]

        def scored(probe_rows: Ints, gallery_rows: Ints) -> Score:
            (probes, p), (gallery, g) = items(probe_rows), items(gallery_rows)
            return score_rows(
                lambda start, stop: model.distances(probes[start:stop], gallery),
                (self.people[p], self.people[g]),
                (self.views[p], self.views[g]),
                self.workers,
            )

        return Evaluation.of([scored(*test) for test in rows.tests])

"""`Model`: crops become vectors, and vectors have distances."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from selfreid import settings
from selfreid.arrays import Array, Bools, Floats, finite_number, labels
from selfreid.embedding import vectors
from selfreid.embedding.cameras import OMITTED, CameraMeans
from selfreid.embedding.descriptors import DESCRIPTORS, Descriptor
from selfreid.embedding.embedder import Embedder
from selfreid.embedding.space import Space
from selfreid.embedding.strangers import Strangers
from selfreid.io import storage
from selfreid.io.images import as_crops
from selfreid.threads import blas_threads, in_chunks

Reader = Callable[[int, int], tuple[Array, Bools]]

_CHUNK = 32  # crops whose codes are still in cache when they are projected
_VECTOR_CHUNK = 1024
_replacing = threading.Lock()  # cameras may adapt one model from their own threads
os.register_at_fork(
    before=_replacing.acquire, after_in_parent=_replacing.release, after_in_child=_replacing.release
)


class Learned(NamedTuple):
    """A model's state, replaced as a whole. Users' vectors have no embedder before `fit`."""

    embedder: Embedder | None
    fingerprint: str
    report: dict[str, Any]
    strangers: Strangers | None = None


class Model:
    """Describes crops of people, and embeds them so that the same person is near.

    Args:
        descriptor: "bands" (the default), "cells" (the paper's), or None for your own vectors.
        learner: "fisher" (the default), or a learner for the paper's pipeline: "lfda", "kissme",
            or a function ``(rows, person, dim) -> matrix``.
        dim: the most dimensions that a metric may have. By default `fit` chooses.
        categories: how many categories of difficulty, in equal shares, get their own metric.
        rank_thresholds: the training ranks at which to cut the categories instead.
        classifier: what predicts a probe's category: "neighbours" or "svm".
        alpha: the weight of the global metric against the category's.
        seed: for the sampling in `fit`.
    """

    def __init__(
        self,
        *,
        descriptor: str | None = "bands",
        learner: str | settings.Learner = "fisher",
        dim: int | None = None,
        categories: int | None = None,
        rank_thresholds: Sequence[int] | None = None,
        classifier: str = "neighbours",
        alpha: float = 0.5,
        seed: int = 0,
    ) -> None:
        self.settings = settings.checked(
            descriptor, learner, dim, categories, rank_thresholds, classifier, alpha, seed
        )
        name = self.settings.descriptor
        self.descriptor: Descriptor | None = DESCRIPTORS[name] if name else None
        self._learned: Learned | None = None

    @classmethod
    def preset(cls, name: str, **keywords: Any) -> Model:
        """An unfitted "default", "paper", "lf" or "kissme" model; keywords override the preset."""
        preset = dict(settings.PRESETS[settings.one_of(name, tuple(settings.PRESETS), "preset")])
        if "categories" in keywords:
            preset.pop("rank_thresholds", None)
        return cls(**{**preset, **keywords})

    def fit(
        self,
        crops: Any,
        ids: Any,
        cameras: Any = None,
        *,
        color: str | None = None,
        thresholds: bool = True,
        progress: bool | None = None,
        workers: int = 1,
    ) -> Model:
        """Learn from crops labelled by person, in place. If it fails, the model is unchanged.

        `learning/steps.py` has the steps. `thresholds=False` skips the refits that only
        `false_accept=` needs.
        """
        from selfreid.learning.steps import finish, prepare
        from selfreid.learning.training_set import gather

        if self.settings.learner is _lost_learner:
            _lost_learner()
        with blas_threads(workers):
            seed = self.settings.seed
            training = gather(self.descriptor, crops, ids, cameras, color, seed, progress, workers)
            reduced, tuning = prepare(training, self.settings)
            return self.adopt(*finish(reduced, self.settings, tuning, thresholds, progress))

    def adopt(
        self, embedder: Embedder, report: dict[str, Any], strangers: Strangers | None
    ) -> Model:
        """Take on what `fit` or `calibrate` has learned."""
        fingerprint = embedder.fingerprint(self.settings.descriptor)
        with _replacing:
            self._learned = Learned(embedder, fingerprint, report, strangers)
        return self

    def describe(
        self,
        crops: Any,
        boxes: Any = None,
        *,
        color: str | None = None,
        box_format: str = "xyxy",
        workers: int = 1,
    ) -> Floats:
        """The descriptor of each crop, before any learning."""
        if self.descriptor is None:
            raise ValueError("a model with descriptor=None has nothing to describe crops with")
        source = as_crops(crops, boxes, color=color, box_format=box_format)
        return self.descriptor.describe(source, workers)

    def embed(
        self,
        crops: Any,
        boxes: Any = None,
        *,
        color: str | None = None,
        camera: Any = OMITTED,
        box_format: str = "xyxy",
        workers: int = 1,
    ) -> Floats:
        """A row for each crop, or for each box of a frame. An unusable box gives a row of zeros.

        `camera` is one label, a label for each row, or None for the mean of all cameras.
        """
        embedder = (self._learned or self._state()).embedder
        if embedder is None:
            return vectors.cosine(crops, boxes)
        if self.descriptor is None and boxes is None and workers == 1:
            rows = embedder.briefly(crops, camera)
            if rows is not None:
                return rows
        count, read = self._reader(embedder, crops, boxes, color, box_format)
        cameras = embedder.means.rows(camera, count)
        chunk = _CHUNK if self.descriptor else _VECTOR_CHUNK
        if count <= chunk and workers == 1:
            return embedder(*read(0, count), cameras)
        return _embedded(embedder, read, cameras, count, chunk, workers)

    def adapt(
        self,
        crops: Any,
        boxes: Any = None,
        *,
        camera: Any,
        color: str | None = None,
        box_format: str = "xyxy",
        track_ids: Any = None,
        time: float | None = None,
    ) -> Model:
        """Follow a camera's light, or add a camera, from unlabelled crops. Galleries stay valid."""
        embedder, fingerprint, *_ = self._state()
        if embedder is None or (self.fitted and self.settings.published):
            raise ValueError('only a model with camera means can adapt: fit with learner="fisher"')
        name = str(labels(camera, 1, "camera")[0])
        time = None if time is None else finite_number(time, "time")
        count, read = self._reader(embedder, crops, boxes, color, box_format)
        raw = np.empty((count, embedder.projection.outputs), np.float32)
        usable = np.empty(count, bool)

        def job(start: int, stop: int) -> None:
            rows, usable[start:stop] = read(start, stop)
            raw[start:stop] = embedder.projection(rows)

        in_chunks(job, count, _CHUNK)
        tracks = None if track_ids is None else labels(track_ids, count, "track_ids")[usable]
        with _replacing:
            state = self._state()
            if state.embedder and state.fingerprint == fingerprint:  # unless refitted meanwhile
                means = state.embedder.means.adapted(name, raw[usable], tracks, time)
                self._learned = state._replace(embedder=embedder._replace(means=means))
        return self

    def forget_passers(self) -> None:
        """Drop what `adapt` holds about single people. The camera means stay as they are."""
        with _replacing:
            if (state := self._learned) and (embedder := state.embedder):
                old = embedder.means
                means = CameraMeans(old.names, old.offsets, old.spread)
                self._learned = state._replace(embedder=embedder._replace(means=means))

    def _reader(
        self, embedder: Embedder, crops: Any, boxes: Any, color: str | None, box_format: str
    ) -> tuple[int, Reader]:
        """How many rows the input has, and a function that gives a run of them."""
        if (descriptor := self.descriptor) is not None:
            source = as_crops(crops, boxes, color=color, box_format=box_format)
            return len(source), lambda start, stop: descriptor.codes(source, start, stop)
        blocks, usable = vectors.as_blocks(crops, embedder.blocks, boxes)
        return len(usable), lambda a, b: (vectors.joined(blocks, slice(a, b)), usable[a:b])

    def distances(self, probes: Any, gallery: Any, *, workers: int = 1) -> Floats:
        """(n, m) distances between embeddings; smaller is closer."""
        return self.space.distances(probes, gallery, workers)

    def bias(self, embeddings: Any, *, workers: int = 1) -> Floats:
        """The reverse term: what is taken off every distance to each of these gallery rows."""
        return self.space.bias(embeddings, workers)

    @property
    def space(self) -> Space:
        """The layout of embeddings and the distance between them."""
        embedder = (self._learned or self._state()).embedder
        return embedder.space if embedder else vectors.COSINE

    @property
    def dim(self) -> int | None:
        """The width of an embedding. None for your own vectors before `fit`."""
        return self.space.dim

    @property
    def cameras(self) -> tuple[str, ...]:
        """The cameras that have a mean of their own."""
        embedder = self._state().embedder
        return embedder.means.names if embedder else ()

    @property
    def report(self) -> dict[str, Any]:
        """What `fit` or `calibrate` measured and chose. Empty before either."""
        return self._state().report

    @property
    def fitted(self) -> bool:
        return bool(self.report)

    @property
    def fingerprint(self) -> str:
        """Equal for models whose embeddings can be compared. `adapt` leaves it alone."""
        return (self._learned or self._state()).fingerprint

    def check_fingerprint(self, fingerprint: str, holder: str) -> None:
        """Refuse a `holder` of embeddings that were made before the model was last fitted."""
        if (self._learned or self._state()).fingerprint != fingerprint:
            raise ValueError(
                f"the model has been refitted, so the embeddings in this {holder} no longer "
                f"compare with new ones: start a new {holder}, and embed the images again"
            )

    @property
    def strangers(self) -> Strangers | None:
        """What is known of how near strangers come, if anything."""
        return (self._learned or self._state()).strangers

    def _state(self) -> Learned:
        if self._learned is None:
            embedder = Embedder.untrained(self.descriptor) if self.descriptor else None
            fingerprint = embedder.fingerprint(self.settings.descriptor) if embedder else "cosine"
            with _replacing:  # another thread may have got there first
                self._learned = self._learned or Learned(embedder, fingerprint, {})
        return self._learned

    def save(self, path: storage.Path) -> None:
        """Write the model atomically. No pixels are stored."""
        embedder, fingerprint, report, strangers = self._state()
        keywords = self.settings._asdict()
        if callable(self.settings.learner):
            keywords["learner"] = None
        fields = {"settings": keywords, "report": report}
        arrays: dict[str, Array] = {}
        for part in (embedder, embedder and embedder.means, strangers):
            if part:
                fields |= part.fields()
                arrays |= part.arrays()
        storage.write(path, "model", fingerprint, fields, arrays)

    @classmethod
    def load(cls, path: storage.Path) -> Model:
        """Read what `save` wrote."""
        stored = storage.Stored(path, "model")
        keywords = stored.field("settings", dict)
        try:
            model = cls(**{**keywords, "learner": keywords.get("learner") or _lost_learner})
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{stored.path} is damaged or from a newer selfreid: {error}"
            ) from None
        report = stored.field("report", dict)
        embedder = None
        if model.descriptor or report:
            embedder = Embedder.restore(stored, model.descriptor)
        model._learned = Learned(
            embedder, stored.field("fingerprint", str), report, Strangers.restore(stored)
        )
        return model

    def __repr__(self) -> str:
        state = f"fitted, dim={self.dim}" if self._learned and self.fitted else "unfitted"
        return f"<Model {self.settings.descriptor}, {self.settings.learner}, {state}>"


def _embedded(
    embedder: Embedder, read: Reader, cameras: Any, count: int, chunk: int, workers: int
) -> Floats:
    out = np.empty((count, embedder.space.dim or 0), np.float32)

    def job(start: int, stop: int) -> None:
        some = cameras if isinstance(cameras, int) else cameras[start:stop]
        out[start:stop] = embedder(*read(start, stop), some)

    in_chunks(job, count, chunk, workers)
    return out


def _lost_learner(*_: object) -> Array:
    raise ValueError("this model's learner was a function, which no file holds: make a new Model")

"""`Model`: crops become vectors, and vectors have distances."""

from __future__ import annotations

import copy
import os
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from selfreid import settings
from selfreid.arrays import Array, Bools, Floats, finite_number, labels, track_labels
from selfreid.embedding import vectors
from selfreid.embedding.cameras import OMITTED, CameraMeans
from selfreid.embedding.descriptors import Described
from selfreid.embedding.embedder import Embedder
from selfreid.embedding.light import READINGS
from selfreid.embedding.network import Network
from selfreid.embedding.strangers import Strangers
from selfreid.identities.evidence import Evidence
from selfreid.io import storage
from selfreid.io.images import box_edges
from selfreid.state import State, adopt, change_means, state
from selfreid.threads import blas_threads, in_chunks

Reader = Callable[[int, int], tuple[Array, Bools]]

_VECTOR_CHUNK = 1024
_replacing = threading.Lock()  # cameras may adapt one model from their own threads
os.register_at_fork(
    before=_replacing.acquire, after_in_parent=_replacing.release, after_in_child=_replacing.release
)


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
        network: an ONNX file, whose vector of each crop joins the descriptor.
        pixels: how that network wants them: "torchreid" (the default), "fast-reid" or "openvino".
        vectors: the width of ready-made vectors to join instead. Crops are then `(crops, vectors)`.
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
        network: storage.Path | None = None,
        pixels: str | None = None,
        vectors: int | None = None,
    ) -> None:
        self._settings = settings.checked(
            descriptor, learner, dim, categories, rank_thresholds, classifier, alpha, seed
        ).with_network(network, pixels, vectors)
        self._state: State | None = None  # until it is first needed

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
        times: Any = None,
        boxes: Any = None,
        box_format: str = "xyxy",
        thresholds: bool = True,
        progress: bool | None = None,
        workers: int = 1,
    ) -> Model:
        """Learn from crops labelled by person, in place. If it fails, the model is unchanged.

        `times` teach linking how long people take between cameras, and `boxes` where they enter
        and leave. `thresholds=False` skips the refits that only `false_accept=` needs.
        """
        from selfreid.identities.measuring import labelled_evidence, labelled_visits
        from selfreid.learning import default, paper
        from selfreid.learning.training_set import gather

        chosen = self._settings
        if chosen.learner is _lost_learner:
            _lost_learner()
        pipeline = default.fit if chosen.learner == "fisher" else paper.fit
        visits = labelled_visits(ids, cameras, times, boxes, box_format)
        with blas_threads(workers):
            descriptor, seed = chosen.describer, chosen.seed
            training = gather(descriptor, crops, ids, cameras, color, seed, progress, workers)
            embedder, report, strangers, held_out = pipeline(training, chosen, thresholds, progress)
            evidence, more = labelled_evidence(training, held_out, visits)
        return adopt(self, embedder, report | more, strangers, evidence)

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
        if (descriptor := self._settings.describer) is None:
            raise ValueError("a model with descriptor=None has nothing to describe crops with")
        return descriptor.describe(descriptor.crops(crops, boxes, color, box_format), workers)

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
        embedder = state(self).embedder
        if embedder is None:
            return vectors.cosine(crops, boxes)
        count, read = self._reader(embedder, crops, boxes, color, box_format)
        cameras = embedder.means.rows(camera, count)
        chunk = self._chunk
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
        before = state(self)
        if (embedder := before.embedder) is None or not before.adaptable:
            raise ValueError('only a model with camera means can adapt: fit with learner="fisher"')
        name = str(labels(camera, 1, "camera")[0])
        time = None if time is None else finite_number(time, "time")
        count, read = self._reader(embedder, crops, boxes, color, box_format)
        raw = np.empty((count, embedder.projection.outputs), np.float32)
        usable, lights = np.empty(count, bool), embedder.means.lights
        readings = np.zeros((count, READINGS if lights else 1), np.float32)

        def job(start: int, stop: int) -> None:
            rows, usable[start:stop] = read(start, stop)
            raw[start:stop] = embedder.projection(rows)
            if lights:
                readings[start:stop] = lights.read(rows)

        in_chunks(job, count, self._chunk)
        tracks = None if track_ids is None else track_labels(track_ids, count)[usable]
        edges = None if boxes is None else box_edges(boxes, box_format)[usable]

        def adapted(now: State | None) -> State | None:
            if not (now and now.embedder and now.fingerprint == before.fingerprint):
                return now  # it was refitted meanwhile
            means = now.embedder.means.adapted(
                name, raw[usable], tracks, time, readings[usable], edges
            )
            return now._replace(embedder=embedder._replace(means=means))

        self._change(adapted)
        return self

    def forget_passers(self) -> None:
        """Drop what `adapt` holds about single people. The camera means stay as they are."""
        change_means(self, CameraMeans.forgotten)

    @property
    def _chunk(self) -> int:
        descriptor = self._settings.describer
        return descriptor.chunk if descriptor else _VECTOR_CHUNK

    def _reader(
        self, embedder: Embedder, crops: Any, boxes: Any, color: str | None, box_format: str
    ) -> tuple[int, Reader]:
        """How many rows the input has, and a function that gives a run of them."""
        if type(crops) is Described:
            blocks, usable = [crops.codes], np.ones(len(crops.codes), bool)
        elif (descriptor := self._settings.describer) is None:
            blocks, usable = vectors.as_blocks(crops, embedder.blocks, boxes)
        else:
            source = descriptor.crops(crops, boxes, color, box_format)
            return len(source), lambda start, stop: descriptor.codes(source, start, stop)
        return len(usable), lambda a, b: (vectors.joined(blocks, slice(a, b)), usable[a:b])

    def distances(self, probes: Any, gallery: Any, *, workers: int = 1) -> Floats:
        """(n, m) distances between embeddings; smaller is closer."""
        return state(self).space.distances(probes, gallery, workers)

    def bias(self, embeddings: Any, *, workers: int = 1) -> Floats:
        """The hubness correction, which is subtracted from each of these rows' distances."""
        return state(self).space.bias(embeddings, workers)

    @property
    def dim(self) -> int | None:
        """The width of an embedding. None for your own vectors before `fit`."""
        return state(self).space.dim

    @property
    def cameras(self) -> tuple[str, ...]:
        """The cameras that have a mean of their own."""
        embedder = state(self).embedder
        return embedder.means.names if embedder else ()

    @property
    def report(self) -> dict[str, Any]:
        """A copy of what `fit` or `calibrate` measured and chose. Empty before either."""
        return copy.deepcopy(state(self).report)

    @property
    def fitted(self) -> bool:
        """Whether it has been through `fit` or `calibrate`."""
        return bool(self._state and self._state.fitted)

    @property
    def fingerprint(self) -> str:
        """Equal for models whose embeddings can be compared. `adapt` leaves it alone."""
        return state(self).fingerprint

    def _unfitted(self) -> State:
        """Make the first state. It takes milliseconds, which `fit` and `load` need not spend."""
        chosen = self._settings
        embedder = Embedder.untrained(chosen.describer) if chosen.describer else None
        fingerprint = embedder.fingerprint(chosen.describer) if embedder else "cosine"
        first = State(chosen, embedder, fingerprint, False, {}, None)
        self._change(lambda now: now or first)  # another thread may have got there first
        return state(self)

    def _change(self, change: Callable[[State | None], State | None]) -> None:
        with _replacing:
            self._state = change(self._state)

    def save(self, path: storage.Path | storage.InMemory) -> None:
        """Write the model atomically. No pixels are stored."""
        chosen, embedder, fingerprint, _, report, strangers, evidence = state(self)
        fields = chosen.fields() | {"report": report}
        arrays: dict[str, Array] = {}
        for part in (embedder, embedder and embedder.means, strangers, evidence):
            if part:
                fields |= part.fields()
                arrays |= part.arrays()
        storage.write(path, "model", fingerprint, fields, arrays)

    @classmethod
    def load(
        cls, path: storage.Path | storage.InMemory, *, network: storage.Path | None = None
    ) -> Model:
        """Read what `save` wrote. `network` is where the model's own is now, if it has moved."""
        stored = storage.Stored(path, "model")
        keywords = stored.field("settings", dict)
        own = Network.restore(stored, path, network) if "network" in stored else None
        if network is not None and own is None:
            raise ValueError(f"{stored.path} was made without a network: make a new model with it")
        try:
            learner = keywords.get("learner") or _lost_learner
            model = cls(**{**keywords, "learner": learner, "network": own})
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{stored.path} is damaged or from a newer selfreid: {error}"
            ) from None
        chosen, report, embedder = model._settings, stored.field("report", dict), None
        if chosen.descriptor or report or "blocks" in stored:
            embedder = Embedder.restore(stored, chosen.describer)
        fingerprint, strangers = stored.field("fingerprint", str), Strangers.restore(stored)
        evidence = Evidence.restore(stored, strangers)
        model._state = State(
            chosen, embedder, fingerprint, bool(report), report, strangers, evidence
        )
        return model

    def __repr__(self) -> str:
        fitted = f"fitted, dim={self.dim}" if self.fitted else "unfitted"
        return f"<Model {self._settings.descriptor}, {self._settings.learner}, {fitted}>"

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name == "space":  # programs copied from release 0.1's pgvector example read it
                return state(self).space
            raise AttributeError(f"'Model' object has no attribute {name!r}")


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

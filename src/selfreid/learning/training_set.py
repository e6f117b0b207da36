"""The labelled rows that a model learns from, read once and held in bounded memory."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints, labels
from selfreid.embedding import pixels, vectors
from selfreid.embedding.cameras import MAX_CAMERAS
from selfreid.embedding.combined import Combined
from selfreid.embedding.descriptors import Descriptor
from selfreid.embedding.projection import Projection
from selfreid.io.images import Crops
from selfreid.learning.groups import chunks, numbered, turns
from selfreid.progress import shown
from selfreid.threads import in_chunks

MAX_ROWS = 32_768
MAX_BYTES = 512 << 20
FEWEST_PAIRS, MOST_PAIRS = 32, 256  # of people, to tell a network's RGB from BGR
NETWORK_SHARE = 0.6  # the variance of a network's block, against all of the descriptor's


@dataclass(frozen=True)
class TrainingSet:
    """Rows `index` of `held`: a descriptor's byte codes, or users' float vectors."""

    held: Array
    index: Ints
    person: Ints
    camera: Ints  # index into camera_names; 0 if there are none
    camera_names: tuple[str, ...]
    descriptor: Descriptor | None
    blocks: tuple[int, ...]
    scales: Floats  # one for each column

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def track(self) -> Ints:
        """The crops of one person in one camera are a track."""
        return numbered(self.person, self.camera)

    def rows(self, which: Any) -> Array:
        """Rows as a projection takes them."""
        return self.held[self.index[which]]

    def values(self, which: Any) -> Floats:
        """Rows with each block at its scale."""
        return self.rows(which) * self.scales

    def combined(self, weights: Any) -> Floats:
        """``weights @ values``, for dense or sparse weights."""
        total = np.zeros((weights.shape[0], len(self.scales)), np.float32)
        for chunk in chunks(len(self), 128):
            total += weights[:, chunk] @ self.rows(chunk).astype(np.float32, copy=False)
        return total * self.scales

    def projection(self, blocks: list[Floats], mix: Floats | None = None) -> Projection:
        """What does to `rows` what `blocks`, along a diagonal, and then `mix` do to `values`."""
        make = Projection.quantised if self.descriptor else Projection.exact
        scales = np.split(self.scales[:, None], np.cumsum([len(block) for block in blocks])[:-1])
        return make([part * block for part, block in zip(scales, blocks, strict=True)], mix)

    def take(self, which: Any) -> TrainingSet:
        index, person, camera = self.index[which], self.person[which], self.camera[which]
        return replace(self, index=index, person=numbered(person), camera=camera)

    def centring(self, per_camera: bool) -> tuple[Floats, Ints]:
        """Weights (means, n) for the mean of all rows, then of each camera; and each row's mean.

        Each track counts once, however long it is. The mean of a camera that has seen few people
        would be mostly those people, so it is drawn towards the mean of all.
        """
        if not per_camera:
            return np.full((1, len(self)), 1 / len(self), np.float32), np.zeros_like(self.camera)
        track = self.track
        share = 1 / np.bincount(track)[track]
        overall = share / share.sum()
        if not self.camera_names:
            return overall[None].astype(np.float32), self.camera
        count = len(self.camera_names)
        people = np.bincount(self.camera, share, count)
        trust = people**2 / (people**2 + 9)
        weights = np.empty((1 + count, len(self)), np.float32)
        weights[0] = overall
        np.multiply(1 - trust[:, None], overall, weights[1:])
        own = trust[self.camera] * share / people[self.camera]
        weights[self.camera + 1, np.arange(len(self))] += own
        return weights, self.camera + 1


def gather(
    descriptor: Descriptor | None,
    source: Any,
    ids: Any,
    cameras: Any,
    color: str | None,
    seed: int,
    progress: bool | None = False,
    workers: int = 1,
) -> TrainingSet:
    """Check the user's input and describe it. Unusable crops are left out."""
    if descriptor is None:
        parts, usable = vectors.as_blocks(source)
        count, row_bytes = len(usable), 4 * sum(part.shape[1] for part in parts)
    else:
        crops = descriptor.crops(source, None, color, "xyxy")
        count, row_bytes = len(crops), descriptor.width
    person, camera, names = number_labels(ids, cameras, count)
    require_pairs(person)
    chosen = choose_rows(person, camera, capacity(row_bytes), seed)
    if descriptor is None:
        held, usable = vectors.joined(parts, chosen), usable[chosen]
        blocks = tuple(part.shape[1] for part in parts)
    else:
        check_pixels(descriptor, crops, person)
        held, usable = describe(descriptor, crops.take(chosen), progress, workers)
        blocks = descriptor.blocks
        warn_if_grey(crops)
    return from_rows(held, usable, person[chosen], camera[chosen], names, descriptor, blocks)


def from_rows(
    held: Array,
    usable: Bools,
    person: Ints,
    camera: Ints,
    names: tuple[str, ...],
    descriptor: Descriptor | None,
    blocks: tuple[int, ...],
) -> TrainingSet:
    """The training set of the usable rows, unless there is nothing to learn from them."""
    index = np.flatnonzero(usable)
    require_pairs(person[index])
    if all((held[index[chunk]] == held[index[0]]).all() for chunk in chunks(len(index), 64)):
        raise ValueError("the crops are all alike: there is nothing to learn from them")
    return of_rows(held, index, person[index], camera[index], names, descriptor, blocks)


def of_rows(
    held: Array,
    index: Ints,
    person: Ints,
    camera: Ints,
    names: tuple[str, ...],
    descriptor: Descriptor | None,
    blocks: tuple[int, ...],
) -> TrainingSet:
    """The rows `index`, however few. Users' blocks are scaled to equal variance."""
    if descriptor is None:
        sample = held[index[:: -(-len(index) // 2048)]]
        variance = np.add.reduceat(sample.var(0, np.float64), np.cumsum((0, *blocks[:-1])))
        scales = np.repeat(np.where(variance > 0, variance, 1) ** -0.5, blocks).astype(np.float32)
    else:
        scales = descriptor.learned_scales
    if isinstance(descriptor, Combined):
        variance = (held[index[:: -(-len(index) // 256)]] * scales).var(axis=0)
        plain, extra = map(np.sum, np.split(variance, [descriptor.plain.width]))
        if min(plain, extra) > 1e-9:
            share = NETWORK_SHARE * unborrowed(held[index, descriptor.plain.width :])
            scales[descriptor.plain.width :] *= np.sqrt(share * plain / extra)
    return TrainingSet(held, index, numbered(person), camera, names, descriptor, blocks, scales)


def unborrowed(vectors: Array) -> float:
    """The share of rows that are no copies, which hide how a person varies from crop to crop."""
    return len({row.tobytes() for row in vectors}) / len(vectors)


def number_labels(ids: Any, cameras: Any, count: int) -> tuple[Ints, Ints, tuple[str, ...]]:
    """Each row's person and camera as numbers, and the cameras' names."""
    person = numbered(labels(ids, count, "ids"))
    if cameras is None:
        return person, np.zeros(count, np.int64), ()
    names, camera = np.unique(labels(cameras, count, "cameras"), return_inverse=True)
    if len(names) > MAX_CAMERAS:
        raise ValueError(f"there are {len(names)} cameras, but a model takes at most {MAX_CAMERAS}")
    return person, camera, tuple(names.tolist())


def require_pairs(person: Ints) -> None:
    people = len(np.unique(person))
    if people < 2:
        raise ValueError(f"learning needs crops of at least two people, but there are {people}")
    if people == len(person):
        raise ValueError("nobody is seen twice: learning needs two or more crops of some people")


def capacity(row_bytes: int) -> int:
    """How many rows may be held."""
    return max(4, min(MAX_ROWS, MAX_BYTES // row_bytes))


def choose_rows(person: Ints, camera: Ints, count: int, seed: int) -> Ints:
    """At most `count` rows. Long tracks are thinned first, and whole people are dropped last."""
    if len(person) <= count:
        return np.arange(len(person))
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(len(person))
    person = person[shuffled]
    by_turn = np.argsort(turns(numbered(person, camera[shuffled])), kind="stable")
    shuffled, person = shuffled[by_turn], person[by_turn]
    # A person's rows now alternate between cameras. The first two make a pair, and go together.
    queue = rng.permutation(person.max() + 1)[person]
    alone = np.bincount(person)[person] == 1
    return np.sort(shuffled[np.lexsort((queue, turns(person) // 2 + 1.5 * alone))[:count]])


def describe(
    descriptor: Descriptor, crops: Crops, progress: bool | None = False, workers: int = 1
) -> tuple[Array, Bools]:
    """The codes of all `crops`, and which are usable."""
    codes, usable = np.empty((len(crops), descriptor.width), np.uint8), np.empty(len(crops), bool)
    for chunk in shown(list(chunks(len(crops), 256)), "describing", progress):

        def job(start: int, stop: int, first: int = chunk.start) -> None:
            rows = slice(first + start, first + stop)
            codes[rows], usable[rows] = descriptor.codes(crops, rows.start, rows.stop)

        in_chunks(job, chunk.stop - chunk.start, descriptor.chunk, workers)
    return codes, usable


def check_pixels(descriptor: Descriptor, crops: Crops, person: Ints) -> None:
    """Hold a network's order of colours against each person's first and last crop, if many."""
    network = descriptor.network if isinstance(descriptor, Combined) else None
    if network and network.identity.pixels in pixels.REVERSED:
        first = np.unique(person, return_index=True)[1]
        last = len(person) - 1 - np.unique(person[::-1], return_index=True)[1]
        pairs = np.column_stack([first, last])[first != last][:MOST_PAIRS]
        if len(pairs) >= FEWEST_PAIRS:
            path, _, preset, _ = network.identity
            pixels.check_order(network.session, path, preset, crops.take(pairs.ravel()))


def warn_if_grey(crops: Crops) -> None:
    """Warn if no crop of an even sample has colour, as under infrared light."""
    sample = crops.take(np.arange(0, len(crops), -(-len(crops) // 64)))
    planes = sample.resized(0, len(sample), (16, 8))[0]
    if np.ptp(planes, axis=1).max() <= 2:
        warnings.warn(
            "the crops are grey: colour, which matching mostly relies on, is missing", stacklevel=4
        )

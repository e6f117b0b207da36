"""Everything that `fit` produces, and the path from descriptor rows to embeddings."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

import numpy as np

from selfreid._kernels import project
from selfreid.arrays import Array, Bools, Floats, Ints
from selfreid.embedding import classifiers
from selfreid.embedding.cameras import CameraMeans
from selfreid.embedding.combined import ZERO, Combined
from selfreid.embedding.descriptors import Descriptor
from selfreid.embedding.light import readable
from selfreid.embedding.projection import Projection
from selfreid.embedding.space import Space
from selfreid.io.images import as_crops
from selfreid.io.storage import Stored

SKETCH_WIDTH = 1024
# Layers of noise, from coarse to fine: rows, columns, and the strengths of grey and of colour.
_NOISE = ((2, 3, 112, 9), (8, 6, 18, 1), (16, 12, 20, 2), (32, 24, 15, 1), (128, 48, 9, 3))


class Embedder(NamedTuple):
    """Immutable, so that a thread that is embedding never sees half of a refit."""

    blocks: tuple[int, ...]
    projection: Projection
    means: CameraMeans
    space: Space
    classifier: classifiers.Classifier | None = None

    def __call__(self, rows: Array, usable: Bools, cameras: Ints | int) -> Floats:
        """Embed descriptor `rows`, less the rows `cameras` of the camera means."""
        parts, space = self.projection(rows), self.space
        width = space.width or parts.shape[1]
        project.centre(parts, self.means.offsets, cameras, usable, width, space.unit)
        if lights := self.means.lights:
            lights.mark(parts, width, rows, usable, cameras)
        if self.classifier is None:
            return parts
        embedded = np.empty((len(parts), parts.shape[1] + 1), np.float32)
        embedded[:, :-1] = parts
        embedded[:, -1] = self.classifier(rows, parts[:, :width]) * usable
        return embedded

    def fields(self) -> dict[str, Any]:
        return {"blocks": list(self.blocks), **self.space.fields()}

    def arrays(self) -> dict[str, Array]:
        """With `fields`, all that the fingerprint covers: everything but the camera means."""
        voting = self.classifier.arrays() if self.classifier else {}
        return {**self.projection.arrays(), **self.space.arrays(), **voting}

    def fingerprint(self, descriptor: Descriptor | None) -> str:
        """The same for two embedders only if their embeddings can be compared."""
        import hashlib

        name = descriptor and descriptor.identity
        digest = hashlib.sha256(json.dumps([name, self.fields()], sort_keys=True).encode())
        for _, array in sorted(self.arrays().items()):
            digest.update(array.tobytes())
        return digest.hexdigest()[:32]

    @classmethod
    def restore(cls, stored: Stored, descriptor: Descriptor | None) -> Embedder:
        blocks = tuple(stored.field("blocks", list))
        projection, space = Projection.restore(stored), Space.restore(stored)
        stored.require(
            all(type(width) is int and width > 0 for width in blocks)
            and (descriptor is None or blocks == descriptor.blocks)
            and projection.inputs == sum(blocks)
            and projection.outputs == (space.width or 0) * (1 + space.categories),
            "its descriptor, projection and embeddings differ in width",
        )
        means = CameraMeans.restore(stored, projection.outputs)
        markable = space.unit and readable(descriptor, space.width or 0)
        stored.require(markable or not means.lights, "it has lights that it cannot read")
        voting = classifiers.restore(stored, sum(blocks), space) if space.categories else None
        return cls(blocks, projection, means, space, voting)

    @classmethod
    def untrained(cls, descriptor: Descriptor) -> Embedder:
        """A signed sketch of the descriptor, centred on crops of noise."""
        blocks = descriptor.blocks
        scales = np.multiply(descriptor.scales, descriptor.emphasis).tolist()
        projection = Projection.sketch(descriptor.width, SKETCH_WIDTH, blocks, scales)
        noise = projected_noise(descriptor, projection)
        means = CameraMeans((), noise.mean(axis=0, keepdims=True), noise.var(axis=0).sum())
        return cls(blocks, projection, means, Space(SKETCH_WIDTH, unit=True))


def projected_noise(
    descriptor: Descriptor, projection: Projection, people: Array | None = None
) -> Floats:
    """Rows that vary about as unseen people do. Those of training people vary more.

    A network takes all noise for one thing, so its block is that of some `people`'s rows, or zero.
    """
    crops = as_crops(_noise(), color="rgb")
    plain = descriptor.plain if isinstance(descriptor, Combined) else descriptor
    codes = np.full((len(crops), descriptor.width), ZERO, np.uint8)
    if people is not None:
        codes[:] = np.resize(people, codes.shape)
    codes[:, : plain.width] = plain.codes(crops, 0, len(crops))[0]
    return projection(codes)


def _noise(count: int = 32) -> Array:
    """Crops with detail at every scale and muted colours, as photographs have.

    Galleries of unfitted models depend on these exact pixels, so they can never change.
    """
    import hashlib

    total = np.zeros((3, count, 1, 1), np.int16)
    for height, width, grey, colour in _NOISE:
        noise = hashlib.shake_128(bytes([height, width])).digest(count * height * width * 4)
        draws = np.frombuffer(noise, np.int8).reshape(-1, 4).T.astype(np.int16, order="C")
        total = total.repeat(width // total.shape[3], 3).repeat(height // total.shape[2], 2)
        total += (draws[0] * grey + draws[1:] * colour).reshape(total.shape)
    # Light multiplies, so the sums are logarithms. The table is in the order of their bits.
    logarithms = np.arange(1 << 16, dtype=np.uint16).view(np.int16) / 12800
    levels = np.minimum(90 * np.exp(logarithms), 255).astype(np.uint8)
    return levels[total.view(np.uint16)].transpose(1, 2, 3, 0)

"""A descriptor with a network's vector as one more block of codes."""

from __future__ import annotations

from typing import Any

import numpy as np

from selfreid.arrays import Array, Bools, Bytes, Floats, Ints
from selfreid.embedding import vectors
from selfreid.embedding.descriptors import Descriptor
from selfreid.embedding.network import Network
from selfreid.io.images import Crops, as_crops

ZERO = 64  # the code of 0
_PER_RMS = 24  # codes for each root mean square of a vector, until the arcsinh bends them
_LENGTH = 1.5  # of a vector among the descriptor's values, until its variance has been measured


class WithVectors(Crops):
    """Crops whose vectors are already made, as `codes`. A row of zeros is no vector."""

    __slots__ = ("crops",)

    def __init__(self, crops: Crops, codes: Bytes) -> None:
        self.crops, self._items = crops, codes

    @property
    def codes(self) -> Bytes:
        return self._items

    @property
    def edges(self) -> Ints | None:
        return self.crops.edges

    def take(self, indices: Any) -> Crops:
        return WithVectors(self.crops.take(indices), self._items[indices])

    def _fill(self, items: Any, out: Bytes, usable: Bools) -> None:
        raise NotImplementedError

    def resized(self, start: int, stop: int, size: tuple[int, int]) -> tuple[Bytes, Bools]:
        return self.crops.resized(start, stop, size)


class Combined(Descriptor):
    """The codes of `plain`, and then `extra` more: from `network`, or given beside the crops."""

    def __init__(self, plain: Descriptor, extra: int, network: Network | None) -> None:
        super().__init__(
            plain.name,
            kernel="",
            size=plain.size,
            blocks=(*plain.blocks, extra),
            scales=(*plain.scales, _LENGTH / _PER_RMS / extra**0.5),
            emphasis=(*plain.emphasis, 1),
            blurred=plain.blurred,
            heights=lambda: np.append(plain.heights, (np.arange(extra) * 32 // extra + 0.5) / 32),
        )
        self.plain, self.extra, self.network = plain, extra, network
        source = f"{network.identity.sha256} {network.identity.pixels}" if network else "vectors"
        self.identity = f"{plain.name} {source}"

    def __reduce__(self) -> tuple[Any, ...]:
        return Combined, (self.plain, self.extra, self.network)

    @property
    def chunk(self) -> int:  # type: ignore[override]
        return self.network.session.batch if self.network else self.plain.chunk

    def crops(self, source: Any, boxes: Any, color: str | None, box_format: str) -> Crops:
        if self.network or isinstance(source, WithVectors):
            return super().crops(source, boxes, color, box_format)
        if not isinstance(source, tuple) or len(source) != 2:
            raise ValueError(
                f"this model takes a pair: the crops or the frame, and vectors (n, {self.extra})"
            )
        crops = as_crops(source[0], boxes, color=color, box_format=box_format)
        (given,), _ = vectors.as_blocks(source[1])
        if len(given) != len(crops) or (len(given) and given.shape[1] != self.extra):
            raise ValueError(f"the vectors must be {len(crops), self.extra}, not {given.shape}")
        return WithVectors(crops, coded(given.reshape(-1, self.extra)))

    def codes(self, crops: Crops, start: int, stop: int) -> tuple[Bytes, Bools]:
        plain, usable = self.plain.codes(crops, start, stop)
        codes = np.hstack([plain, self.vector_codes(crops, start, stop)])
        usable &= codes[:, -1] > 0
        codes[~usable] = 0
        return codes, usable

    def vector_codes(self, crops: Crops, start: int, stop: int) -> Bytes:
        """The last block of crops ``start:stop``: zeros where there are no pixels or no vector."""
        if isinstance(crops, WithVectors):
            return crops.codes[start:stop]
        assert self.network
        planes, usable = crops.resized(start, stop, self.network.size)
        codes = np.zeros((len(planes), self.extra), np.uint8)
        codes[usable] = coded(self.network(planes[usable]))
        return codes


def coded(rows: Floats) -> Bytes:
    """Each vector's direction as codes of 1 to 127, or zeros if it is zero or not finite.

    The arcsinh keeps the precision of most values where a few are far larger.
    """
    values: Array = rows.astype(np.float64)
    with np.errstate(all="ignore"):
        values /= np.sqrt(np.square(values).mean(axis=1, keepdims=True))
        codes = (ZERO + np.rint(_PER_RMS * np.arcsinh(values))).clip(1, 127)
    return np.where(np.isfinite(codes).all(axis=1, keepdims=True), codes, 0).astype(np.uint8)

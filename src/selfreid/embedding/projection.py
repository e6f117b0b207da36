"""The linear map from a descriptor to an embedding.

None of it calls BLAS, and a row's result is the same to the bit alone or in a batch.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import count, takewhile
from typing import TYPE_CHECKING, Any

import numpy as np

from selfreid._kernels import project
from selfreid.arrays import Array, Bytes, Floats, Ints, aligned_bytes, whole_number
from selfreid.embedding import rounding

if TYPE_CHECKING:
    from selfreid.io.storage import Stored

MAX_SKETCH = 1 << 16
# The arrays that may hold rounded weights: their type, multiple of columns, and weights in a byte.
_LAYOUTS = {
    "projection_nibbles": (np.uint8, 2 * project.COLUMN_MULTIPLE, 2),
    "projection_bytes": (np.int8, project.COLUMN_MULTIPLE, 1),
    "projection_weights": (np.int8, 8, 1),  # of format 1
}


class Projection(ABC):
    """Called on rows (n, inputs), it returns float32 (n, outputs)."""

    inputs: int
    outputs: int
    _takes: np.dtype[Any]

    @staticmethod
    def quantised(blocks: Sequence[Array], mix: Array | None = None) -> Projection:
        """For uint8 codes of 0..127, with a byte for each weight.

        `blocks` are matrices laid along the diagonal, and the matrix `mix` follows them.
        """
        parts = [_Quantised(len(_checked(b)), b.shape[1], *rounding.eight_bits(b)) for b in blocks]
        return _joined(parts, mix)

    @staticmethod
    def packed(matrix: Array) -> Projection:
        """For uint8 codes of 0..127, with four bits for each weight, which halves the reading.

        Where every second row is zeros, those codes are not read.
        """
        kept, steps = rounding.thinned(_checked(matrix))
        return _Quantised(len(matrix), matrix.shape[1], *rounding.four_bits(kept), steps)

    @staticmethod
    def exact(blocks: Sequence[Array], mix: Array | None = None) -> Projection:
        """As `quantised`, for float32 rows and with float32 weights."""
        if mix is not None and len(blocks) == 1:
            (block,) = blocks
            if len(block) * mix.shape[1] <= block.size + mix.size:  # one step is less work than two
                return _Exact(block @ mix)
        return _joined([_Exact(block) for block in blocks], mix)

    @staticmethod
    def compact(matrix: Array) -> Projection:
        """For float32 rows, where only the lengths of results and the angles between them matter.

        The results are rotated so that the matrix is zero above its diagonal, which saves up to
        half of the work. Weights are rounded to their high 16 bits, which halves the reading.
        """
        rotated = np.zeros(_checked(matrix).shape, np.float32)
        rotated[:, : len(matrix)] = np.transpose(np.linalg.qr(matrix.T, mode="r"))
        return _Exact(((rotated.view(np.int32) + 0x8000) & -0x10000).view(np.float32))

    @staticmethod
    def sketch(
        inputs: int, outputs: int, blocks: Sequence[int], scales: Sequence[float]
    ) -> Projection:
        """For uint8 codes: each, times its block's scale and a fixed sign, goes to one column.

        Inner products are kept on average, and there are no weights to learn or store.
        """
        if sum(blocks) != inputs:
            raise ValueError(f"blocks of {tuple(blocks)} do not add up to {inputs} inputs")
        return _Sketch(outputs, np.array(blocks, np.int64), np.array(scales, np.float32))

    @staticmethod
    def restore(stored: Stored) -> Projection:
        """The projection whose `arrays` are in a file."""
        if "sketch_blocks" in stored:
            blocks = stored.array("sketch_blocks", np.int64, None)
            scales = stored.array("sketch_scales", np.float32, len(blocks))
            outputs = int(stored.array("sketch_outputs", np.int64, 1)[0])
            stored.require(_Sketch.accepts(outputs, blocks, scales), "the sketch is out of range")
            return _Sketch(outputs, blocks, scales)
        rounded = "projection_scales_0" in stored
        kind, name = (_Quantised, "scales") if rounded else (_Exact, "weights")
        numbers = takewhile(lambda i: i == 0 or f"projection_{name}_{i}" in stored, count())
        parts = [kind.read(stored, f"_{i}") for i in numbers]
        mix = None
        if "projection_mix" in stored:
            mix = stored.array("projection_mix", np.float32, sum(p.outputs for p in parts), None)
            stored.require(mix.size, "projection_mix is empty")
        return _joined(parts, mix)

    def __call__(self, rows: Array) -> Floats:
        if rows.shape[1:] != (self.inputs,) or rows.dtype != self._takes:
            raise ValueError(
                f"rows must be {self._takes} of shape (n, {self.inputs}), "
                f"not {rows.dtype} {rows.shape}"
            )
        out = np.empty((len(rows), self.outputs), np.float32)
        self._fill(np.ascontiguousarray(rows), out)
        return out

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """What to store. It is the same on every CPU."""

    @abstractmethod
    def _fill(self, rows: Array, out: Floats) -> None: ...


class _Matrix(Projection):
    """One matrix, which can also be one of several along a diagonal."""

    @abstractmethod
    def arrays(self, suffix: str = "_0") -> dict[str, Array]: ...


class _Exact(_Matrix):
    """Floats, laid out for `project.exact`. A `compact` matrix is recognised by its values."""

    _takes = np.dtype(np.float32)

    def __init__(self, matrix: Array) -> None:
        self.inputs, self.outputs = _checked(matrix).shape
        panel = project.FLOAT_PANEL_COLUMNS
        wide = _padded(matrix, np.float32, self.inputs, self.outputs + -self.outputs % panel)
        panels = wide.reshape(self.inputs, -1, panel).swapaxes(0, 1)
        if not (wide.view(np.int32) & 0xFFFF).any() and not np.triu(wide, 1).any():
            panels = (panels.view(np.int32) >> 16).astype(np.int16)
        self._weights = _padded(panels, panels.dtype, *panels.shape)

    @classmethod
    def read(cls, stored: Stored, suffix: str) -> _Matrix:
        weights = stored.array("projection_weights" + suffix, np.float32, None, None)
        stored.require(weights.size, "the projection is empty")
        return cls(weights)

    @property
    def matrix(self) -> Floats:
        matrix = np.ascontiguousarray(np.hstack(list(self._weights))[:, : self.outputs])
        if matrix.dtype == np.int16:
            return (matrix.astype(np.int32) << 16).view(np.float32)
        return matrix

    def __reduce__(self) -> tuple[Any, ...]:
        return _Exact, (self.matrix,)  # so that the copy is aligned too

    def arrays(self, suffix: str = "_0") -> dict[str, Array]:
        return {"projection_weights" + suffix: self.matrix}

    def _fill(self, rows: Array, out: Floats) -> None:
        project.exact(rows, self._weights, out)


class _Quantised(_Matrix):
    """Weights and scales from `rounding`."""

    _takes = np.dtype(np.uint8)

    def __init__(
        self, inputs: int, outputs: int, weights: Array, scales: Floats, steps: Bytes | None = None
    ) -> None:
        self.inputs, self.outputs, self._scales = inputs, outputs, scales
        self._steps = np.ones(len(scales), np.uint8) if steps is None else steps
        aligned = weights.ctypes.data % 64 == 0 and weights.flags.c_contiguous
        self._weights = weights if aligned else _padded(weights, weights.dtype, *weights.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Quantised, (self.inputs, self.outputs, self._weights, self._scales, self._steps)

    @classmethod
    def read(cls, stored: Stored, suffix: str) -> _Matrix:
        inputs, outputs = stored.array("projection_shape" + suffix, np.int64, 2).tolist()
        stored.require(inputs > 0 and outputs > 0, "the projection is empty")
        held = (name for name in _LAYOUTS if name + suffix in stored)
        dtype, multiple, per_byte = _LAYOUTS[name := next(held, "projection_bytes")]
        groups, columns, steps = (
            -(-inputs // project.GROUP_INPUTS),
            outputs + -outputs % multiple,
            None,
        )
        if name != "projection_weights":
            steps = stored.array("projection_steps" + suffix, np.uint8, None)
            stored.require(
                set(steps.tolist()) <= {1, 2} and steps[:-1].sum() < groups <= steps.sum(),
                "the projection's groups do not cover its inputs",
            )
            groups = len(steps)
        scales = stored.array("projection_scales" + suffix, np.float32, groups, columns)
        size = project.GROUP_INPUTS * columns // per_byte
        weights = stored.array(name + suffix, dtype, groups, size)
        if steps is None:
            weights, scales = rounding.from_panels(weights, scales)
        return cls(inputs, outputs, weights, scales, steps)

    def arrays(self, suffix: str = "_0") -> dict[str, Array]:
        name = "projection_bytes" if self._weights.dtype == np.int8 else "projection_nibbles"
        return {
            "projection_shape" + suffix: np.array([self.inputs, self.outputs], np.int64),
            name + suffix: self._weights,
            "projection_scales" + suffix: self._scales,
            "projection_steps" + suffix: self._steps,
        }

    def _fill(self, rows: Array, out: Floats) -> None:
        project.quantised(rows, self._weights, self._scales, self._steps, out)


class _Diagonal(Projection):
    """Each part maps its own run of the inputs, and `mix`, if any, maps all their results."""

    def __init__(self, parts: Sequence[_Matrix], mix: _Exact | None) -> None:
        self._takes, self._mix = parts[0]._takes, mix
        self._parts = []
        self.inputs = self._middle = 0
        for part in parts:
            taken = slice(self.inputs, self.inputs + part.inputs)
            given = slice(self._middle, self._middle + part.outputs)
            self._parts.append((part, taken, given))
            self.inputs, self._middle = taken.stop, given.stop
        if mix and mix.inputs != self._middle:
            raise ValueError(f"mix must have {self._middle} rows, not {mix.inputs}")
        self.outputs = mix.outputs if mix else self._middle

    def arrays(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {"projection_mix": self._mix.matrix} if self._mix else {}
        for i, (part, _, _) in enumerate(self._parts):
            arrays |= part.arrays(f"_{i}")
        return arrays

    def _fill(self, rows: Array, out: Floats) -> None:
        middle = np.empty((len(rows), self._middle), np.float32) if self._mix else out
        for part, taken, given in self._parts:
            part._fill(rows[:, taken], middle[:, given])
        if self._mix:
            self._mix._fill(middle, out)


class _Sketch(Projection):
    _takes = np.dtype(np.uint8)

    def __init__(self, outputs: int, blocks: Ints, scales: Floats) -> None:
        self.inputs, self.outputs = sum(blocks.tolist()), whole_number(outputs, "outputs")
        if not self.accepts(outputs, blocks, scales):
            raise ValueError(f"a sketch needs a scale per block, and at most {MAX_SKETCH} outputs")
        self._blocks, self._scales = blocks, scales

    @staticmethod
    def accepts(outputs: int, blocks: Ints, scales: Floats) -> bool:
        return 0 < outputs <= MAX_SKETCH and len(scales) == len(blocks) > 0 and blocks.min() > 0

    def arrays(self) -> dict[str, Array]:
        outputs = np.array([self.outputs], np.int64)
        return {
            "sketch_outputs": outputs,
            "sketch_blocks": self._blocks,
            "sketch_scales": self._scales,
        }

    def _fill(self, rows: Array, out: Floats) -> None:
        project.sketch(rows, self._blocks, self._scales, out)


def _joined(parts: Sequence[_Matrix], mix: Array | None) -> Projection:
    if not parts:
        raise ValueError("a projection needs at least one matrix")
    if len(parts) == 1 and mix is None:
        return parts[0]
    return _Diagonal(parts, None if mix is None else _Exact(mix))


def _checked(matrix: Array) -> Array:
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise ValueError(f"weights must be a finite matrix, but these have shape {matrix.shape}")
    return matrix


def _padded(values: Array, dtype: Any, *shape: int) -> Array:
    """An aligned copy, grown to `shape` with zeros."""
    out = aligned_bytes(math.prod(shape) * np.dtype(dtype).itemsize).view(dtype).reshape(shape)
    if values.shape != shape:
        out.fill(0)
    out[tuple(map(slice, values.shape))] = values
    return out

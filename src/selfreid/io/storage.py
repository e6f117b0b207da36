"""The one way to store a model, a gallery or identities.

A file is an uncompressed ``.npz`` without pickle. Its array ``header`` holds JSON: the kind of
file, the format version, the model's fingerprint and the owner's own fields.
"""

from __future__ import annotations

import io
import json
import math
import os
import struct
import zlib
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any, BinaryIO, TypeAlias, TypeVar

import numpy as np

from selfreid.arrays import Array, aligned_bytes
from selfreid.io.atomic import replacing as replacing

FORMAT_VERSION = 2
MAX_ARRAYS = 1000
_MEMBER = struct.Struct("<4s4xH4xI8xHH")  # the zip format's local header
_END = struct.Struct("<4s6xH10x")  # and its closing record
_PIECE = 1 << 18  # bytes that are still in cache when they are summed

Path: TypeAlias = "str | os.PathLike[str]"
T = TypeVar("T")


class InMemory(io.BytesIO):
    """In place of a path, the bytes of a file that is kept inside another. Errors give `name`."""

    def __init__(self, name: str, contents: bytes = b"") -> None:
        super().__init__(contents)
        self.name = name


def write(
    path: Path | InMemory,
    kind: str,
    fingerprint: str,
    fields: Mapping[str, Any],
    arrays: Mapping[str, Array],
) -> None:
    """Store JSON `fields` and `arrays` at exactly `path`, atomically."""
    header = {"kind": kind, "version": FORMAT_VERSION, "fingerprint": fingerprint, **fields}
    contents: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    contents.update(arrays)
    with nullcontext(path) if isinstance(path, InMemory) else replacing(path) as file:
        np.savez(file, **contents)


class Stored:
    """A file's contents, handed out only after a check of their type and shape."""

    def __init__(self, path: Path | InMemory, kind: str, fingerprint: str | None = None) -> None:
        """Read a file of this `kind`, which must come from the model with this `fingerprint`."""
        self.path = path.name if isinstance(path, InMemory) else os.fspath(path)
        # A model's numbers are multiplied together, and must not overflow float32 when they are.
        self._largest = 1e15 if kind == "model" else 1e300
        with path if isinstance(path, InMemory) else open(path, "rb") as file:
            try:
                self._arrays = _read_arrays(file)
                self._fields = dict(json.loads(self._arrays.pop("header").tobytes()))
            except Exception as error:  # struct, NumPy and json each have several of their own
                raise ValueError(
                    f"{self.path} is truncated, damaged or not a selfreid file ({error})"
                ) from None
        if (version := self.field("version", int)) > FORMAT_VERSION:
            raise ValueError(
                f"{self.path} was written by a newer selfreid (format {version}; "
                f"this one reads up to {FORMAT_VERSION}): upgrade selfreid"
            )
        if (found := self.field("kind", str)) != kind:
            raise ValueError(f"{self.path} is of the wrong kind: {found!r}, not {kind!r}")
        if fingerprint not in (None, self.field("fingerprint", str)):
            raise ValueError(f"{self.path} was made with another model")

    def __contains__(self, name: str) -> bool:
        return name in self._arrays or self._fields.get(name) is not None

    def require(self, condition: object, problem: str) -> None:
        """Refuse the file unless `condition` holds."""
        if not condition:
            raise ValueError(f"{self.path} is damaged: {problem}")

    def field(self, name: str, kind: type[T]) -> T:
        """A JSON field of exactly this type."""
        value: Any = self._fields.get(name)
        self.require(type(value) is kind, f"{name} is not of type {kind.__name__}")
        return value

    def array(self, name: str, dtype: Any, *shape: int | None, finite: bool = True) -> Array:
        """A C-ordered array of this type and shape (None for any length).

        It is free of NaN and inf, unless the caller will see to that and passes `finite=False`.
        """
        self.require(name in self._arrays, f"{name} is missing")
        array = self._arrays[name]
        if not (
            array.dtype == dtype
            and array.flags.c_contiguous
            and array.ndim == len(shape)
            and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
        ):
            found, wanted = f"{array.dtype} {array.shape}", f"{np.dtype(dtype)} {shape}"
            self.require(False, f"{name} is {found}, not {wanted}")
        if finite and array.dtype.kind == "f" and array.size:
            largest = max(abs(float(array.min())), abs(float(array.max())))
            self.require(largest <= self._largest, f"{name} is not finite, or is out of range")
        return array


def _read_arrays(file: BinaryIO) -> dict[str, Array]:
    """Every array, read straight into place. A size that the file cannot hold is refused.

    The members are walked here because importing `zipfile` takes a third of a matching process's
    start-up, and reading through it copies a large gallery twice.
    """
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - _END.size, 0))
    signature, count = _END.unpack(file.read().ljust(_END.size))
    if signature != b"PK\5\6":
        raise ValueError("it does not end as an .npz does")
    if count > MAX_ARRAYS:
        raise ValueError(f"more than {MAX_ARRAYS} arrays")
    file.seek(0)
    arrays = {}
    for _ in range(count):
        signature, method, checksum, name_size, extra = _MEMBER.unpack(file.read(_MEMBER.size))
        name = file.read(name_size + extra)[:name_size].decode().removesuffix(".npy")
        start = file.tell()
        if signature != b"PK\3\4" or method or np.lib.format.read_magic(file) != (1, 0):
            raise ValueError(f"{name!r} is compressed, or is not an array")
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
        length, end = math.prod(shape) * dtype.itemsize, file.tell()
        if length > size - end or min(shape, default=0) < 0 or dtype.kind not in "biuf":
            raise ValueError(f"{name!r} declares {dtype} {shape}")
        file.seek(start)
        found, data = zlib.crc32(file.read(end - start)), aligned_bytes(length)
        for at in range(0, length, _PIECE):
            piece = data[at : at + _PIECE].data
            file.readinto(piece)  # type: ignore[attr-defined]
            found = zlib.crc32(piece, found)
        if found != checksum:
            raise ValueError(f"{name!r} fails its checksum")
        arrays[name] = data.view(dtype).reshape(shape, order="F" if fortran else "C")
    return arrays

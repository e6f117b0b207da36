"""A user's ONNX network, known by its hash and opened when it is first run."""

from __future__ import annotations

import os
import weakref
from typing import Any, NamedTuple

import numpy as np

from selfreid.arrays import Array, Bytes, Floats
from selfreid.embedding import pixels as presets
from selfreid.io.storage import InMemory, Path, Stored

MAX_WIDTH, MAX_SIDE, MAX_BATCH = 16_384, 1024, 256
USUAL_SIZE = 256, 128  # for a file that leaves it free
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}


class Identity(NamedTuple):
    """What a model's file says of its network."""

    path: str
    sha256: str
    pixels: str
    width: int


class Network:
    """Called on planar RGB crops (n, 3, h, w) of its `size`, it returns their vectors."""

    def __init__(self, identity: Identity, holder: str = "this model") -> None:
        self.identity, self._holder = identity, holder
        self._session: _Session | None = None

    @classmethod
    def opened(cls, path: Path, pixels: str) -> Network:
        """The network in a file, unless it plainly wants other `pixels`."""
        path = os.path.abspath(path)
        session = _Session.of(path, digest := _digest(path))
        if session.dtype == np.uint8 and presets.PRESETS[pixels].normalised:
            raise presets.wrong_scale(path, pixels, "it takes bytes")
        presets.check_scale(session, path, pixels)
        network = cls(Identity(path, digest, pixels, session.width))
        network._session = session
        return network

    @classmethod
    def restore(cls, stored: Stored, source: Path | InMemory, moved: Path | None) -> Network:
        """A model's own. One kept inside another file is not looked for until it is run."""
        fields = stored.field("network", dict)
        identity = Identity(*map(fields.get, Identity._fields))  # type: ignore[arg-type]
        stored.require(
            list(map(type, identity)) == [str, str, str, int]
            and identity.pixels in presets.PRESETS
            and 0 < identity.width <= MAX_WIDTH,
            "its network is not described",
        )
        network = cls(identity, stored.path)
        if moved is not None or not isinstance(source, InMemory):
            network.identity = identity._replace(path=network._found(moved))
        return network

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.identity, self._holder)

    @property
    def session(self) -> _Session:
        if self._session is None:
            digest = self.identity.sha256
            self._session = _open.get(digest) or _Session.of(self._found(), digest)
        return self._session

    @property
    def size(self) -> tuple[int, int]:
        return self.session.size

    def __call__(self, planes: Bytes) -> Floats:
        return self.session(planes, self.identity.pixels)

    def _found(self, moved: Path | None = None) -> str:
        """Its file: where it has `moved`, or else where it was, or beside the model's."""
        was, digest = self.identity.path, self.identity.sha256
        beside = os.path.join(os.path.dirname(self._holder), os.path.basename(was))
        places = [os.path.abspath(path) for path in ([was, beside] if moved is None else [moved])]
        present = list(filter(os.path.isfile, places))
        for path in present:
            if _digest(path) == digest:
                return path
        problem = f"{present[0]} is another network" if present else f"{places[0]} is missing"
        raise ValueError(
            f"{self._holder} needs the network {os.path.basename(was)} (SHA-256 {digest[:12]}), "
            f"but {problem}. Put that one beside it, or say where it is: network= or --network "
            "for a model, and a model= that has it for a Site. Another network needs a new model"
        )


class _Session:
    """ONNX Runtime on the calling thread. It has no pool of its own to spin, or to lose in a fork.

    Where the batch is free, crops go one by one, so that no vector depends on its neighbours.
    """

    @staticmethod
    def of(path: str, digest: str) -> _Session:
        """Models of one network share it, so that a model learned from another starts at once."""
        return _open.get(digest) or _open.setdefault(digest, _Session(path))

    def __init__(self, path: str) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise ImportError(
                "a network needs ONNX Runtime: pip install 'selfreid[network]'"
            ) from None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # errors are raised, and need not be printed too
        try:
            self._runtime = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # its own classes derive from nothing narrower
            raise ValueError(f"{path} is not a network that ONNX Runtime opens: {error}") from None
        self._path, inputs = path, self._runtime.get_inputs()
        shape = [n if type(n) is int and n > 0 else 0 for one in inputs for n in one.shape]
        if len(inputs) != 1 or len(shape) != 4 or 3 not in shape[1::2]:
            found = ", ".join(f"{one.name} {one.shape}" for one in inputs)
            raise ValueError(f"{path} must take only colour images (n, 3, h, w), not {found}")
        self._input, self._output = inputs[0].name, self._runtime.get_outputs()[0].name
        self._planar, self.batch = shape[1] == 3, shape[0] or 1
        height, width = shape[2:] if self._planar else shape[1:3]
        self.size = height or USUAL_SIZE[0], width or USUAL_SIZE[1]
        if max(self.size) > MAX_SIDE or self.batch > MAX_BATCH or inputs[0].type not in _TYPES:
            raise ValueError(
                f"{path} takes {inputs[0].type} {inputs[0].shape}, but must take floats or bytes, "
                f"at most {MAX_SIDE:,} pixels a side, in batches of at most {MAX_BATCH}"
            )
        self.dtype = _TYPES[inputs[0].type]
        self.width = self._run(np.zeros((1, 3, *self.size), np.float32)).shape[1]

    def __call__(self, planes: Bytes, pixels: str) -> Floats:
        out, prepared = np.empty((len(planes), self.width), np.float32), presets.PRESETS[pixels]
        for start in range(0, len(planes), self.batch):
            some = slice(start, start + self.batch)
            out[some] = self._run(prepared(planes[some]))
        return out

    def _run(self, images: Array) -> Array:
        if (count := len(images)) < self.batch:
            images = np.resize(images, (self.batch, *images.shape[1:]))
        fed = np.ascontiguousarray(
            images if self._planar else np.moveaxis(images, 1, 3), self.dtype
        )
        try:
            given = np.asarray(self._runtime.run([self._output], {self._input: fed})[0])
        except Exception as error:
            raise ValueError(f"{self._path} fails on images {fed.shape}: {error}") from None
        if given.shape[:1] != (self.batch,) or not 1 < given.size // self.batch <= MAX_WIDTH:
            raise ValueError(
                f"the first output of {self._path} must be a vector of 2 to {MAX_WIDTH:,} numbers "
                f"for each image, but is {given.shape}: is it a re-identification network?"
            )
        return given.reshape(self.batch, -1)[:count]


def _digest(path: str) -> str:
    """Of the file, and then of the weights that exporters put beside it."""
    import hashlib

    if not os.path.isfile(path):
        raise ValueError(
            f"the network {path} is {'not a file' if os.path.exists(path) else 'missing'}"
        )
    digest = hashlib.sha256()
    for part in filter(os.path.isfile, (path, path + ".data", path + "_data")):
        with open(part, "rb") as file:
            while piece := file.read(1 << 20):
                digest.update(piece)
    return digest.hexdigest()


_open: weakref.WeakValueDictionary[str, _Session] = weakref.WeakValueDictionary()

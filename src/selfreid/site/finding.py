"""From a picture to the people whom it may show.

Every look in the file is compared with the picture's, from a copy in memory. The people of the
nearest are then weighed against each other and against nobody, from the file as it is now.
"""

from __future__ import annotations

import sqlite3
from typing import Any, NamedTuple

import numpy as np

from selfreid.arrays import Array, Floats, Ints
from selfreid.embedding.cameras import CameraMeans
from selfreid.embedding.linkage import cosines, directions
from selfreid.io import storage
from selfreid.model import Model
from selfreid.pairs import runs
from selfreid.site import schema
from selfreid.state import change_means, state

# A person's log-weight is SLOPE * (likeness - EVEN) - CROWD * log(people). Likeness says who better
# than whether, so the odds that it is anyone are the weights' sum to the power WHETHER. These were
# fitted together on PETS2009, ETH-Sunnyday, WARD and Market-1501's training people, with about
# three pictures in ten showing a stranger.
SLOPE, EVEN, CROWD, WHETHER = 27.0, 0.38, 0.5, 0.37
FEW = 3  # people, among whom the usual cosine is only half believed to be an impostor's
_NEAREST = 200  # looks whose people are weighed, and so many more for each person wanted:
_EACH = 10
_BLOCK = 1 << 19  # numbers that are read at once, and so stay in the CPU's cache


class _Block(NamedTuple):
    serials: Ints
    looks: Floats


class Looks:
    """The looks of a file in today's space. No serial is used twice, or for a look that changes."""

    def __init__(self) -> None:
        self._blocks: list[_Block] = []
        self._generation = None

    def refresh(self, db: sqlite3.Connection, width: int) -> None:
        if (generation := schema.fact(db, "generation")) != self._generation:
            self.release()
            self._generation = generation
        self._drop_erased(db)
        blocks, size = self._blocks, max(_BLOCK // width, 1)
        last = int(blocks[-1].serials[-1]) if blocks else 0
        new = db.execute(
            "SELECT serial, generation, look FROM looks WHERE serial > ? ORDER BY serial", (last,)
        )
        while rows := new.fetchmany(size):
            serials, generations, blobs = zip(*rows, strict=True)
            block = _Block(np.array(serials), schema.todays_looks(db, np.array(generations), blobs))
            if blocks and len(blocks[-1].serials) + len(rows) <= size:
                parts = blocks.pop(), block
                block = _Block(
                    np.concatenate([part.serials for part in parts]),
                    np.concatenate([part.looks for part in parts]),
                )
                for part in parts:
                    part.looks.fill(0)
            blocks.append(block)

    def _drop_erased(self, db: sqlite3.Connection) -> None:
        between = "FROM looks INDEXED BY looks_by_serial WHERE serial BETWEEN ? AND ?"
        for number, (serials, looks) in enumerate(self._blocks):
            ends = serials[[0, -1]].tolist()
            if db.execute(f"SELECT count(*) {between}", ends).fetchone()[0] < len(serials):
                kept = np.isin(serials, db.execute(f"SELECT serial {between}", ends).fetchall())
                self._blocks[number] = _Block(serials[kept], looks[kept])
                looks.fill(0)
        self._blocks = [block for block in self._blocks if len(block.serials)]

    def compared(self, probe: Floats) -> tuple[Ints, Floats]:
        """Every look's serial, and its cosine with `probe` (1, width)."""
        if not self._blocks:
            return np.zeros(0, np.int64), np.zeros(0, np.float32)
        return (
            np.concatenate([block.serials for block in self._blocks]),
            np.concatenate([cosines(probe, block.looks)[0] for block in self._blocks]),
        )

    def release(self) -> None:
        blocks, self._blocks = self._blocks, []
        for block in blocks:
            block.looks.fill(0)


class Finder:
    """What `find` keeps between calls. One thread at a time may call."""

    def __init__(self, path: str, network: storage.Path | None) -> None:
        self._path, self._network, self._looks = path, network, Looks()
        self._model: tuple[bytes, Model] | None = None

    def model(self, db: sqlite3.Connection) -> Model:
        """The file's. Its mean of all cameras is of those that it has now."""
        stored = schema.fact(db, "model")
        if not self._model or self._model[0] != stored:
            self._model = stored, schema.stored_model(db, self._path, self._network)
            change_means(self._model[1], _centred)
        return self._model[1]

    def chances(self, db: sqlite3.Connection, probe: Floats, k: int) -> tuple[Ints, Array]:
        """The people nearest to `probe`, likeliest first, and the chance that it shows each."""
        self._looks.refresh(db, probe.shape[1])
        serials, cosine = self._looks.compared(probe)
        far = max(len(serials) - _NEAREST - _EACH * k, 0)
        nearest = serials[np.argpartition(cosine, far)[far:]] if far else serials
        person, weight, looks = _looks_of_people(db, nearest)
        if not len(person):
            return person, weight
        groups = list(runs(person))
        starts = [group.start for group in groups]
        means = directions(np.add.reduceat(looks * weight[:, None], starts))
        best = np.maximum.reduceat(cosines(probe, looks)[0], starts)
        people = len(starts) * (max(len(serials) / len(person), 1) if far else 1)
        # Vectors that nobody has centred are all alike.
        usual = (
            np.median(cosine[:: len(cosine) // 4096 + 1]).clip(0, 0.99) * people / (people + FEW)
        )
        likeness = ((cosines(probe, means)[0] + best) / 2 - usual) / (1 - usual)
        weights = np.exp(SLOPE * (likeness.astype(np.float64).clip(-1, 1) - EVEN)) / people**CROWD
        order, odds = np.argsort(-likeness, kind="stable"), weights.sum() ** WHETHER
        return person[starts][order], weights[order] / weights.sum() * odds / (1 + odds)

    def release(self) -> None:
        self._looks.release()
        self._model = None


def probe_of(model: Model, crops: Any, boxes: Any, camera: str | None, **keywords: Any) -> Floats:
    """(1, width): the mean direction of one person's crops."""
    rows = model.embed(crops, boxes, camera=camera if camera in model.cameras else None, **keywords)
    if boxes is not None and len(rows) > 1:
        raise ValueError(f"find takes one person, but {len(rows)} boxes of a frame are several")
    probe = directions(directions(rows[:, : state(model).space.width]).sum(axis=0, keepdims=True))
    if not probe.any():
        raise ValueError("there is nothing to find: no crop or box has pixels of the picture")
    return probe


def _centred(means: CameraMeans) -> CameraMeans:
    offsets = means.offsets.copy()
    offsets[0] = offsets[bool(means.names) :].mean(axis=0)
    return CameraMeans(means.names, offsets, means.spread, means.lights)


def _looks_of_people(db: sqlite3.Connection, serials: Ints) -> tuple[Ints, Array, Floats]:
    """The person, weight and look of each counted visit of these looks' people, by person."""
    rows = db.execute(
        "SELECT person, shape, generation, look FROM visits CROSS JOIN looks ON visit = id "
        "WHERE counted AND person IN (SELECT person FROM looks CROSS JOIN visits ON id = visit "
        f"WHERE serial IN ({','.join(map(str, serials.tolist()))})) ORDER BY person"
    ).fetchall()
    person, shapes, generations, blobs = list(zip(*rows, strict=True)) or [()] * 4
    weight = np.frombuffer(b"".join(shapes), schema.SHAPE)["weight"]
    return np.array(person, np.int64), weight, schema.todays_looks(db, np.array(generations), blobs)

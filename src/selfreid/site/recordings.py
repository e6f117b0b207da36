"""Linked recordings as a site file."""

from __future__ import annotations

import hashlib
import os
import sqlite3
from contextlib import closing, suppress

import numpy as np
from scipy import sparse

from selfreid.embedding.linkage import directions
from selfreid.identities.evidence import Limit
from selfreid.identities.tracklets import NOBODY
from selfreid.linked import Linked
from selfreid.model import Model
from selfreid.recorded import Looks, untaught
from selfreid.site import schema
from selfreid.site.file import Entries, SiteFile
from selfreid.site.reader import Reader

_ABOUT_PEOPLE = "visits", "aliases", "apart", "cameras"


def check(path: str) -> None:
    """Refuse a file that `write` would not replace."""
    if os.path.exists(path) and os.path.getsize(path):
        with closing(Reader(path)) as reader, reader.snapshot() as db:
            _check(db, path)
        SiteFile(path, Model()).close()  # a Site may have it open, and have seen nobody yet


def write(path: str, linked: Linked, model: Model | None) -> None:
    """Make the file, or replace in one transaction all that an earlier call put in it.

    `model` is what they were linked with. If the recordings taught their own metric, which embeds
    no other picture, a model is calibrated on them.
    """
    seen, found = linked.seen, linked.recorded
    if seen and untaught(model):
        seen = found.looks(found.calibrated(model), Limit(), adapt=False)
    model = (seen and seen.model) or model or Model()
    entries = _entries(linked, seen) if seen else None
    new = not (os.path.exists(path) and os.path.getsize(path))
    file = SiteFile(path, model)
    try:
        with closing(file), file.transaction():
            if not new:
                _check(file.db, path)
                for table in (*_ABOUT_PEOPLE, "looks", "spaces"):
                    file.db.execute(f"DELETE FROM {table}")
                file.put_model(model)
                generation = schema.fact(file.db, "generation")
                file.note(origin=model.fingerprint, generation=generation + 1)
            file.db.executemany("INSERT INTO cameras (name) VALUES (?)", zip(found.cameras))
            if entries:
                file.put(entries)
            file.note(last_id=len(entries.ids) if entries else 0, linked=_digest(file.db))
    except BaseException:
        with suppress(OSError):
            if new:
                os.unlink(os.path.realpath(path))
        raise


def _check(db: sqlite3.Connection, path: str) -> None:
    if schema.fact(db, "linked") != _digest(db):
        raise ValueError(f"cannot write {path}: it holds what a Site has seen or been told")


def _digest(db: sqlite3.Connection) -> str:
    digest = hashlib.sha256()
    for table in _ABOUT_PEOPLE:
        for row in db.execute(f"SELECT * FROM {table} ORDER BY rowid"):
            digest.update(ascii(row).encode())
    return digest.hexdigest()


def _entries(linked: Linked, seen: Looks) -> Entries | None:
    """A visit for each run of one person's boxes in a track."""
    found, people = linked.recorded, linked.people
    rows = np.lexsort((found.boxes.start, found.boxes.track))
    if not len(rows := rows[people[rows] != NOBODY]):
        return None
    begins = np.diff([found.boxes.track[rows], people[rows]], prepend=NOBODY).any(axis=0)
    visit, firsts = np.cumsum(begins) - 1, rows[begins]

    tracklets, tracklet = seen.timeline.tracklets, seen.tracklet[rows]
    weight = tracklets.weight[tracklet] / np.bincount(tracklet)[tracklet]
    boxes = found.boxes.take(rows)._replace(weight=weight, velocity=tracklets.velocity[tracklet])
    count = len(firsts)
    shares = sparse.csr_array((weight, (visit, tracklet)), (count, len(seen.looks)))
    return Entries(
        np.arange(1, count + 1),
        people[firsts],
        np.ones(count, bool),
        np.zeros(count, bool),
        found.cameras,
        [str(found.named(row)["track"]) for row in firsts],
        boxes.joined(visit),
        np.zeros(count),
        directions(shares @ seen.looks),
    )

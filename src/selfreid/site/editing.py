"""A user's changes to a site: merging, splitting, forgetting and erasing.

Each is made to the settled log, noted in the journal for the file, and recalled by the linker.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from selfreid.arrays import Bools
from selfreid.site.file import SiteFile
from selfreid.site.keeper import Keeper
from selfreid.site.recall import recall
from selfreid.site.running import Running


def merge(site: Running, kept: int, gone: int) -> None:
    log, slots = site.log, site.linker.memory.slots
    if kept in slots and gone in slots:
        site.linker.rivals(slots[kept], slots[gone])
    rows = log.rows
    loose = np.isin(rows["person"], (kept, gone)) & (rows["pinned"] == 0)
    log.give(loose, pinned=rows["person"][loose], counted=True)
    log.apart -= {(kept, gone), (gone, kept)}
    site.journal.append(partial(SiteFile.bind, a=kept, b=gone))
    site.alias({gone: kept})
    _obey(site, kept)


def split(site: Running, visit: int, person: int) -> int:
    """`visit` is its id in the file. Returns its new person."""
    log, new = site.log, site.linker.memory.issuer.issue()
    rows, first = log.rows, log.find(np.array([visit]))[0]
    if len(first):
        runs = log.runs(rows["track"] == rows["track"][first])
        own = runs.rows[runs.visit == runs.visit[runs.rows == first]]
        log.give(own, person=new, pinned=new, counted=True)
    log.apart.add((person, new))
    site.journal.append(partial(SiteFile.part, visit=visit, person=person, new=new))
    _obey(site, new)
    return new


def _obey(site: Running, person: int) -> None:
    """A track that is in view as this person is no longer in question."""
    recall(site)
    for track, piece in site.recorder.pieces():
        if piece.person == person and track.person is not None:
            site.linker.commit(track)


def forget(site: Running, keeper: Keeper, person: int) -> None:
    """Unnamed stretches of their tracks go too, since those are most likely of them."""
    rows, linker = site.log.rows, site.linker
    theirs = rows["person"] == person
    tracks = rows["track"][theirs]
    theirs |= np.isin(rows["track"], tracks) & (rows["person"] == 0)
    for track, piece in site.recorder.pieces():
        if theirs[site.log.find(np.array([piece.id]))[0]].any():
            linker.discard(track)
            site.recorder.drop({piece.track})
    site.log.apart = {pair for pair in site.log.apart if person not in pair}
    site.journal.append(partial(SiteFile.forget, person=person))
    _erase(site, keeper, theirs)


def erase(site: Running, keeper: Keeper, before: float) -> None:
    site.journal.append(partial(SiteFile.erase, before=before))
    _erase(site, keeper, site.log.ended_before(before, steady=False))


def _erase(site: Running, keeper: Keeper, rows: Bools) -> None:
    keeper.remove(rows, stored=False)
    recall(site)
    site.linker.purge()
    site.paces.clear()
    site.model.forget_passers()

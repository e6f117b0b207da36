"""Setting a job from what a site holds, and taking in its result while frames have gone on."""

from __future__ import annotations

from functools import partial

import numpy as np

from selfreid.arrays import Array, Bools, Floats, Ints, among
from selfreid.embedding.linkage import directions
from selfreid.embedding.projection import Projection
from selfreid.identities.bonds import Bonds
from selfreid.identities.tracklets import Tracklets
from selfreid.learning.groups import numbered
from selfreid.model import Model
from selfreid.site import constants as c
from selfreid.site.file import SiteFile
from selfreid.site.jobs import Job, Lesson, Result
from selfreid.site.log import mapped, tracklets_of
from selfreid.site.naming import homes, named
from selfreid.site.recall import recall
from selfreid.site.running import Running

_PINNED = 1e6  # times its weight, that a tracklet counts for once a user has said who it is


def set_job(site: Running, model: bytes, taught: int | None, whole: bool) -> tuple[Job, Ints]:
    """The job and its rows' ids. It has a lesson if told how many crops were `taught` before.

    The latest tracklets are revised, with all others of their people, but for the segments that
    the linker has yet to settle, unless the log is wanted `whole`.
    """
    site.settle()
    log, linker = site.log, site.linker
    rows = log.rows
    latest = np.arange(len(rows)) >= len(rows) - c.RECENT
    revised = latest | np.isin(rows["person"], rows["person"][latest & (rows["person"] != 0)])
    if not whole:
        revised &= ~among(rows["segment"], [t.segment for t in linker.every() if t.open])
    sent = revised | (taught is not None)
    if lesson := None if taught is None else _lesson(site, taught):
        rows["fixed"][: lesson.tracklet.min()] = True
    own = rows[revised]
    tracklets = tracklets_of(own)
    job = Job(
        model,
        list(log.cameras),
        linker.scales.limit,
        linker.scales.routes,
        linker.spans.ttl,
        log.looks[sent],
        rows["person"][sent],
        np.flatnonzero(revised[sent]),
        tracklets._replace(start=own["start"] - own["ahead"], end=own["end"] - own["ahead"]),
        _bonds(own, log.apart),
        lesson,
    )
    return job, rows["id"][sent]


def _lesson(site: Running, taught: int) -> Lesson | None:
    sample, held = site.sample, site.sample.held()
    held = held[np.argsort(sample.crops["number"][held])]
    tracklet = site.log.at(sample.crops["track"][held], sample.crops["time"][held])
    held, tracklet = held[tracklet >= 0], tracklet[tracklet >= 0]
    if len(held) < c.FIRST_CROPS:
        return None
    crops, rows = sample.crops[held], site.log.rows[tracklet]
    each = Tracklets.of(rows["camera"], rows["track"], crops["time"] - rows["ahead"], crops["box"])
    return Lesson(sample.codes[: held.max() + 1], held, each, tracklet, crops["number"] > taught)


def _bonds(rows: Array, apart: set[tuple[int, int]]) -> Bonds | None:
    """What a user has said, and that a person's `fixed` rows stay together.

    People whom a user has merged may look nothing alike, so each gathers their own.
    """
    held = (rows["pinned"] != 0) | rows["fixed"] & rows["counted"] & (rows["person"] != 0)
    if not held.any():
        return None
    pairs, firsts = [np.zeros((2, 0), np.int64)], np.unique(rows["pinned"], return_index=True)[1]
    firsts = firsts[rows["pinned"][firsts] != 0]
    for a, b in (*apart, *(pair[::-1] for pair in apart)):
        sides = firsts[rows["person"][firsts] == a], np.flatnonzero(rows["person"] == b)
        pairs.append(np.reshape(np.meshgrid(*sides), (2, -1)))
    i, j = np.hstack(pairs)
    return Bonds(_chained(held, numbered(rows["person"], rows["pinned"])), (i, j))


def _chained(which: Bools, key: Ints) -> tuple[Ints, Ints]:
    """Pairs that link those of these rows that have one key."""
    rows = np.flatnonzero(which)
    rows = rows[np.argsort(key[rows], kind="stable")]
    same = np.diff(key[rows]) == 0
    return rows[:-1][same], rows[1:][same]


def take_in(site: Running, job: Job, ids: Ints, result: Result, model: Model | None) -> None:
    """`model` is that of `result`, unpacked."""
    site.settle()
    log = site.log
    rows, held = log.find(ids)
    if model:
        if result.onward is not None and result.looks is not None:
            _change_space(site, result.onward, rows, result.looks[held])
        site.model = model
        site.journal.append(partial(SiteFile.put_model, model=model, onward=result.onward))
    site.rely_on(result.appearance)
    log.rows["bias"][rows] = result.bias[held]
    rows, held = log.find(ids[job.revised])
    _regroup(site, rows, result.group[held], result.counted[held])
    recall(site)


def _change_space(site: Running, onward: Floats, rows: Ints, known: Floats) -> None:
    """`known` has the new looks of those rows. All others are carried over by `onward`."""
    log, project = site.log, Projection.exact([onward])
    looks = np.empty((len(log.rows), onward.shape[1]), np.float32)
    others = np.ones(len(looks), bool)
    looks[rows], others[rows] = known, False
    looks[others] = directions(project(log.looks[others]))
    log.replace_looks(looks)
    log.rows["bias"], log.rows["dirty"][-c.RECENT :] = np.nan, True

    def carried(total: Floats, like: Floats | None = None) -> Floats:
        like = directions(project(total[None]))[0] if like is None else like
        return like * np.linalg.norm(total)

    for track in site.linker.every():
        track.piece, track.recent = carried(track.piece), np.zeros(looks.shape[1], np.float32)
        track.before = None if track.before is None else carried(track.before)
        track.steps = 0  # its usual likeness was the old model's
    for _, piece in site.recorder.pieces():
        row = log.find(np.array([piece.id]))[0]
        piece.look = carried(piece.look, log.looks[row[0]] if len(row) else None)


def _regroup(site: Running, at: Ints, group: Ints, counted: Bools) -> None:
    log = site.log
    rows, own = log.rows, log.rows[at]
    weight = own["weight"] * np.where(own["pinned"], _PINNED, 1)
    if own["pinned"].any():
        i, j = _chained(own["pinned"] != 0, own["person"])
        group = Bonds((group[i], group[j])).classes(int(group.max()) + 1)[group]
    person, aliases = named(own["person"], weight, group, counted, site.linker.memory.issuer.issue)
    for pair in log.apart:  # what a user has said outlasts the tracklets that it was said of
        if len({aliases.get(one, one) for one in pair}) == 1:
            person = np.where(np.isin(own["person"], pair), own["person"], person)
            aliases = {old: new for old, new in aliases.items() if old not in pair}
    counted = counted | (own["pinned"] != 0)

    # A tracklet that has come since goes with the one before it, if it had the same person.
    runs, source = log.runs(np.isin(rows["track"], own["track"])), np.full(len(rows), -1)
    source[at] = np.arange(len(at))
    nearest = np.maximum.accumulate(np.where(source[runs.rows] >= 0, np.arange(len(runs.rows)), 0))
    follows = (runs.visit[nearest] == runs.visit) & (source[runs.rows[nearest]] >= 0)
    moved, new = runs.rows[follows], person[source[runs.rows[nearest[follows]]]]
    site.alias(aliases)
    log.give(moved, person=mapped(new, aliases))
    log.give(at, counted=counted)
    later = np.union1d(at, np.arange(len(rows))[-c.RECENT :])
    later = later[rows["counted"][later] & (rows["person"][later] != 0)]
    log.give(later[_second_boxes(rows[later])], counted=False)

    given, now = homes(own["given"], weight, rows["person"][at])
    retired = ~np.isin(given, rows["person"]) & (now != 0)
    retired &= np.isin(given, own["given"][own["person"] != rows["person"][at]])
    pairs = list(zip(given[retired].tolist(), now[retired].tolist(), strict=True))
    site.journal.append(partial(SiteFile.redirect, pairs=pairs))


def _second_boxes(rows: Array) -> Ints:
    """Of two that show one person in one camera at once, the one of the slighter track."""
    i, j = tracklets_of(rows).neighbours(numbered(rows["camera"], rows["person"]))
    track = numbered(rows["track"])
    weight = np.bincount(track, rows["weight"] * np.where(rows["pinned"], _PINNED, 1))[track]
    return np.where(weight[i] < weight[j], i, j)[track[i] != track[j]]

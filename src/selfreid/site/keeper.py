"""Keeping a site's file in step with its memory, and erasing from both what is past its time."""

from __future__ import annotations

import copy
import math
import threading
import time
from functools import partial

import numpy as np

from selfreid.arrays import Bools
from selfreid.identities.appearance import Appearance
from selfreid.identities.ids import Ids
from selfreid.site import constants as c
from selfreid.site import schema
from selfreid.site.file import SiteFile
from selfreid.site.recall import recall
from selfreid.site.running import Running

_COARSE = 1 << 16  # the stored last id is rounded up by so much, so that it is nobody's own
_TIDYING = 60.0  # the most seconds by which a vector outlasts `keep`
_SLACK = 1500  # rows that the log may gain before it shrinks again


class Keeper:
    """`lock` guards `site`, and is never held while the disk is waited for."""

    def __init__(self, file: SiteFile, site: Running, lock: threading.RLock, keep: float) -> None:
        self.file, self._site, self._lock, self._keep = file, site, lock, keep
        self.storing = threading.RLock()  # taken before `lock`
        self.error: str | None = None  # why the file could not be written the last time
        self.lost = 0  # tracks that left memory while the file could not be written
        self._tidied, self._most = -math.inf, c.RECENT + _SLACK
        self._means = time.monotonic(), site.model.cameras

    def restore(self) -> None:
        """Remember whom the file does."""
        site, file = self._site, self.file
        with schema.explained(file.path):
            try:
                site.linker.memory.issuer = Ids(schema.fact(file.db, "last_id"))
                if measured := schema.fact(file.db, "appearance"):  # by the last revision
                    site.rely_on(Appearance.of(np.frombuffer(measured, "<f8", 7).tolist()))
                site.log.restore(file.latest(site.log.room))
            except (KeyError, TypeError, ValueError) as error:
                raise ValueError(f"{file.path} is damaged: {error!r}") from None
            site.log.apart = set(file.db.execute("SELECT a, b FROM apart"))
        if len(rows := site.log.rows):
            now = (rows["end"] - site.behind(rows)).max()
            site.linker.clocks.resume(float(now), site.log.cameras)
            recall(site)

    def store(self, means: bool = False) -> None:
        """Write all that has changed, or raise `OSError`, keeping it for the next time."""
        site, log = self._site, self._site.log
        with self.storing:
            with self._lock:
                site.settle()
                entries, dropped, log.dropped = log.changes(), log.dropped, []
                if dropped:
                    site.journal.append(partial(SiteFile.drop, visits=dropped))
                journal, model = list(site.journal), copy.copy(site.model)
                last_id = (site.linker.memory.issuer.last // _COARSE + 1) * _COARSE
                appearance = (
                    np.hstack(site.linker.scales.evidence.appearance).astype("<f8").tobytes()
                )
            since, cameras = self._means
            means |= model.cameras != cameras or time.monotonic() - since > c.STORING_MEANS
            try:
                if journal or len(entries.ids) or means:
                    with self.file.transaction():
                        for change in journal:
                            change(self.file)
                        self.file.put(entries)
                        self.file.note(last_id=last_id, appearance=appearance)
                        if means:
                            self.file.put_model(model)
            except BaseException:
                with self._lock:
                    log.rows["dirty"][log.find(entries.ids)[0]] = True
                raise
            with self._lock:
                del site.journal[: len(journal)]
            if means:
                self._means = time.monotonic(), model.cameras
            self.file.scrub()

    def tidy(self, idle: float) -> bool:
        """Erase vectors that are past `keep`, and bound the log. Whether the file must follow.

        Time passes by the frames, or by the machine's clock once they have long been `idle`.
        """
        site, log = self._site, self._site.log
        with self.storing, self._lock:
            if len(log.rows) > self._most:
                site.settle()
                live = [piece.id for _, piece in site.recorder.pieces()]
                self.lost += log.shrink(live, desperate=bool(self.error))
                self._most = len(log.rows) + _SLACK
                self._prune()
            now = site.now + idle * (idle > _TIDYING)
            before, step = now - self._keep, min(self._keep / 20, _TIDYING)
            if not (idle and math.isfinite(before) and abs(now - self._tidied) >= step):
                return False
            self._tidied = now
            if idle > _TIDYING:
                site.linker.expire(now, idle=True)
                site.ageing.tell(site.model, now, idle=True)
            site.settle()
            self._expire(before)
            site.journal.append(partial(SiteFile.expire, before=before))
            return True

    def _expire(self, before: float) -> None:
        site, log = self._site, self._site.log
        old = log.ended_before(before, steady=True)
        unwritten = np.isin(log.rows["track"], log.rows["track"][old & log.rows["dirty"]])
        if self.error:
            self.lost += len(np.unique(log.rows["track"][old & unwritten]))
        if (old := old & (~unwritten | bool(self.error))).any():
            self.remove(old, stored=True)
        held, aheads = site.sample.held(), np.append(log.rows["ahead"], np.inf)
        held = held[site.sample.crops["time"][held] - aheads[:-1].max(initial=0) < before]
        if len(crops := site.sample.crops[held]):
            ahead = aheads[log.at(crops["track"], crops["time"])]
            site.sample.erase(held[crops["time"] - ahead < before])

    def remove(self, which: Bools, stored: bool) -> None:
        """Drop these rows of the settled log, and their crops. They may stay `stored`."""
        site, log = self._site, self._site.log
        crops, held = site.sample.crops, site.sample.held()
        held = held[np.isin(crops["track"][held], log.rows["track"][which])]
        rows = log.at(crops["track"][held], crops["time"][held])
        site.sample.erase(held[np.append(which, True)[rows]])
        if not stored:
            log.dropped += log.rows["id"][which & log.rows["stored"]].tolist()
        log.remove(which)
        self._prune()

    def _prune(self) -> None:
        site, log = self._site, self._site.log
        gone = np.setdiff1d(np.fromiter(log.tracks, np.int64), log.rows["track"])
        for track in gone.tolist():
            del log.tracks[track]
        site.recorder.drop(set(gone.tolist()))
        site.sample.erase(np.flatnonzero(np.isin(site.sample.crops["track"], gone)))

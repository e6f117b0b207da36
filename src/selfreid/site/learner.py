"""When a site learns and revises, and seeing each job through."""

from __future__ import annotations

import copy
import math
import threading
from collections.abc import Callable

from selfreid.model import Model
from selfreid.site import constants as c
from selfreid.site.jobs import Job, Result, packed, unpacked
from selfreid.site.revising import set_job, take_in
from selfreid.site.running import Running
from selfreid.site.student import Student
from selfreid.state import state


class Learner:
    """Jobs fall due as the site's data grows, so their cost stays a share of it.

    `lock` guards `site`, and is held only to set a job and to take in its result.
    """

    def __init__(self, site: Running, lock: threading.RLock, apart: bool) -> None:
        self._site, self._lock, self._student = site, lock, Student() if apart else None
        self._busy, self._changes, self._closed = threading.Lock(), 0, False
        self._taught = self._tried = 0  # crops seen when a model was last adopted, and tried
        self._learned_at = self._revised_at = -math.inf
        self._revised, self._size = site.recorder.last_id, 0
        self._unsettled = False  # whether the last job failed, or left out tracks in question
        self._learns = state(site.model).settings.calibrates
        self._needed = max(c.FIRST_CROPS, _crops_of(site.model) / 2)

    @property
    def lesson_due(self) -> bool:
        site = self._site
        if site.sample.seen - self._tried < self._needed or not self._learns:
            return False
        return self._tried < c.CROPS or abs(site.now - self._learned_at) >= c.RELEARNING

    @property
    def due(self) -> bool:
        site = self._site
        fresh = site.recorder.last_id - self._revised
        wait = max(c.REVISING, self._size / c.REVISED_A_SECOND)
        if not fresh:
            return False
        if self._revised_at == -math.inf:
            self._revised_at = site.now
        enough = fresh >= max(c.FIRST_TRACKLETS, c.REVISED_SHARE * self._size)
        return enough or abs(site.now - self._revised_at) >= wait or self.lesson_due

    @property
    def behind(self) -> bool:
        """Whether anything has been seen since the last revision."""
        return self._site.recorder.last_id > self._revised

    def run(self, insist: bool = False, wait: bool = True) -> None:
        """Do a job. It has a lesson if one is due or, to `insist`, if any crop is new."""
        if not self._busy.acquire(wait):
            return
        try:
            while not self._closed and not self._attempt(insist) and insist:
                pass
        finally:
            self._site.sample.lent = False
            self._busy.release()

    def _attempt(self, insist: bool) -> bool:
        """False if a user's change has made the result stale."""
        site = self._site
        model = packed(copy.copy(site.model))
        with self._lock:
            sample, changes, tried = site.sample, self._changes, self._tried
            lesson = self.lesson_due or (insist and sample.seen > self._tried and self._learns)
            job, ids = set_job(site, model, self._taught if lesson else None, insist)
            self._revised, self._size = site.recorder.last_id, len(job.revised)
            self._unsettled = any(track.open for track in site.linker.every())
            self._revised_at, sample.lent = site.now, lesson
            if lesson:
                self._tried, self._learned_at = sample.seen, site.now
                self._needed = max(c.FIRST_CROPS, c.GROWTH * len(sample))
        try:
            result = self._study(job)
        except Exception:
            self._unsettled = True
            if changes == self._changes:
                raise
        better = unpacked(result.model) if changes == self._changes and result.model else None
        with self._lock:
            if changes != self._changes:
                self._tried, self._unsettled = min(self._tried, tried), True
                self.cancel()  # its process may have started since
                return False
            take_in(site, job, ids, result, better)
            self._taught = self._taught if result.onward is None else self._tried
        return True

    def _study(self, job: Job) -> Result:
        if self._student:
            return self._student.study(job)
        from selfreid.site.study import study

        return study(job)

    def finish(self, run: Callable[[bool], None]) -> None:
        """Wait for the job under way, and `run` another if anything has been seen since."""
        with self._busy:
            behind = self.behind or self._unsettled
        if behind:
            run(True)

    def cancel(self) -> None:
        """Drop any job under way, and the process that has had a copy of people's looks."""
        with self._lock:
            self._changes += 1
            if self._student:
                self._student.stop()

    def close(self) -> None:
        self._closed = True
        self.cancel()


def _crops_of(model: Model) -> int:
    return min(int(state(model).report.get("crops", 0)), c.CROPS)

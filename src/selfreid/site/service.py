"""The life of an open site: its parts, the threads that store and learn, and closing it."""

from __future__ import annotations

import copy
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from selfreid.identities.evidence import Limit
from selfreid.identities.linker import Spans
from selfreid.identities.routes import Routes
from selfreid.io import storage
from selfreid.model import Model
from selfreid.site import constants as c
from selfreid.site import schema
from selfreid.site.answers import Answers
from selfreid.site.file import SiteFile
from selfreid.site.keeper import Keeper
from selfreid.site.learner import Learner
from selfreid.site.running import Running

_THREAD = "selfreid.site."


class SiteWarning(UserWarning):
    """A site cannot write its file, or cannot learn. Matching goes on, and it tries again."""


class Service:
    """`lock` guards `site`. `warnings` are for the user's next call to raise."""

    def __init__(
        self,
        path: storage.Path,
        given: Model | None,
        keep: float,
        learn: str,
        limit: Limit,
        routes: Routes,
        spans: Spans,
    ) -> None:
        self.lock, self._learn, self._owner = threading.RLock(), learn, os.getpid()
        self._given = given  # whose network, if it has one, the stored model shares
        self._closed, self._wake, self._arrived = threading.Event(), threading.Event(), 0.0
        with ExitStack() as held:
            file = SiteFile(path, Model() if given is None else copy.copy(given))
            held.callback(file.close)
            self.site = Running(_model_of(file, given), limit, routes, spans, file.last_visit())
            self.warnings: list[Any] = self.site.linker.clocks.warnings
            self.keeper = Keeper(file, self.site, self.lock, keep)
            self.keeper.restore()
            # The executable of a frozen program is no Python, but that program again.
            apart = learn == "background" and not getattr(sys, "frozen", False)
            self.learner = Learner(self.site, self.lock, apart)
            self.answers = held.enter_context(Answers(path))
            self._held = held.pop_all()
        self._start(self._keep_storing)
        if learn == "background":
            self._start(self._keep_learning)

    def check(self) -> None:
        if self._closed.is_set():
            raise ValueError("this Site has been closed")
        if os.getpid() != self._owner:
            raise RuntimeError(
                "a Site belongs to the process that opened it: open it after forking"
            )

    def attend(self) -> None:
        """After a frame that was looked at."""
        self._arrived = time.monotonic()
        if self._learn != "never" and self.learner.due:
            if self._learn == "inline":
                self._study()
            else:
                self._wake.set()

    def store(self) -> None:
        """Bring the file up to date if it can be written. If not, say so once."""
        keeper = self.keeper
        with keeper.storing:
            failing = keeper.error is not None
            self._try_storing()
            idle = time.monotonic() - self._arrived if self._arrived else 0
            if keeper.tidy(idle) and not keeper.error:
                self._try_storing()
        if keeper.error and not failing:
            self._warn(f"cannot write the site file, so its log is behind: {keeper.error}")
        elif keeper.lost and not keeper.error:
            self._warn(f"{keeper.lost:,} tracks were lost while the site file was not written")
            keeper.lost = 0

    def _try_storing(self) -> None:
        try:
            self.keeper.store()
            self.keeper.error = None
        except Exception as error:
            self.keeper.error = str(error)

    @contextmanager
    def editing(self) -> Iterator[Running]:
        """For a user's change, which is in the file by the end, or else raises `OSError`."""
        self.check()
        with self.keeper.storing:
            self.store()
            with self.lock:
                self.site.settle()
                yield self.site
                self.learner.cancel()
            self.answers.release()
            self.keeper.store()

    def close(self, finish: bool) -> None:
        """The log is written first, so that an impatient kill loses nothing."""
        if os.getpid() != self._owner:
            return
        with self.lock:
            if self._closed.is_set():
                return
            self._closed.set()
            self.site.end_all()
        self._wake.set()
        try:
            self.store()
            if finish and self._learn != "never":
                self.learner.finish(self._study)
        finally:
            self.learner.close()
            with self.keeper.storing, self._held:
                self.keeper.store(means=bool(self._arrived))

    def abandon(self) -> None:
        """Close a site that nobody holds. The collector may find that in one of its own threads."""
        if threading.current_thread().name.startswith(_THREAD):
            threading.Thread(target=self.close, args=(False,)).start()
        else:
            self.close(finish=False)

    def _study(self, wait: bool = False) -> None:
        try:
            self.learner.run(wait=wait)
        except Exception as error:
            self._warn(f"the site could not learn or revise, and goes on as it was: {error!r}")

    def _keep_storing(self) -> None:
        while not self._closed.wait(c.RETRYING if self.keeper.error else c.STORING):
            with self.keeper.storing:
                if not self._closed.is_set():
                    self.store()

    def _keep_learning(self) -> None:
        """What was seen last is revised even if no more frames come."""
        while not self._closed.is_set():
            woken = self._wake.wait(c.REVISING)
            self._wake.clear()
            quiet = not woken and time.monotonic() - self._arrived >= c.REVISING
            if not self._closed.is_set() and (self.learner.behind if quiet else self.learner.due):
                self._study()

    def _start(self, work: Callable[[], None]) -> None:
        threading.Thread(target=work, name=_THREAD + work.__name__, daemon=True).start()

    def _warn(self, message: str) -> None:
        with self.lock:
            self.warnings.append(SiteWarning(message))


def _model_of(file: SiteFile, given: Model | None) -> Model:
    """The file's own. A program may go on passing the one that the site began with."""
    with schema.explained(file.path):
        model, origin = schema.stored_model(file.db, file.path), schema.fact(file.db, "origin")
    if given is not None and given.fingerprint not in (origin, model.fingerprint):
        raise ValueError(
            f"{file.path} began with another model, and has learned from there: "
            "open it without model=, or start a new file"
        )
    return model

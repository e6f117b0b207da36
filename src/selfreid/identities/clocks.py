"""One steady time for a site, from cameras whose clocks may be wrong, step or glitch."""

from __future__ import annotations

import time as system
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from selfreid.identities import constants as c

_LATEST = 1e11  # seconds: the year 5138, but only 1973 in milliseconds
_FRAME_MILLISECONDS = 16, 250
_STEADY_FRAMES = 25
_LEAP_FRAMES, _LEAP_ALONE, _LEAP_AMONG = 3, 1.0, 60.0  # for which a leap must last to be believed
_REAL_TIME = 10.0  # seconds for which a camera must keep pace with the machine to count as live


class ClockWarning(UserWarning):
    """A camera's clock is wrong or has stepped. Linking goes on, and allows for it."""


def check_seconds(time: float) -> float:
    if abs(time) > _LATEST:
        raise ValueError(f"time must be in seconds, but {time:g} looks like milliseconds or less")
    return time


@dataclass
class Clock:
    """One camera's. Its times less `offset` are the site's."""

    offset: float
    last: float | None = None  # its latest frame, by the site's time
    step: float | None = None  # the usual time between its frames
    steady: int = 0  # frames that followed each other at that step, with a track going on
    before: float | None = None  # the offset before its last step
    arrived: float = 0.0  # when its latest frame did, by the machine's steady clock
    paced: float = 0.0  # for how long it has kept pace with that


@dataclass
class _Leap:
    """A camera that has gone far ahead of the site: after a quiet spell, or by mistake."""

    camera: str
    start: float
    first_sight: bool
    frames: int = 1


class Clocks:
    """`now` is the latest time that can be believed, and nobody expires by any other.

    Time never runs far back, so that is a step. A leap ahead is one too if a track goes on across
    it, if the machine's clock shows it, or if another camera stays behind. `rewind(since, seconds)`
    is then called to move back what was stamped in the meantime.
    """

    def __init__(self, ttl: float, learned: dict[str, float]) -> None:
        self.now: float | None = None
        self.cameras: dict[str, Clock] = {}
        self.warnings: list[ClockWarning] = []
        self.learned, self._far = learned, min(max(ttl / 2, 5), c.LEAP)
        self._leap: _Leap | None = None

    def resume(self, now: float, cameras: Iterable[str]) -> None:
        """Go on from a time that was stored."""
        self.now = now
        self.cameras = {name: Clock(self.learned.get(name, 0.0)) for name in cameras}

    def relearn(self, learned: dict[str, float]) -> dict[str, float]:
        """Take other learned offsets. Returns how far each camera's times move back."""
        moves = {name: learned.get(name, 0) - self.learned.get(name, 0) for name in self.cameras}
        for name, clock in self.cameras.items():
            clock.offset += moves[name]
            clock.last = None if clock.last is None else clock.last - moves[name]
            clock.before = None if clock.before is None else clock.before + moves[name]
        if any(moves.values()):
            lasts = [clock.last for clock in self.cameras.values() if clock.last is not None]
            if self._leap:
                self._leap.start -= moves[self._leap.camera]
            else:
                self.now = max(lasts, default=self.now)
        self.learned = learned
        return moves

    def check(self, camera: str, time: float, timeout: float) -> None:
        """Refuse times that are not in seconds."""
        clock, (low, high) = self.cameras.get(camera), _FRAME_MILLISECONDS
        check_seconds(time)
        if clock and clock.step and clock.steady >= _STEADY_FRAMES and clock.last is not None:
            step = time - clock.offset - clock.last
            if max(low, timeout) < step < high and abs((clock.step + 15) % 30 - 15) > 1:
                raise ValueError(
                    f"time must be in seconds, but the frames of camera {camera!r} are {step:g} "
                    "apart, which looks like milliseconds; if it is that slow, raise track_timeout"
                )

    def read(
        self, camera: str, time: float, goes_on: bool, rewind: Callable[[float, float], None]
    ) -> float:
        """The site's time for a frame. `goes_on` if it shares a track with the camera's last."""
        first_sight = camera not in self.cameras
        if first_sight:
            self.cameras[camera] = Clock(self.learned.get(camera, 0.0))
        clock, arrived = self.cameras[camera], system.monotonic()
        self.now = time - clock.offset if self.now is None else self.now
        ahead = 0.0 if clock.last is None else time - clock.offset - clock.last
        if ahead > self._far or ahead < -2 * c.SKEW:  # frames may be lost, but not made again
            waited, far = arrived - clock.arrived, abs(ahead) > self._far
            if (
                far
                and clock.before is not None
                and abs(time - clock.before - self.now) <= self._far
            ):
                clock.offset, clock.before = clock.before, None
            elif goes_on and (clock.step or self._far) < self._far / 10:
                self._correct(camera, ahead - (clock.step or 0))
            elif clock.paced > _REAL_TIME and not 0 < ahead < waited + self._far:
                self._correct(camera, ahead - waited)
        if (behind := self.now - (time - clock.offset)) > self._far:
            self._correct(camera, -behind - (clock.step or 0))
        self._advance(camera, time - clock.offset, first_sight, rewind)
        time -= clock.offset
        self._pace(clock, time, arrived, goes_on)
        return time

    def horizon(self, camera: str, time: float) -> float:
        """The time from which this camera counts who is too long gone to be matched."""
        unknown = self._leap and self._leap.camera == camera and self._leap.first_sight
        return (self.now or 0) if unknown else time

    def plain(self, time: float) -> float:
        """The site's time for one that came from no camera."""
        return time - min((clock.offset for clock in self.cameras.values()), key=abs, default=0)

    def _advance(
        self, camera: str, time: float, first_sight: bool, rewind: Callable[[float, float], None]
    ) -> None:
        assert self.now is not None
        leap, near = self._leap, time - self.now <= self._far
        if leap and leap.camera == camera and time >= leap.start - self._far:
            leap.frames += 1
            long = _LEAP_ALONE if len(self.cameras) == 1 else _LEAP_AMONG
            if leap.frames < _LEAP_FRAMES or time - leap.start < long:
                return
            if leap.first_sight:  # the others are silent, but its own clock still shows time pass
                rewind(leap.start, (error := leap.start - self.now))
                self.cameras[camera].offset += error
                self._leap = None
                return
            self.now = leap.start
        elif leap and time >= leap.start - self._far:
            self.now = min(leap.start, time)
        elif leap:  # it was a mistake
            rewind(leap.start, (error := leap.start - self.now))
            if leap.camera != camera and near:
                self._correct(leap.camera, error)
            else:
                self._warn(leap.camera, error)
            self.cameras[leap.camera].last = self.now
        self._leap = _Leap(camera, time, first_sight) if time - self.now > self._far else None
        if not self._leap:
            self.now = max(self.now, time)

    def _pace(self, clock: Clock, time: float, arrived: float, goes_on: bool) -> None:
        if clock.last is not None and (step := time - clock.last) > 0:
            steady = goes_on and clock.step and abs(step - clock.step) < 0.2 * step
            clock.steady = clock.steady + 1 if steady else 0
            clock.step = step if clock.step is None else min(step, 1.5 * clock.step)
            waited = arrived - clock.arrived
            clock.paced = clock.paced + min(step, waited) if abs(step - waited) < 1 else 0
        clock.last, clock.arrived = time, arrived

    def _correct(self, camera: str, error: float) -> None:
        clock = self.cameras[camera]
        clock.offset, clock.before = clock.offset + error, clock.offset
        self._warn(camera, error)

    def _warn(self, camera: str, error: float) -> None:
        way = "ahead of" if error > 0 else "behind"
        self.warnings.append(
            ClockWarning(f"the clock of camera {camera!r} is {abs(error):,.0f} s {way} the site's")
        )

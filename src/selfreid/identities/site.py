"""Where a person can be: which cameras overlap, and how long it takes to get between them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from selfreid.identities.checks import duration, label

SKEW = 1.0  # seconds by which two cameras' clocks may differ


class Site:
    """`transit` has the least and most seconds from leaving one camera to entering another.

    `overlapping` has groups of cameras that can see one person at once, or is True if all can.
    """

    def __init__(self, transit: Any, overlapping: Any) -> None:
        if not isinstance(transit, Mapping | None):
            raise TypeError("transit must be a dict, such as {('door', 'hall'): (2, 60)}")
        self.transit = {_route(pair): _times(times) for pair, times in (transit or {}).items()}
        self._all = overlapping is True
        self._groups = (
            [] if overlapping is None or isinstance(overlapping, bool) else _groups(overlapping)
        )
        self._member: dict[str, set[int]] = {}
        for number, group in enumerate(self._groups):
            for camera in group:
                self._member.setdefault(camera, set()).add(number)

    def overlap(self, a: str, b: str) -> bool:
        """Whether two tracks of these cameras can show one person at once."""
        if a == b:
            return False
        return self._all or (
            a in self._member and not self._member[a].isdisjoint(self._member.get(b, ()))
        )

    def allows(self, seen: Mapping[str, float], camera: str, start: float, slack: float) -> bool:
        """Whether someone last `seen` at these times by these cameras can enter at `start`.

        Another camera may still see them for `slack` seconds, since clocks differ.
        """
        for other, time in seen.items():
            if other == camera and time >= start:
                return False
            if self.overlap(other, camera):
                continue
            if time > start + slack:
                return False
            if times := self.transit.get((other, camera)):
                if times[0] > 0 and start - time < times[0]:
                    return False
                if start - time > times[1] and time == max(seen.values()):
                    return False
        return True

    def fields(self) -> dict[str, Any]:
        """For `storage.write`."""
        routes = [[*pair, *times] for pair, times in self.transit.items()]
        return {"transit": routes, "overlapping": self._all or self._groups}


def slack(length: float) -> float:
    """For how much of a track's `length` in seconds another camera may seem to see its person."""
    return min(SKEW, length / 2) if length > 0 else -1e-6


def _route(pair: Any) -> tuple[str, str]:
    if not isinstance(pair, tuple) or len(pair) != 2:
        raise ValueError(f"each key of transit must be (from camera, to camera), not {pair!r}")
    return label(pair[0], "transit's camera"), label(pair[1], "transit's camera")


def _times(times: Any) -> tuple[float, float]:
    if not isinstance(times, tuple | list) or len(times) != 2:
        raise ValueError(f"each value of transit must be (least, most) seconds, not {times!r}")
    least = duration(times[0] or 0, "transit's least time")
    return least, duration(times[1], "transit's most time", least)


def _groups(overlapping: Any) -> list[list[str]]:
    groups: list[Any] = list(overlapping) if isinstance(overlapping, Iterable) else [None]
    if not all(isinstance(group, tuple | list | set | frozenset) for group in groups):
        raise ValueError(
            "overlapping must be True or groups of cameras, such as [('door', 'hall')], "
            f"not {overlapping!r}"
        )
    return [sorted(label(camera, "overlapping's camera") for camera in group) for group in groups]

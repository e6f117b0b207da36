"""Where a person can be: which cameras overlap, and how long it takes to get between them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from selfreid._kernels import link
from selfreid.identities.checks import duration, label


class Site(link.Routes):
    """The routes that the keywords `transit` and `overlapping` of `Identities` describe."""

    def __init__(self, transit: Any, overlapping: Any) -> None:
        if not isinstance(transit, Mapping | None):
            raise TypeError("transit must be a dict, such as {('door', 'hall'): (2, 60)}")
        routes = {_route(pair): _times(times) for pair, times in (transit or {}).items()}
        self._groups = (
            [] if overlapping is None or isinstance(overlapping, bool) else _groups(overlapping)
        )
        member: dict[str, set[int]] = {}
        for number, group in enumerate(self._groups):
            for camera in group:
                member.setdefault(camera, set()).add(number)
        super().__init__(routes, member, overlapping is True)

    def fields(self) -> dict[str, Any]:
        """For `storage.write`."""
        routes = [[*pair, *times] for pair, times in self.transit.items()]
        return {"transit": routes, "overlapping": self.all_overlap or self._groups}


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

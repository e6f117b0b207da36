from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, TypeAlias, TypeVar

from selfreid.arrays import Array, Bools, Floats, Ints

_Sighting = TypeVar("_Sighting")
_Visit: TypeAlias = tuple[float, float, str, int]

MAX_VIEWS: int

class Limits:
    loosest: float
    def __init__(
        self, within: float, between: float, shifts: dict[tuple[str, str], float], loosest: float
    ) -> None: ...

class Routes:
    transit: dict[tuple[str, str], tuple[float, float]]
    all_overlap: bool
    def __init__(
        self,
        transit: dict[tuple[str, str], tuple[float, float]],
        groups: dict[str, set[int]],
        all_overlap: bool,
    ) -> None: ...

class Memory:
    people: Mapping[int, object]
    looks: Array
    last_id: int
    def __init__(self, width: int, bias_of: Callable[[Floats], Floats]) -> None: ...
    def latest_directions(self, numbers: Iterable[int], camera: str) -> Floats: ...

class Linker(Generic[_Sighting]):
    def __init__(
        self,
        memory: Memory,
        routes: Routes,
        among: Callable[[float], Limits],
        spans: tuple[float, float, float, int],
        too_far: float,
        sighting: type[_Sighting],
        drifts: Mapping[str, Any] | None,
    ) -> None: ...
    def frame(
        self,
        camera: str,
        names: list[int | str],
        rows: Floats,
        width: int,
        usable: Bools,
        clean: Bools,
        time: float,
    ) -> list[_Sighting]: ...
    def end_track(self, camera: str, name: int | str) -> _Sighting: ...
    def merge(self, keep: int, other: int) -> None: ...
    def forget(self, number: int) -> None: ...
    def make_room(self, extra: int) -> None: ...
    def expire(self, time: float, camera: str | None) -> None: ...

class Groups:
    count: int
    def __init__(
        self, directions: Floats, bias: Floats, visits: list[_Visit], routes: Routes
    ) -> None: ...
    def propose(self, distances: Floats, start: int, limit: float) -> None: ...
    def join(self, limits: Limits) -> None: ...
    def visits(self) -> list[list[_Visit]]: ...

def columns(memory: Memory) -> tuple[list[str], dict[str, Array]]: ...
def restore(
    memory: Memory,
    cameras: list[str],
    views: Ints,
    looks: Array,
    bias: Floats,
    seen: Ints,
    times: Array,
) -> None: ...

from selfreid.arrays import Array, Floats, Ints

MAX_ENTRIES: int

class Index:
    capacity: int
    dim: int
    rows: Floats
    bias: Floats
    owners: Array
    def __init__(
        self, form: tuple[int, int, bool, float], capacity: int, rows: Floats | None = None
    ) -> None: ...
    def write(self, rows: Floats, bias: Floats | None, at: int) -> bool: ...
    def erase(self, entry: int) -> None: ...
    def search(
        self,
        probes: Floats,
        k: int,
        used: int,
        part: int = 0,
        per_key: float = 1,
        among: Array | None = None,
    ) -> tuple[Ints, Floats] | None: ...

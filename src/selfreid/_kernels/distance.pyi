from selfreid.arrays import Array, Bytes, Floats

def is_matrix(array: object, width: int | None) -> bool: ...
def classify(form: tuple[int, int, bool, float], rows: Floats, states: Bytes) -> int: ...
def digest(rows: Floats, key: Array, out: Array) -> None: ...
def distances(
    form: tuple[int, int, bool, float],
    probes: Floats,
    gallery: Floats,
    bias: Floats | None,
    out: Floats,
    start: int,
    stop: int,
    part: int = 0,
) -> bool: ...

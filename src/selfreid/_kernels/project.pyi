from selfreid.arrays import Array, Bools, Bytes, Floats, Ints

COLUMN_MULTIPLE: int
GROUP_INPUTS: int

def quantised(codes: Bytes, weights: Array, scales: Floats, out: Floats) -> None: ...
def exact(values: Floats, weights: Floats, out: Floats) -> None: ...
def sketch(codes: Bytes, blocks: Ints, scales: Floats, out: Floats) -> None: ...
def scaled(codes: Bytes, blocks: Ints, scales: Floats, out: Floats) -> None: ...
def centre(
    rows: Floats,
    offsets: Floats,
    which: Ints | None,
    common: int,
    usable: Bools,
    width: int,
    unit: bool,
) -> None: ...

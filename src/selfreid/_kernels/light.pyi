from selfreid.arrays import Array, Bools, Floats, Ints

def read(codes: Array, runs: Ints, varied: int, matrix: Floats) -> Floats: ...
def mark(
    rows: Floats,
    width: int,
    readings: Floats,
    lights: Floats,
    which: Ints,
    usable: Bools,
    ramps: Floats,
    scale: float,
) -> None: ...

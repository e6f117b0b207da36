from selfreid.arrays import Array, Bools, Bytes, Ints

MAX_SIDE: int

def boxes(images: Bytes, places: Ints, bgr: bool, out: Bytes, usable: Bools) -> None: ...
def place(
    given: Array, sized: bool, centred: bool, height: int, width: int, out: Ints
) -> float: ...

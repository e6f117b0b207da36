from selfreid.arrays import Array, Ints

def rank(
    distances: Array,
    order: Ints,
    first: Ints,
    last: Ints,
    probe_cameras: Ints,
    gallery_cameras: Ints,
    ranks: Ints,
    precisions: Array,
) -> None: ...

"""Which CPU levels this machine runs. Built for the baseline only."""

cdef extern from "simd.h":
    const char *upper_level()


def levels():
    """The names of the levels that run here, slowest first."""
    cdef const char *upper = upper_level()
    return ("baseline",) if upper == NULL else ("baseline", upper.decode("ascii"))

"""The quickest of several timings, for comparing a kernel with the machine's limits."""

import timeit

import numpy as np


def seconds(call):
    repeats = max(1, int(0.005 / min(timeit.repeat(call, number=1, repeat=2))))
    return min(timeit.repeat(call, number=repeats, repeat=9)) / repeats


def reading(size):
    """Seconds to read this many bytes, from whichever cache holds them."""
    return seconds(np.ones(size, np.uint8).max)

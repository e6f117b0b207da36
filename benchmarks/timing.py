"""The quickest of several timings."""

import timeit


def seconds(call):
    repeats = max(1, int(0.005 / min(timeit.repeat(call, number=1, repeat=2))))
    return min(timeit.repeat(call, number=repeats, repeat=9)) / repeats

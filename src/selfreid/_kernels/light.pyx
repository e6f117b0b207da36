"""Reading the light from a descriptor's codes, and marking embeddings by it."""

cimport numpy as cnp
from libc.math cimport INFINITY, logf, sqrtf
from libc.stdint cimport int64_t, uint8_t

from selfreid._kernels.arrays cimport ROWS_APART, STRIDED, WRITTEN, View, new_matrix, row, view
from selfreid._kernels.projecting.centre cimport normalise

cnp.import_array()

cdef enum:
    MOST_RUNS = 32
    LONGEST_RUN = 1 << 15  # whose squares add up within an int


def read(codes, runs, Py_ssize_t varied, matrix):
    """New float32 rows: a value for each of int64 `runs` (start, stop) of codes, times `matrix`.

    That of each of the first `varied` runs is the log of 1 + its variance. The others' is the mean.
    """
    cdef View x = view(codes, "B", 2, ROWS_APART), spans = view(runs, "lq", 2, 0)
    cdef View weights = view(matrix, "f", 2, 0)
    cdef Py_ssize_t i, j, k, length, count = spans.shape[0], columns = weights.shape[1]
    cdef const int64_t *span
    cdef const uint8_t *run
    cdef int total, squares
    cdef float value
    cdef float *out
    if spans.shape[1] != 2 or not weights.shape[0] == count <= MOST_RUNS:
        raise ValueError("shapes do not match")
    for k in range(count):
        span = <int64_t *>row(&spans, k)
        if not 0 <= span[0] < span[1] <= min(x.shape[1], span[0] + LONGEST_RUN):
            raise ValueError("a run is out of range")
    result = new_matrix(x.shape[0], columns, cnp.NPY_FLOAT32)
    cdef View y = view(result, "f", 2, WRITTEN)
    with nogil:
        for i in range(x.shape[0]):
            out = <float *>row(&y, i)
            for j in range(columns):
                out[j] = 0
            for k in range(count):
                span = <int64_t *>row(&spans, k)
                run, length = <uint8_t *>row(&x, i) + span[0], span[1] - span[0]
                total = squares = 0
                for j in range(length):
                    total += run[j]
                    squares += run[j] * run[j]
                value = <float>total / length
                if k < varied:
                    value = logf(1 + <float>max(<double>squares / length - value * value, 0))
                for j in range(columns):
                    out[j] += value * (<float *>row(&weights, k))[j]
    return result


def mark(rows, Py_ssize_t width, readings, lights, which, usable, ramps, float scale):
    """Write three marks, each `scale` times 0 to 1, in the last of the first `width` columns.

    Each row of `lights` is a reading, a doubt and a change. The first mark is the distance from
    ``lights[which[i]]``, or from the nearest if that is 0, on the ramp from ``ramps[0]`` to
    ``ramps[1]``, with the doubt added to its square. The second is a row's first reading, from
    ``ramps[2]`` to ``ramps[3]``. The third is that light's change. The columns before the marks
    are brought back to unit length.
    """
    cdef View y = view(rows, "f", 2, ROWS_APART | WRITTEN), x = view(readings, "f", 2, 0)
    cdef View known = view(lights, "f", 2, 0), choices = view(which, "lq", 1, STRIDED)
    cdef View kept = view(usable, "?", 1, 0), ends = view(ramps, "f", 1, 0)
    cdef Py_ssize_t i, j, k, chosen, count = x.shape[1]
    cdef const float *end = <float *>ends.data
    cdef const float *reading
    cdef const float *light
    cdef float square, stray, least, change = 0
    cdef float *out
    if not (
        3 < width <= y.shape[1] and 0 < count == known.shape[1] - 2 and ends.shape[0] == 4
        and y.shape[0] == x.shape[0] == choices.shape[0] == kept.shape[0]
    ):
        raise ValueError("shapes do not match")
    with nogil:
        for i in range(y.shape[0]):
            chosen = (<int64_t *>row(&choices, i))[0]
            if not 0 <= chosen < known.shape[0]:
                raise ValueError("a row names a light that does not exist")
            if not kept.data[i]:
                continue
            out, reading, least = <float *>row(&y, i), <float *>row(&x, i), INFINITY
            for k in range(chosen, chosen + 1 if chosen else known.shape[0]):
                light, square = <float *>row(&known, k), 0
                for j in range(count):
                    square += (reading[j] - light[j]) * (reading[j] - light[j])
                stray = ramp(sqrtf(square), end[0], end[1])
                if (square := stray * stray + light[count]) < least:
                    least, change = square, light[count + 1]
            normalise(out, width - 3)
            out[width - 3] = scale * ramp(sqrtf(least), 0, 1)
            out[width - 2] = scale * ramp(reading[0], end[2], end[3])
            out[width - 1] = scale * ramp(change, 0, 1)


cdef inline float ramp(float value, float start, float stop) noexcept nogil:
    """0 up to `start`, and 1 from `stop` on or for NaN."""
    cdef float share = (value - start) / (stop - start)
    return 0 if share <= 0 else share if share < 1 else 1

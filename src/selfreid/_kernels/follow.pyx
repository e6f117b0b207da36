"""Arithmetic on a frame's few boxes and vectors, where calling NumPy would cost more."""

from libc.stdint cimport int64_t

from selfreid._kernels.simd cimport LANES, f32v, load_f32, splat_f32

include "view.pxi"
include "linking/dots.pxi"


def strike_covered(places, double share, clear):
    """Unset bool `clear` for each int64 box (n, 4) of which another covers more than `share`."""
    cdef View boxes = view(places, "lq", 2, 0), found = view(clear, "?", 1, WRITTEN)
    cdef const int64_t *a
    cdef const int64_t *b
    cdef double limit, across, down
    cdef Py_ssize_t i, j
    if boxes.shape[1] != 4 or found.shape[0] != boxes.shape[0]:
        raise ValueError("shapes do not match")
    for i in range(boxes.shape[0]):
        a = <int64_t *>row(&boxes, i)
        limit = share * (<double>a[2] - a[0]) * (<double>a[3] - a[1])
        for j in range(boxes.shape[0]):
            b = <int64_t *>row(&boxes, j)
            if b[0] >= a[2] or b[2] <= a[0] or i == j:
                continue
            across = <double>min(a[2], b[2]) - max(a[0], b[0])
            down = <double>min(a[3], b[3]) - max(a[1], b[1])
            if across > 0 and down > 0 and across * down > limit:
                found.data[i] = False
                break


def directions(rows, out):
    """Fill `out` with float32 `rows` (n, width) at unit length. A row of zeros stays so."""
    cdef View source = view(rows, "f", 2, 0), target = view(out, "f", 2, WRITTEN)
    cdef Py_ssize_t i, width = source.shape[1]
    if source.shape[0] != target.shape[0] or width != target.shape[1]:
        raise ValueError("shapes do not match")
    for i in range(source.shape[0]):
        write_direction(<float *>row(&source, i), <float *>row(&target, i), width)


def add_rows(rows, tracks, sums):
    """Add each of float32 `rows` to the row of float64 `sums` that int64 `tracks` gives."""
    cdef View source = view(rows, "f", 2, 0), target = view(sums, "d", 2, WRITTEN)
    cdef View which = view(tracks, "lq", 1, 0)
    cdef Py_ssize_t i, j, track, width = source.shape[1]
    if which.shape[0] != source.shape[0] or target.shape[1] != width:
        raise ValueError("shapes do not match")
    for i in range(source.shape[0]):
        if not 0 <= (track := (<int64_t *>which.data)[i]) < target.shape[0]:
            raise ValueError("a track is out of range")
        for j in range(width):
            (<double *>row(&target, track))[j] += (<float *>row(&source, i))[j]


def product(a, b):
    """The inner product of two float32 vectors."""
    cdef View one = view(a, "f", 1, 0)
    return dot(<float *>one.data, floats(b, one.shape[0]), one.shape[0])


def weighted_mean(list vectors not None, list weights not None):
    """A new float32 vector: the mean of one or more, by these weights."""
    if not 0 < len(vectors) == len(weights):
        raise ValueError("shapes do not match")
    cdef Py_ssize_t j, width = len(vectors[0])
    cdef double total = sum(weights)
    cdef const float *given
    cdef float share
    mean = zero_vector(width)
    cdef float *out = floats(mean, width)
    for vector, weight in zip(vectors, weights):
        share = <double>weight / total
        given = floats(vector, width)
        for j in range(width):
            out[j] += share * given[j]
    return mean


def squares(vector, list others not None):
    """A list of the squared distances from a float32 `vector` to each of `others`."""
    cdef View one = view(vector, "f", 1, 0)
    cdef Py_ssize_t width = one.shape[0]
    return [square_gap(<float *>one.data, floats(other, width), width) for other in others]


cdef inline float square_gap(const float *a, const float *b, Py_ssize_t width) noexcept:
    cdef f32v gap, lanes = splat_f32(0)
    cdef Py_ssize_t j, whole = width - width % LANES
    for j from 0 <= j < whole by LANES:
        gap = load_f32(a + j) - load_f32(b + j)
        lanes = lanes + gap * gap
    cdef float total = sum_of(lanes)
    for j in range(whole, width):
        total += (a[j] - b[j]) * (a[j] - b[j])
    return total

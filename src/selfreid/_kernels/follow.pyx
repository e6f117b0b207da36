"""Arithmetic on a frame's few boxes and vectors, where calling NumPy would cost more."""

cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memmove

from selfreid._kernels.arrays cimport WRITTEN, View, floats, row, view
from selfreid._kernels.projecting.centre cimport normalise
from selfreid._kernels.searching.metric cimport load_some
from selfreid._kernels.simd cimport LANES, f32v, fma_f32, splat_f32, store_sums

cnp.import_array()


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
        normalise(<float *>memmove(row(&target, i), row(&source, i), 4 * width), width)


def weighted_mean(list vectors not None, list weights not None):
    """A new float32 vector: the mean of one or more, by these weights."""
    if not 0 < len(vectors) == len(weights):
        raise ValueError("shapes do not match")
    cdef Py_ssize_t j, width = len(vectors[0])
    cdef double whole = sum(weights)
    cdef const float *given
    cdef float share
    mean = cnp.PyArray_ZEROS(1, <cnp.npy_intp *>&width, cnp.NPY_FLOAT32, False)
    cdef float *out = floats(mean, width, WRITTEN)
    for vector, weight in zip(vectors, weights):
        share = <double>weight / whole
        given = floats(vector, width, 0)
        for j in range(width):
            out[j] += share * given[j]
    return mean


def squares(vector, list others not None):
    """A list of the squared distances from a float32 `vector` to each of `others`."""
    cdef View one = view(vector, "f", 1, 0)
    cdef Py_ssize_t width = one.shape[0]
    return [square_gap(<float *>one.data, floats(other, width, 0), width) for other in others]


cdef inline float square_gap(const float *a, const float *b, Py_ssize_t width) noexcept:
    cdef f32v gap, lanes = splat_f32(0)
    cdef float[4] sums
    cdef Py_ssize_t j
    for j from 0 <= j < width by LANES:
        gap = load_some(a + j, width - j) - load_some(b + j, width - j)
        lanes = fma_f32(gap, gap, lanes)
    store_sums(sums, lanes, lanes, lanes, lanes)
    return sums[0]

"""The arithmetic of each frame of live linking, where calling NumPy would cost more than it."""

from libc.math cimport sqrt
from libc.stdint cimport int64_t

from selfreid._kernels.simd cimport (
    LANES, dot_shorts, f32v, load_f32, load_i16, splat_f32, store_f32, to_f32,
)

include "view.pxi"


def covered(places, double share):
    """Whether another of the int64 boxes (n, 4) covers more than `share` of each one's area."""
    cdef View boxes = view(places, "lq", 2, 0)
    cdef const int64_t *a
    cdef const int64_t *b
    cdef double limit, across, down
    cdef Py_ssize_t i, j
    if boxes.shape[1] != 4:
        raise ValueError("the boxes must be (n, 4)")
    found = [False] * boxes.shape[0]
    for i in range(boxes.shape[0]):
        a = <int64_t *>row(&boxes, i)
        limit = share * (<double>a[2] - a[0]) * (<double>a[3] - a[1])
        for j in range(boxes.shape[0]):
            b = <int64_t *>row(&boxes, j)
            across = <double>min(a[2], b[2]) - max(a[0], b[0])
            down = <double>min(a[3], b[3]) - max(a[1], b[1])
            if across > 0 and down > 0 and across * down > limit and i != j:
                found[i] = True
                break
    return found


def directions(rows, out):
    """Fill `out` with float32 `rows` (n, width) at unit length. A row of zeros stays so."""
    cdef View source = view(rows, "f", 2, 0), target = view(out, "f", 2, WRITTEN)
    cdef Py_ssize_t i, j, width = source.shape[1]
    cdef const float *given
    cdef float *unit
    cdef float scale
    if source.shape[0] != target.shape[0] or width != target.shape[1]:
        raise ValueError("shapes do not match")
    for i in range(source.shape[0]):
        given, unit = <float *>row(&source, i), <float *>row(&target, i)
        scale = inverse_length(given, width)
        for j in range(width):
            unit[j] = scale * given[j]


def take(sums, rows, Py_ssize_t index, double least, float quick, float slow):
    """The cosine between ``sums[0]`` and the start of ``rows[index]``.

    Unless it is under `least`, the two `sums` fade by `quick` and `slow` and take in its direction.
    """
    cdef View both = view(sums, "f", 2, WRITTEN), source = view(rows, "f", 2, 0)
    cdef Py_ssize_t j, width = both.shape[1]
    if both.shape[0] != 2 or width > source.shape[1] or not 0 <= index < source.shape[0]:
        raise ValueError("shapes do not match")
    cdef const float *crop = <float *>row(&source, index)
    cdef float *recent = <float *>row(&both, 0)
    cdef float *whole = <float *>row(&both, 1)
    cdef float scale = inverse_length(crop, width)
    cdef double cosine = dot(recent, crop, width) * scale * inverse_length(recent, width)
    if cosine >= least:
        for j in range(width):
            recent[j] = quick * recent[j] + scale * crop[j]
            whole[j] = slow * whole[j] + scale * crop[j]
    return cosine


def products(probes, looks, out):
    """Fill float32 `out` (n, m) with the products of int16 `probes` (n, w) and `looks` (m, w)."""
    cdef View left = view(probes, "h", 2, 0), right = view(looks, "h", 2, 0)
    cdef View found = view(out, "f", 2, WRITTEN)
    cdef Py_ssize_t i, j, width = left.shape[1]
    if (right.shape[1], found.shape[0], found.shape[1]) != (width, left.shape[0], right.shape[0]):
        raise ValueError("shapes do not match")
    with nogil:
        for j in range(right.shape[0]):
            for i in range(left.shape[0]):
                (<float *>row(&found, i))[j] = short_dot(
                    <short *>row(&left, i), <short *>row(&right, j), width
                )


cdef inline float short_dot(const short *a, const short *b, Py_ssize_t width) noexcept nogil:
    cdef f32v lanes = splat_f32(0)
    cdef Py_ssize_t j, whole = width - width % (2 * LANES)
    for j from 0 <= j < whole by 2 * LANES:
        lanes = lanes + to_f32(dot_shorts(load_i16(a + j), load_i16(b + j)))
    cdef float total = sum_of(lanes)
    for j in range(whole, width):
        total += a[j] * b[j]
    return total


cdef inline float inverse_length(const float *a, Py_ssize_t width) noexcept:
    cdef double square = dot(a, a, width)
    return 1 / sqrt(square) if square > 0 else 0


cdef inline float dot(const float *a, const float *b, Py_ssize_t width) noexcept:
    cdef f32v lanes = splat_f32(0)
    cdef Py_ssize_t j, whole = width - width % LANES
    for j from 0 <= j < whole by LANES:
        lanes = lanes + load_f32(a + j) * load_f32(b + j)
    cdef float total = sum_of(lanes)
    for j in range(whole, width):
        total += a[j] * b[j]
    return total


cdef inline float sum_of(f32v lanes) noexcept nogil:
    cdef float parts[LANES]
    cdef float even = 0, odd = 0
    cdef Py_ssize_t j
    store_f32(parts, lanes)
    for j from 0 <= j < LANES by 2:
        even, odd = even + parts[j], odd + parts[j + 1]
    return even + odd

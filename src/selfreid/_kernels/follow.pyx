"""The work of each frame of `Identities` and `adapt`, where calling NumPy would cost more."""

from libc.math cimport fabs, rintf, sqrt
from libc.stdint cimport int64_t

from selfreid._kernels.simd cimport (
    LANES, dot_shorts, f32v, load_f32, load_i16, prefetch, splat_f32, store_sums, to_f32,
)

include "view.pxi"
include "followed.pxi"

cdef float UNIT = 32767  # the length of an int16 look
cdef size_t AHEAD = 4096  # bytes: embedding a frame has driven the looks out of the near caches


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


def add_directions(rows, total):
    """Add to float32 `total` the direction of as much of each of `rows` as it is wide."""
    cdef View source = view(rows, "f", 2, 0), target = view(total, "f", 1, WRITTEN)
    cdef Py_ssize_t i, j, width = target.shape[0]
    cdef const float *given
    cdef float scale
    if width > source.shape[1]:
        raise ValueError("shapes do not match")
    for i in range(source.shape[0]):
        given = <float *>row(&source, i)
        scale = inverse_length(given, width)
        for j in range(width):
            (<float *>target.data)[j] += scale * given[j]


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


def looks(list sums not None, unit, fixed):
    """Fill float32 `unit` and int16 `fixed` (n, width) with the directions of n float32 `sums`."""
    cdef View exact = view(unit, "f", 2, WRITTEN), rounded = view(fixed, "h", 2, WRITTEN)
    cdef Py_ssize_t i, j, width = exact.shape[1]
    cdef const float *given
    cdef float *direction
    cdef short *look
    cdef float scale
    if not len(sums) == exact.shape[0] == rounded.shape[0] or rounded.shape[1] != width:
        raise ValueError("shapes do not match")
    for i in range(exact.shape[0]):
        given = floats(sums[i], width)
        direction, look = <float *>row(&exact, i), <short *>row(&rounded, i)
        scale = inverse_length(given, width)
        for j in range(width):
            direction[j] = scale * given[j]
            look[j] = <short>rintf(min(UNIT, max(-UNIT, UNIT * direction[j])))


def distances(probes, probe_bias, views, view_bias, out):
    """Fill `out` (n, m) with the `track_distances` between n and m `looks`, given their biases."""
    cdef View left = view(probes, "h", 2, 0), right = view(views, "h", 2, 0)
    cdef View found = view(out, "f", 2, WRITTEN)
    cdef Py_ssize_t i, j, k, n = left.shape[0], m = right.shape[0], width = left.shape[1]
    cdef const float *ours = floats(probe_bias, n)
    cdef const float *theirs = floats(view_bias, m)
    cdef float scale = -2 / (UNIT * UNIT)
    cdef const short *four[4]
    cdef float products[4]
    if right.shape[1] != width or found.shape[0] != n or found.shape[1] != m:
        raise ValueError("shapes do not match")
    with nogil:
        for j from 0 <= j < m by 4:
            for k in range(4):
                four[k] = <short *>row(&right, min(j + k, m - 1))
            for i in range(n):
                short_dots(<short *>row(&left, i), four, width, products)
                for k in range(min(4, m - j)):
                    (<float *>row(&found, i))[j + k] = (
                        scale * products[k] - theirs[j + k] + (2 - ours[i])
                    )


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
    mean = zeros(width, "f")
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


cdef inline float *floats(vector, Py_ssize_t width) except NULL:
    cdef View found = view(vector, "f", 1, 0)
    if found.shape[0] != width:
        raise ValueError("shapes do not match")
    return <float *>found.data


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


cdef inline void short_dots(
    const short *a, const short **four, Py_ssize_t width, float *products
) noexcept nogil:
    """The products of `a` with four rows, whose sums do not wait for each other."""
    cdef f32v lanes[4]
    cdef Py_ssize_t j, k, whole = width - width % (2 * LANES)
    for k in range(4):
        lanes[k] = splat_f32(0)
    for j from 0 <= j < whole by 2 * LANES:
        for k in range(4):
            prefetch(<const void *>(<size_t>(four[k] + j) + AHEAD))
            lanes[k] = lanes[k] + to_f32(dot_shorts(load_i16(a + j), load_i16(four[k] + j)))
    store_sums(products, lanes[0], lanes[1], lanes[2], lanes[3])
    for j in range(whole, width):
        for k in range(4):
            products[k] += a[j] * four[k][j]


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


cdef inline float sum_of(f32v lanes) noexcept:
    cdef float sums[4]
    store_sums(sums, lanes, lanes, lanes, lanes)
    return sums[0]

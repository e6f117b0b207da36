"""Where each probe's true matches fall in its ranking, found by counting instead of sorting.

A match's place is one more than the number of nearer matches, plus the number of other people's
items that are at least as near. So a tie always goes against the match.
"""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from selfreid._kernels.arrays cimport WRITTEN, View, allocate, row, view
from selfreid._kernels.sorting cimport sort

cnp.import_array()

ctypedef fused real:
    float
    double

cdef enum:
    GROUP = 8  # limits compared in one pass over a row
    FEW = 160  # past this many limits, one binary search per item beats a pass per group


cdef void flip_negatives(double *values, Py_ssize_t count) noexcept nogil:
    """Make doubles' bits sort as integers do. Doing it again undoes it."""
    cdef int64_t bits
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(&bits, values + i, 8)
        bits ^= bits >> 63 & INT64_MAX
        memcpy(values + i, &bits, 8)


cdef inline void count_by_passes(
    const real *items, Py_ssize_t size, const double *limits, Py_ssize_t count, int32_t *within
) noexcept nogil:
    cdef real limit[GROUP]
    cdef int32_t total[GROUP]
    cdef Py_ssize_t first = 0, i, j
    while first < count:
        for j in range(GROUP):
            limit[j] = <real>limits[min(first + j, count - 1)]
            total[j] = 0
        for i in range(size):
            for j in range(GROUP):
                total[j] += items[i] <= limit[j]
        for j in range(min(<Py_ssize_t>GROUP, count - first)):
            within[first + j] = total[j]
        first += GROUP


cdef inline void count_by_search(
    const real *items, Py_ssize_t size, const double *limits, Py_ssize_t count, int32_t *within
) noexcept nogil:
    """GROUP binary searches advance in step, so that none waits on its own last load."""
    cdef double item[GROUP]
    cdef Py_ssize_t place[GROUP]
    cdef Py_ssize_t first = 0, j, span, half
    memset(within, 0, count * sizeof(int32_t))
    while first < size:
        for j in range(GROUP):
            item[j], place[j] = items[min(first + j, size - 1)], 0
        span = count
        while span > 1:
            half = span // 2
            for j in range(GROUP):
                place[j] += half & -<Py_ssize_t>(limits[place[j] + half - 1] < item[j])
            span -= half
        for j in range(min(<Py_ssize_t>GROUP, size - first)):
            within[place[j]] += item[j] <= limits[place[j]]
        first += GROUP
    for j in range(1, count):
        within[j] += within[j - 1]


cdef void count_within(
    const real *items, Py_ssize_t size, const double *limits, Py_ssize_t count, int32_t *within
) noexcept nogil:
    """within[j] = how many of `items` are at most limits[j]. The limits ascend to infinity."""
    if count <= FEW:
        count_by_passes(items, size, limits, count, within)
    else:
        count_by_search(items, size, limits, count, within)


cdef struct Scratch:
    double *own  # the distances to every item of the probe's person
    double *limits  # those that count as matches, then infinity
    int64_t *spare
    int32_t *within
    int32_t *own_within


cdef void make_room(Scratch *scratch, Py_ssize_t room) except *:
    """Room for this many limits, in one block that `own` points to."""
    scratch.own = <double *>allocate(room * (3 * sizeof(double) + 2 * sizeof(int32_t)))
    scratch.limits = scratch.own + room
    scratch.spare = <int64_t *>(scratch.limits + room)
    scratch.within = <int32_t *>(scratch.spare + room)
    scratch.own_within = scratch.within + room


cdef bint place_matches(
    const real *items, Py_ssize_t size, const int64_t *own, Py_ssize_t owned,
    const int64_t *cameras, int64_t camera, Scratch scratch, int64_t *rank, double *precision,
) noexcept nogil:
    """One probe's rank and average precision. False if its row holds a NaN."""
    cdef Py_ssize_t j, matches = 0
    cdef double total = 0
    for j in range(owned):
        scratch.own[j] = items[own[j]]
        if scratch.own[j] != scratch.own[j]:
            return False
        scratch.limits[matches] = scratch.own[j]
        matches += cameras[own[j]] != camera
    flip_negatives(scratch.limits, matches)
    sort(<int64_t *>scratch.limits, matches, scratch.spare)
    flip_negatives(scratch.limits, matches)
    scratch.limits[matches] = INFINITY  # only a NaN is not within it
    count_within(items, size, scratch.limits, matches + 1, scratch.within)
    count_within(scratch.own, owned, scratch.limits, matches + 1, scratch.own_within)
    for j in range(matches):
        total += (j + 1.0) / (j + 1.0 + scratch.within[j] - scratch.own_within[j])
    rank[0] = scratch.within[0] - scratch.own_within[0] + 1 if matches else 0
    precision[0] = total / matches if matches else 0
    return scratch.within[matches] == size


cdef void *vector(object array, const char *formats, Py_ssize_t length, int use) except? NULL:
    """The memory of an array of `length` 8-byte items."""
    cdef View found = view(array, formats, 1, use)
    if found.shape[0] != length or <size_t>found.data % 8:
        raise ValueError("the arrays' shapes disagree, or one is not aligned")
    return found.data


def rank(distances, order, first, last, probe_cameras, gallery_cameras, ranks, precisions):
    """Fill each probe's rank (0 without a match) and average precision.

    The gallery items of probe i's person are ``order[first[i]:last[i]]``. Those from the probe's
    own camera are left out of its ranking.
    """
    cdef View matrix = view(distances, "fd", 2, 0)
    cdef Py_ssize_t probes = matrix.shape[0], size = matrix.shape[1], i, room = 1
    cdef Py_ssize_t width = distances.itemsize
    if not 0 < size < INT32_MAX or <size_t>matrix.data % width:
        raise ValueError("distances must be aligned, with 1 to 2**31 - 2 columns")
    cdef const int64_t *given = <int64_t *>vector(order, "lq", size, 0)
    cdef const int64_t *firsts = <int64_t *>vector(first, "lq", probes, 0)
    cdef const int64_t *lasts = <int64_t *>vector(last, "lq", probes, 0)
    cdef const int64_t *camera = <int64_t *>vector(probe_cameras, "lq", probes, 0)
    cdef const int64_t *cameras = <int64_t *>vector(gallery_cameras, "lq", size, 0)
    cdef int64_t *rank_of = <int64_t *>vector(ranks, "lq", probes, WRITTEN)
    cdef double *precision_of = <double *>vector(precisions, "d", probes, WRITTEN)

    # The indices are checked in a private copy, since an output may share their memory.
    cdef int64_t *items = <int64_t *>allocate((size + 2 * probes) * sizeof(int64_t))
    cdef int64_t *starts = items + size
    cdef int64_t *stops = starts + probes
    cdef Scratch scratch
    cdef bint ordered = True
    scratch.own = NULL
    try:
        for i in range(size):
            items[i] = given[i]
            if not 0 <= items[i] < size:
                raise ValueError("an index is outside the gallery")
        for i in range(probes):
            starts[i], stops[i] = firsts[i], lasts[i]
            if not 0 <= starts[i] <= stops[i] <= size:
                raise ValueError("a span is outside the gallery")
            room = max(room, stops[i] - starts[i] + 1)
        make_room(&scratch, room)
        with nogil:
            for i in range(probes):
                if width == sizeof(float):
                    ordered &= place_matches(
                        <float *>row(&matrix, i), size, items + starts[i], stops[i] - starts[i],
                        cameras, camera[i], scratch, rank_of + i, precision_of + i,
                    )
                else:
                    ordered &= place_matches(
                        <double *>row(&matrix, i), size, items + starts[i], stops[i] - starts[i],
                        cameras, camera[i], scratch, rank_of + i, precision_of + i,
                    )
    finally:
        free(items)
        free(scratch.own)
    if not ordered:
        raise ValueError("distances holds NaN, which cannot be ranked")

"""Checks of rows, and the matrix of distances between two sets of them."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.math cimport fabsf
from libc.stdint cimport uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from selfreid._kernels.simd cimport (
    add_pair_products, bits_of, i32v, load_i32, splat_i32, store_i32,
)

include "view.pxi"
include "searching/metric.pxi"

cdef enum:
    BLOCK = 512  # gallery rows that the probes pass over at a time, at most
    FIRST_CACHE = 26 * 1024  # bytes of a block for many probes
    SECOND_CACHE = 192 * 1024  # and for one
    MANY_PROBES = 12  # from here on, it pays to copy rows so that every load is whole and aligned
    GROUP = 256  # probes that share one pass over the gallery

cdef struct Job:
    Metric metric
    const float *rows
    const float *bias  # or NULL
    Py_ssize_t count
    float *out
    Py_ssize_t stride
    Py_ssize_t block
    float *squares  # [part * BLOCK + row of the block]
    bint copies
    Metric tiled  # of the rows that the dot products read: the copies, or else `metric`
    float *row_copies
    float *probe_copies


def is_matrix(array, width):
    """Whether the kernels can take this as it is, as rows of `width` or, for None, of any width."""
    if not is_plain(array, 2):
        return False
    return 0 < (<ndarray>array).shape[1] <= MAX_DIM and width in (None, (<ndarray>array).shape[1])


def classify(tuple form, rows, states):
    """Set each row's state: 0 usable, 1 all zeros, 2 invalid. Returns the states or-ed."""
    cdef Metric m = metric_of(form)
    cdef View given = view(rows, "f", 2, 0), out = view(states, "B", 1, WRITTEN)
    cdef int seen
    if given.shape[1] != m.dim or out.shape[0] != given.shape[0]:
        raise ValueError("shapes do not match")
    with nogil:
        seen = measure(&m, <float *>given.data, out.shape[0], NULL, 0, <unsigned char *>out.data)
    return seen


def distances(tuple form, probes, gallery, bias, out, Py_ssize_t start, Py_ssize_t stop):
    """Fill columns start:stop of `out`. Returns False if it meets an invalid row."""
    cdef Metric m = metric_of(form)
    cdef View p = view(probes, "f", 2, 0), g = view(gallery, "f", 2, 0)
    cdef View matrix = view(out, "f", 2, WRITTEN)
    cdef Py_ssize_t first, count = p.shape[0]
    cdef bint valid = True
    if (
        p.shape[1] != m.dim or g.shape[1] != m.dim or not 0 <= start <= stop <= g.shape[0]
        or matrix.shape[0] != count or matrix.shape[1] != g.shape[0]
    ):
        raise ValueError("shapes do not match")
    cdef Job job
    job.metric, job.count, job.stride = m, stop - start, g.shape[0]
    job.rows, job.bias = <float *>g.data + start * m.dim, NULL
    if bias is not None:
        job.bias = floats(bias, g.shape[0]) + start
    cdef char *memory = <char *>malloc(lay_out(&job, count, NULL))
    if not memory:
        raise MemoryError
    with nogil:
        lay_out(&job, count, memory)
        for first from 0 <= first < count by GROUP:
            job.out = <float *>matrix.data + first * job.stride + start
            valid = valid and fill(
                &job, <float *>p.data + first * m.dim, min(<Py_ssize_t>GROUP, count - first)
            )
    free(memory)
    return valid


def digest(rows, key):
    """The NH hash of each row's bits, in 8 bytes. `key` has a number for each column, and 8 more.

    Under a random key, two rows collide with a chance of at most 2^-32.
    """
    cdef View given = view(rows, "f", 2, 0), secret = view(key, "I", 1, 0)
    cdef Py_ssize_t first, j, count = given.shape[0], width = given.shape[1]
    cdef Py_ssize_t run = (count + ITEMS - 1) // ITEMS
    cdef const float *items[ITEMS]
    cdef uint64_t found[ITEMS]
    if secret.shape[0] != width + 8:
        raise ValueError("shapes do not match")
    cdef bytes out = PyBytes_FromStringAndSize(NULL, 8 * count)
    cdef char *hashes = out
    with nogil:
        for first in range(run):
            point_at(items, <float *>given.data, width, first, run, count)
            hash_tile(items, width, <int *>secret.data, found)
            for j in range(ITEMS):
                memcpy(hashes + 8 * min(first + j * run, count - 1), &found[j], 8)
    return out


cdef inline void hash_tile(
    const float **items, Py_ssize_t width, const int *key, uint64_t *out
) noexcept nogil:
    cdef i32v sums[ITEMS]
    cdef uint64_t lanes[LANES]  # half are used
    cdef Py_ssize_t i, j, at
    for j in range(ITEMS):
        sums[j] = splat_i32(0)
    for at from 0 <= at < width by LANES:
        for j in range(ITEMS):
            sums[j] = add_pair_products(
                sums[j], bits_of(load_some(items[j] + at, width - at)), load_i32(key + at)
            )
    for j in range(ITEMS):
        store_i32(lanes, sums[j])
        out[j] = 0
        for i in range(LANES // 2):
            out[j] += lanes[i]


cdef size_t lay_out(Job *job, Py_ssize_t probes, char *memory) noexcept nogil:
    """Size the working arrays and place them in `memory`. Returns the bytes they need."""
    cdef Metric m = job.metric
    cdef size_t cursor = <size_t>memory
    cdef Py_ssize_t sides = 1 + (m.categories > 0)
    job.block = FIRST_CACHE // (4 * sides * m.width) if probes > 1 else SECOND_CACHE // (4 * m.dim)
    job.block = min(max(job.block & -16, 16), <Py_ssize_t>BLOCK)
    job.squares = <float *>carve(&cursor, (1 + m.categories) * BLOCK * sizeof(float))
    job.copies = probes >= MANY_PROBES
    job.tiled = m
    if job.copies:
        job.tiled.width = (m.width + LANES - 1) & -LANES
        job.tiled.dim = (1 + m.categories) * job.tiled.width
        probes = min(probes, <Py_ssize_t>GROUP)
        job.row_copies = <float *>carve(&cursor, min(job.block, job.count) * job.tiled.dim * 4)
        job.probe_copies = <float *>carve(&cursor, probes * sides * job.tiled.width * 4)
    return cursor - <size_t>memory + 64


cdef inline float *copy_part(const float *part, Py_ssize_t width, float *out) noexcept nogil:
    """Copy a part, with zeros up to a whole vector. Returns where the copy ends."""
    cdef Py_ssize_t at
    for at from 0 <= at < width by LANES:
        store_f32(out + at, load_some(part + at, width - at))
    return out + ((width + LANES - 1) & -LANES)


cdef bint fill(const Job *job, const float *probe_rows, Py_ssize_t probe_count) noexcept nogil:
    cdef Probe probes[GROUP]
    cdef const Probe *order[GROUP]
    cdef Metric m = job.metric
    cdef float *copy = job.probe_copies
    cdef const float *part
    cdef Py_ssize_t i, j, usable = 0, first = 0
    cdef int state
    for i in range(probe_count):
        state = read_probe(&m, probe_rows + i * m.dim, i, &probes[i])
        if state == INVALID:
            return False
        if state == BLANK:
            for j in range(job.count):
                job.out[i * job.stride + j] = INFINITY
            continue
        insert_by_category(order, usable, &probes[i])
        usable += 1
        if job.copies:
            for j in range(1 + (m.categories > 0)):
                part, probes[i].parts[j] = probes[i].parts[j], copy
                copy = copy_part(part, m.width, copy)
    while first < job.count:
        if not fill_block(job, order, usable, first, min(job.block, job.count - first)):
            return False
        first += job.block
    return True


cdef bint fill_block(
    const Job *job, const Probe **probes, Py_ssize_t probe_count, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    cdef Metric m = job.metric
    cdef const float *rows = job.rows + first * m.dim
    cdef float *copy = job.row_copies
    cdef unsigned char states[BLOCK]
    cdef float bias[BLOCK]
    cdef Py_ssize_t i, part, run
    for i in range(size):
        bias[i] = job.bias[first + i] if job.bias else 0
    if m.unit and not m.categories and probe_count == 1 and not job.copies:
        # A finite dot product other than zero shows a row to be usable, and saves measuring it.
        if fill_tile(job, probes, 1, rows, first, size, bias, True):
            return True
    cdef int seen = measure(&m, rows, size, job.squares, BLOCK, states)
    if seen & INVALID:
        return False
    for i in range(size if seen else 0):
        if states[i] == BLANK:
            bias[i] = -INFINITY
    if job.copies:
        for i in range(size):
            for part in range(1 + m.categories):
                copy = copy_part(rows + i * m.dim + part * m.width, m.width, copy)
        rows = job.row_copies
    i = 0
    while i < probe_count:
        run = run_of(probes + i, probe_count - i, PROBES)
        fill_tile(job, probes + i, run, rows, first, size, bias, False)
        i += run
    return True


cdef inline bint fill_tile(
    const Job *job, const Probe **probes, Py_ssize_t probe_count, const float *rows,
    Py_ssize_t first, Py_ssize_t size, const float *bias, bint unmeasured,
) noexcept nogil:
    """Returns False if the rows are `unmeasured` and the dot products leave a doubt about one."""
    cdef Metric m = job.tiled
    cdef float dots[2][PROBES][BLOCK + 16]
    cdef float last[LANES]
    cdef const float *squares = job.squares
    cdef const float *category_squares = squares + probes[0].part * BLOCK
    cdef float *out
    cdef Probe probe
    cdef f32v found
    cdef Py_ssize_t i, j
    cdef int side, sides = 1 + (m.categories > 0), sure = 0
    for i in range(probe_count):
        for j in range(0, size + 15, 16):
            prefetch(job.out + probes[i].row * job.stride + first + j)
    for side in range(sides):
        dot_rows(&m, probes, probe_count, side, rows, size, &dots[side][0][0], BLOCK + 16)
    if unmeasured:
        for j in range(size):
            sure += (fabsf(dots[0][0][j]) > 0) & (fabsf(dots[0][0][j]) < <float>1e9)
        if sure < size:
            return False
    for i in range(probe_count):
        probe = probes[i][0]
        out = job.out + probe.row * job.stride + first
        for j from 0 <= j < size by LANES:
            found = finish(
                m, &probe, load_f32(&dots[0][i][j]), load_f32(&dots[sides - 1][i][j]),
                squares + j, category_squares + j, bias + j,
            )
            if j + LANES <= size:
                store_f32(out + j, found)
            else:
                store_f32(last, found)
                memcpy(out + j, last, (size - j) * sizeof(float))
    return True

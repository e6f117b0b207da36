"""Checks of rows, and the matrix of distances between two sets of them."""

cimport numpy as cnp
from libc.math cimport INFINITY, fabsf
from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from selfreid._kernels.arrays cimport (
    ROWS_APART, WRITTEN, View, allocate, carve, floats, holds, row, view,
)
from selfreid._kernels.searching.metric cimport (
    BLANK, INVALID, MAX_DIM, PROBES, Metric, Probe, blending, dot_rows, finish, load_some, measure,
    metric_of, read_probe, sides_of,
)
from selfreid._kernels.simd cimport LANES, f32v, load_f32, prefetch, store_f32

cnp.import_array()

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
    if type(array) is not cnp.ndarray:
        return False
    cdef cnp.ndarray given = array
    return (
        given.ndim == 2 and holds(given, "f") and cnp.PyArray_IS_C_CONTIGUOUS(given)
        and 0 < given.shape[1] <= MAX_DIM and width in (None, given.shape[1])
    )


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


def distances(
    tuple form, probes, gallery, bias, out, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t part=0
):
    """Fill columns start:stop of `out`. Returns False if it meets an invalid row.

    `part` is blended with the rows' first part, unless it is 0.
    """
    cdef Metric m = blending(metric_of(form), part)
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
        job.bias = floats(bias, g.shape[0], 0) + start
    cdef char *memory = allocate(lay_out(&job, count, NULL))
    with nogil:
        lay_out(&job, count, memory)
        for first from 0 <= first < count by GROUP:
            job.out = <float *>matrix.data + first * job.stride + start
            valid = valid and fill(
                &job, <float *>p.data + first * m.dim, min(<Py_ssize_t>GROUP, count - first)
            )
    free(memory)
    return valid


def digest(rows, key, out):
    """The NH hash of each row's bits, into uint64 `out`. `key` has a uint32 for each column, and
    one more if they are odd.

    Under a random key, two rows collide with a chance of at most 2^-32.
    """
    cdef View given = view(rows, "f", 2, ROWS_APART), secret = view(key, "I", 1, 0)
    cdef View hashes = view(out, "LQ", 1, WRITTEN)
    cdef Py_ssize_t i, j, width = given.shape[1], half = (width + 1) // 2, rest = width - half
    cdef const uint32_t *k = <uint32_t *>secret.data
    cdef const uint32_t *x
    cdef uint64_t total
    if secret.shape[0] != 2 * half or hashes.shape[0] != given.shape[0]:
        raise ValueError("shapes do not match")
    with nogil:
        for i in range(given.shape[0]):
            x, total = <uint32_t *>row(&given, i), 0
            for j in range(half):  # an odd width's middle column is in two pairs
                total += <uint64_t><uint32_t>(x[j] + k[j]) * <uint32_t>(x[rest + j] + k[half + j])
            (<uint64_t *>hashes.data)[i] = total


cdef size_t lay_out(Job *job, Py_ssize_t probes, char *memory) noexcept nogil:
    """Size the working arrays and place them in `memory`. Returns the bytes they need."""
    cdef Metric m = job.metric
    cdef size_t cursor = <size_t>memory
    cdef Py_ssize_t sides = sides_of(m)
    job.block = FIRST_CACHE // (4 * sides * m.width) if probes > 1 else SECOND_CACHE // (4 * m.dim)
    job.block = min(max(job.block & -16, 16), <Py_ssize_t>BLOCK)
    job.squares = <float *>carve(&cursor, m.parts * BLOCK * sizeof(float))
    job.copies = probes >= MANY_PROBES
    job.tiled = m
    if job.copies:
        job.tiled.width = (m.width + LANES - 1) & -LANES
        job.tiled.dim = m.parts * job.tiled.width
        probes = min(probes, <Py_ssize_t>GROUP)
        job.row_copies = <float *>carve(&cursor, min(job.block, job.count) * job.tiled.dim * 4)
        job.probe_copies = <float *>carve(&cursor, probes * sides * job.tiled.width * 4)
    return cursor - <size_t>memory


cdef inline float *copy_part(const float *part, Py_ssize_t width, float *out) noexcept nogil:
    """Copy a part, with zeros up to a whole vector. Returns where the copy ends."""
    cdef Py_ssize_t at
    for at from 0 <= at < width by LANES:
        store_f32(out + at, load_some(part + at, width - at))
    return out + ((width + LANES - 1) & -LANES)


cdef bint fill(const Job *job, const float *probe_rows, Py_ssize_t probe_count) noexcept nogil:
    cdef Probe probes[GROUP]
    cdef Metric m = job.metric
    cdef float *copy = job.probe_copies
    cdef const float *part
    cdef Py_ssize_t i, j, usable = 0, first = 0
    cdef int state
    for i in range(probe_count):
        state = read_probe(&m, probe_rows + i * m.dim, i, &probes[usable])
        if state == INVALID:
            return False
        if state == BLANK:
            for j in range(job.count):
                job.out[i * job.stride + j] = INFINITY
            continue
        if job.copies:
            for j in range(sides_of(m)):
                part, probes[usable].sides[j] = probes[usable].sides[j], copy
                copy = copy_part(part, m.width, copy)
        usable += 1
    while first < job.count:
        if not fill_block(job, probes, usable, first, min(job.block, job.count - first)):
            return False
        first += job.block
    return True


cdef bint fill_block(
    const Job *job, const Probe *probes, Py_ssize_t probe_count, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    cdef Metric m = job.metric
    cdef const float *rows = job.rows + first * m.dim
    cdef float *copy = job.row_copies
    cdef unsigned char states[BLOCK]
    cdef float bias[BLOCK]
    cdef Py_ssize_t i, part, tile
    for i in range(size):
        bias[i] = job.bias[first + i] if job.bias else 0
    if m.unit and m.parts == 1 and probe_count == 1 and not job.copies:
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
            for part in range(m.parts):
                copy = copy_part(rows + i * m.dim + part * m.width, m.width, copy)
        rows = job.row_copies
    for i from 0 <= i < probe_count by PROBES:
        tile = min(<Py_ssize_t>PROBES, probe_count - i)
        fill_tile(job, probes + i, tile, rows, first, size, bias, False)
    return True


cdef inline bint fill_tile(
    const Job *job, const Probe *probes, Py_ssize_t probe_count, const float *rows,
    Py_ssize_t first, Py_ssize_t size, const float *bias, bint unmeasured,
) noexcept nogil:
    """Returns False if the rows are `unmeasured` and the dot products leave a doubt about one."""
    cdef Metric m = job.tiled
    cdef float dots[2][PROBES][BLOCK + 16]
    cdef float last[LANES]
    cdef const float *squares = job.squares
    cdef const float *other_squares = squares + m.part * BLOCK
    cdef float *out
    cdef Probe probe
    cdef f32v found
    cdef Py_ssize_t i, j
    cdef int side, sides = sides_of(m), sure = 0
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
        probe = probes[i]
        out = job.out + probe.row * job.stride + first
        for j from 0 <= j < size by LANES:
            found = finish(
                m, &probe, load_f32(&dots[0][i][j]), load_f32(&dots[sides - 1][i][j]),
                squares + j, other_squares + j, bias + j,
            )
            if j + LANES <= size:
                store_f32(out + j, found)
            else:
                store_f32(last, found)
                memcpy(out + j, last, (size - j) * sizeof(float))
    return True

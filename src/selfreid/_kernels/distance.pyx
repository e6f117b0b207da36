"""Checks of rows, and the matrix of distances between two sets of them."""

from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

include "metric.pxi"

cdef enum:
    BLOCK = 64  # gallery rows that stay in the first-level cache while the probes pass
    GROUP = 256  # probes that share one pass over the gallery


def classify(tuple form, const float[:, ::1] rows not None, unsigned char[::1] states not None):
    """Set each row's state: 0 usable, 1 all zeros, 2 invalid. Returns the states or-ed."""
    cdef Metric m = metric_of(form)
    cdef int seen = 0
    if rows.shape[1] != m.dim or states.shape[0] != rows.shape[0]:
        raise ValueError("shapes do not match")
    if rows.shape[0]:
        with nogil:
            seen = measure(&m, &rows[0, 0], rows.shape[0], NULL, 0, &states[0])
    return seen


def distances(
    tuple form,
    const float[:, ::1] probes not None,
    const float[:, ::1] gallery not None,
    const float[::1] bias,
    float[:, ::1] out not None,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    """Fill columns start:stop of `out`. Returns False if it meets an invalid row."""
    cdef Metric m = metric_of(form)
    cdef Py_ssize_t first, count = probes.shape[0]
    cdef bint valid = True
    if (
        probes.shape[1] != m.dim or gallery.shape[1] != m.dim
        or out.shape[0] != count or out.shape[1] != gallery.shape[0]
        or (bias is not None and bias.shape[0] != gallery.shape[0])
        or not 0 <= start <= stop <= gallery.shape[0]
    ):
        raise ValueError("shapes do not match")
    if start == stop:
        return True
    cdef const float *biases = NULL if bias is None else &bias[start]
    cdef float *squares = <float *>calloc((1 + m.categories) * BLOCK, sizeof(float))
    if not squares:
        raise MemoryError
    with nogil:
        for first from 0 <= first < count by GROUP:
            valid = valid and fill_group(
                m, &probes[first, 0], min(<Py_ssize_t>GROUP, count - first), &gallery[start, 0],
                biases, stop - start, squares, &out[first, start], out.shape[1],
            )
    free(squares)
    return valid


cdef bint fill_group(
    Metric m, const float *probe_rows, Py_ssize_t probe_count, const float *rows,
    const float *biases, Py_ssize_t count, float *squares, float *out, Py_ssize_t stride,
) noexcept nogil:
    cdef Probe probes[GROUP]
    cdef const Probe *order[GROUP]
    cdef unsigned char states[BLOCK]
    cdef float bias[BLOCK]
    cdef Py_ssize_t i, j, first, size, run, usable = 0
    cdef int state
    for i in range(probe_count):
        state = read_probe(&m, probe_rows, i, &probes[i])
        if state == INVALID:
            return False
        if state == BLANK:
            for j in range(count):
                out[i * stride + j] = INFINITY
        else:
            insert_by_category(order, usable, &probes[i])
            usable += 1
    for j in range(BLOCK):
        bias[j] = 0
    for first from 0 <= first < count by BLOCK:
        size = min(<Py_ssize_t>BLOCK, count - first)
        if measure(&m, rows + first * m.dim, size, squares, BLOCK, states) & INVALID:
            return False
        for j in range(size):
            bias[j] = -INFINITY if states[j] else biases[first + j] if biases else 0
        i = 0
        while i < usable:
            run = run_of(order + i, usable - i, PROBES)
            fill_block(
                m, order + i, run, rows + first * m.dim, size, squares, bias, out + first, stride
            )
            i += run
    return True


cdef inline void fill_block(
    Metric m, const Probe **probes, Py_ssize_t probe_count, const float *rows, Py_ssize_t count,
    const float *squares, const float *bias, float *out, Py_ssize_t stride,
) noexcept nogil:
    cdef float dots[2][PROBES][BLOCK]
    cdef float last[LANES]
    cdef const float *category_squares = squares + probes[0].part * BLOCK
    cdef float *row
    cdef f32v found
    cdef Py_ssize_t i, j
    cdef int side, sides = 1 + (m.categories > 0)
    for i in range(probe_count):
        for j in range(0, count, 16):
            prefetch_line(out + probes[i].row * stride + j)
    for side in range(sides):
        dot_rows(&m, probes, probe_count, side, rows, count, &dots[side][0][0], BLOCK)
    for i in range(probe_count):
        row = out + probes[i].row * stride
        for j from 0 <= j < count by LANES:
            found = finish(
                m, probes[i], load_f32(&dots[0][i][j]), load_f32(&dots[sides - 1][i][j]),
                squares + j, category_squares + j, bias + j,
            )
            if j + LANES <= count:
                store_f32(row + j, found)
            else:
                store_f32(last, found)
                memcpy(row + j, last, (count - j) * sizeof(float))

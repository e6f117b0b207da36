"""Rows times a matrix, and the other steps between a descriptor and an embedding.

Output columns lie across the lanes and every sum runs over the inputs in order, so a row's result
does not depend on the rows beside it. Inputs are taken a group at a time, whose weights stay in
the first-level cache while every row uses them.
"""

from libc.math cimport sqrt
from libc.stdint cimport int8_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from selfreid._kernels.simd cimport (
    LANES, VECTOR_BYTES, dot_bytes, f32v, fma_f32, greater_bits, i32v, load_f32, load_i32, load_u8,
    lowest_bit, prefetch, splat_f32, splat_i32, splat_quad, store_f32, to_f32,
)

include "view.pxi"

cdef enum:
    PADDING = 8  # weights have a multiple of this many columns: whole vectors on every CPU
    QUADS = 32  # runs of four inputs that share a scale; one bit each in a 32-bit mask
    GROUP = 4 * QUADS
    PANEL = 64  # columns whose weights lie together in a group, so that they are read in order
    AHEAD = 2048  # bytes of weights that are fetched early: one row is bound by reading them
    FLOAT_PANEL = 16  # columns whose float weights lie together
    FLOAT_GROUP = 256
    ROWS = 64  # whose sums are kept while the weights go by

COLUMN_MULTIPLE = PADDING
GROUP_INPUTS = GROUP
PANEL_COLUMNS = PANEL
FLOAT_PANEL_COLUMNS = FLOAT_PANEL


cdef float *zeros(Py_ssize_t count) except NULL:
    cdef float *memory = <float *>calloc(count + 1, sizeof(float))
    if memory == NULL:
        raise MemoryError
    return memory


cdef inline void add_byte_tile(
    const uint8_t *codes, uint32_t live, const int8_t *weights, const float *scales,
    Py_ssize_t columns, float *sums, int vectors,
) noexcept nogil:
    cdef i32v[8] totals
    cdef Py_ssize_t quad
    cdef int v
    for v in range(vectors):
        totals[v] = splat_i32(0)
    while live:
        quad = 4 * lowest_bit(live)
        live &= live - 1
        for v in range(vectors * VECTOR_BYTES // 64):
            prefetch(weights + quad * columns + 64 * v + AHEAD)
        for v in range(vectors):
            totals[v] = dot_bytes(
                totals[v], splat_quad(codes + quad),
                load_u8(weights + quad * columns + v * VECTOR_BYTES),
            )
    for v in range(vectors):
        store_f32(
            sums + v * LANES,
            fma_f32(to_f32(totals[v]), load_f32(scales + v * LANES), load_f32(sums + v * LANES)),
        )


cdef inline void add_byte_panel(
    const uint8_t *codes, uint32_t live, const int8_t *weights, const float *scales,
    Py_ssize_t columns, float *sums,
) noexcept nogil:
    cdef Py_ssize_t j = 0
    while j + 8 * LANES <= columns:
        add_byte_tile(codes, live, weights + 4 * j, scales + j, columns, sums + j, 8)
        j += 8 * LANES
    if j + 4 * LANES <= columns:
        add_byte_tile(codes, live, weights + 4 * j, scales + j, columns, sums + j, 4)
        j += 4 * LANES
    while j < columns:
        add_byte_tile(codes, live, weights + 4 * j, scales + j, columns, sums + j, 1)
        j += LANES


cdef void add_byte_group(
    const uint8_t *codes, Py_ssize_t count, const int8_t *weights, const float *scales,
    Py_ssize_t columns, float *sums,
) noexcept nogil:
    """Add one group of one row. Histograms are sparse, so quads of zeros are skipped."""
    cdef uint8_t[GROUP] last
    cdef uint32_t live = 0
    cdef Py_ssize_t j = 0
    cdef int v
    if count < GROUP:
        memset(last, 0, GROUP)
        codes = <uint8_t *>memcpy(last, codes, count)
    for v in range(QUADS // LANES):
        live |= <uint32_t>greater_bits(
            to_f32(load_i32(codes + v * VECTOR_BYTES)), splat_f32(0)
        ) << (v * LANES)
    while j < columns:
        add_byte_panel(
            codes, live, weights + GROUP * j, scales + j, min(PANEL, columns - j), sums + j
        )
        j += PANEL


cdef check_product(View *rows, Py_ssize_t columns, View *out, bint inputs_agree):
    if not (
        inputs_agree and rows.shape[0] == out.shape[0] and 0 < out.shape[1] <= columns
        and columns % PADDING == 0
    ):
        raise ValueError("the shapes of the rows, the weights and out do not agree")


cdef void hand_over(
    float *sums, Py_ssize_t rows, Py_ssize_t columns, View *out, Py_ssize_t first
) noexcept nogil:
    """Copy padded sums to their rows of `out`, and clear them."""
    cdef Py_ssize_t i
    for i in range(rows):
        memcpy(row(out, first + i), sums + i * columns, out.shape[1] * sizeof(float))
    memset(sums, 0, rows * columns * sizeof(float))


def quantised(codes, weights, scales, out):
    """`out` (n, k) = `codes` (n, d), each 0..127, times a matrix of bytes.

    `scales` is (groups of inputs, k padded to COLUMN_MULTIPLE). Each row of `weights` is a group:
    one panel after another, each (quads of inputs, up to PANEL_COLUMNS columns, 4).
    """
    cdef View x = view(codes, "B", 2, ROWS_APART), y = view(out, "f", 2, ROWS_APART | WRITTEN)
    cdef View w = view(weights, "b", 2, 0), s = view(scales, "f", 2, 0)
    cdef Py_ssize_t count = x.shape[0], inputs = x.shape[1], columns = s.shape[1]
    cdef Py_ssize_t groups = (inputs + GROUP - 1) // GROUP, first = 0, rows, group, i
    check_product(
        &x, columns, &y, w.shape[0] == groups == s.shape[0] and w.shape[1] == GROUP * columns
    )
    cdef float *sums = zeros(min(count, ROWS) * columns)
    with nogil:
        while first < count:
            rows = min(ROWS, count - first)
            for group in range(groups):
                for i in range(rows):
                    add_byte_group(
                        <uint8_t *>row(&x, first + i) + group * GROUP, inputs - group * GROUP,
                        <int8_t *>row(&w, group), <float *>row(&s, group), columns,
                        sums + i * columns,
                    )
            hand_over(sums, rows, columns, &y, first)
            first += rows
    free(sums)


cdef struct Group:
    const float *values  # of the first row
    const float *weights  # of the first panel
    float *sums
    Py_ssize_t inputs, columns
    Py_ssize_t row_step, panel_step  # of the values and the weights, in floats


cdef inline void add_float_tile(
    Group g, Py_ssize_t top, Py_ssize_t left, int rows, int vectors
) noexcept nogil:
    """Add to the sums of a tile that lies within one panel or starts at a panel's edge."""
    cdef f32v[12] totals
    cdef const float *values = g.values + top * g.row_step
    cdef const float *weights = g.weights + left // FLOAT_PANEL * g.panel_step + left % FLOAT_PANEL
    cdef float *sums = g.sums + top * g.columns + left
    cdef Py_ssize_t _, at
    cdef int r, v
    for r in range(rows):
        for v in range(vectors):
            totals[r * vectors + v] = load_f32(sums + r * g.columns + v * LANES)
    for _ in range(g.inputs):
        for r in range(rows):
            for v in range(vectors):
                at = v * LANES // FLOAT_PANEL * g.panel_step + v * LANES % FLOAT_PANEL
                totals[r * vectors + v] = fma_f32(
                    splat_f32(values[r * g.row_step]), load_f32(weights + at),
                    totals[r * vectors + v],
                )
        values += 1
        weights += FLOAT_PANEL
    for r in range(rows):
        for v in range(vectors):
            store_f32(sums + r * g.columns + v * LANES, totals[r * vectors + v])


cdef void add_float_group(Group g, Py_ssize_t rows) noexcept nogil:
    """Tiles of six rows, then of two, then of one, each as wide as the registers allow."""
    cdef Py_ssize_t left = 0, top, width, j
    while left < g.columns:
        width = 8 * LANES if left + 8 * LANES <= g.columns else 2 * LANES
        for j in range(width // (2 * LANES)):
            for top in range(rows // 6):
                add_float_tile(g, 6 * top, left + 2 * LANES * j, 6, 2)
        top = rows - rows % 6
        while top < rows:
            if width == 2 * LANES:
                add_float_tile(g, top, left, 1, 2)
            elif top + 1 == rows:
                add_float_tile(g, top, left, 1, 8)
            else:
                add_float_tile(g, top, left, 2, 4)
                add_float_tile(g, top, left + 4 * LANES, 2, 4)
                top += 1
            top += 1
        left += width


def exact(values, weights, out):
    """`out` (n, k) = `values` (n, d) times `weights` (panels, d, FLOAT_PANEL_COLUMNS)."""
    cdef View x = view(values, "f", 2, ROWS_APART), y = view(out, "f", 2, ROWS_APART | WRITTEN)
    cdef View w = view(weights, "f", 3, 0)
    cdef Py_ssize_t count = x.shape[0], inputs = x.shape[1], first = 0, rows, start
    cdef Group g
    g.columns, g.row_step = w.shape[0] * w.shape[2], x.strides[0] // 4
    g.panel_step = inputs * FLOAT_PANEL
    check_product(
        &x, g.columns, &y,
        w.shape[1] == inputs and w.shape[2] == FLOAT_PANEL and x.strides[0] % 4 == 0,
    )
    g.sums = zeros(min(count, ROWS) * g.columns)
    with nogil:
        while first < count:
            rows, start = min(ROWS, count - first), 0
            while start < inputs:
                g.values = <float *>row(&x, first) + start
                g.weights = <float *>w.data + start * FLOAT_PANEL
                g.inputs = min(FLOAT_GROUP, inputs - start)
                add_float_group(g, rows)
                start += FLOAT_GROUP
            hand_over(g.sums, rows, g.columns, &y, first)
            first += rows
    free(g.sums)


include "project_rows.pxi"

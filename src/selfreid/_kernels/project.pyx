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
    FLOAT_GROUP = 64
    ROWS = 64  # whose sums are kept while the weights go by

COLUMN_MULTIPLE = PADDING
GROUP_INPUTS = GROUP
PANEL_COLUMNS = PANEL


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


cdef inline void add_float_tile(
    const float *values, Py_ssize_t step, Py_ssize_t count, const float *weights,
    Py_ssize_t columns, float *sums, int rows, int vectors,
) noexcept nogil:
    cdef f32v[12] totals
    cdef Py_ssize_t i
    cdef int r, v
    for r in range(rows):
        for v in range(vectors):
            totals[r * vectors + v] = load_f32(sums + r * columns + v * LANES)
    for i in range(count):
        for r in range(rows):
            for v in range(vectors):
                totals[r * vectors + v] = fma_f32(
                    splat_f32(values[r * step + i]), load_f32(weights + i * columns + v * LANES),
                    totals[r * vectors + v],
                )
    for r in range(rows):
        for v in range(vectors):
            store_f32(sums + r * columns + v * LANES, totals[r * vectors + v])


cdef inline void add_float_rows(
    const float *values, Py_ssize_t step, Py_ssize_t count, const float *weights,
    Py_ssize_t columns, float *sums, int rows, int vectors,
) noexcept nogil:
    cdef Py_ssize_t j = 0
    while j + vectors * LANES <= columns:
        add_float_tile(values, step, count, weights + j, columns, sums + j, rows, vectors)
        j += vectors * LANES
    if vectors > 4 and j + 4 * LANES <= columns:
        add_float_tile(values, step, count, weights + j, columns, sums + j, rows, 4)
        j += 4 * LANES
    while j < columns:
        add_float_tile(values, step, count, weights + j, columns, sums + j, rows, 1)
        j += LANES


cdef void add_float_group(
    const float *values, Py_ssize_t step, Py_ssize_t rows, Py_ssize_t count, const float *weights,
    Py_ssize_t columns, float *sums,
) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i + 6 <= rows:
        add_float_rows(values + i * step, step, count, weights, columns, sums + i * columns, 6, 2)
        i += 6
    while i < rows:
        add_float_rows(values + i * step, step, count, weights, columns, sums + i * columns, 1, 8)
        i += 1


def exact(values, weights, out):
    """`out` (n, k) = `values` (n, d) times `weights` (d, k padded to COLUMN_MULTIPLE)."""
    cdef View x = view(values, "f", 2, ROWS_APART), y = view(out, "f", 2, ROWS_APART | WRITTEN)
    cdef View w = view(weights, "f", 2, 0)
    cdef Py_ssize_t count = x.shape[0], inputs = x.shape[1], columns = w.shape[1]
    cdef Py_ssize_t first = 0, rows, start
    check_product(&x, columns, &y, w.shape[0] == inputs and x.strides[0] % 4 == 0)
    cdef float *sums = zeros(min(count, ROWS) * columns)
    with nogil:
        while first < count:
            rows, start = min(ROWS, count - first), 0
            while start < inputs:
                add_float_group(
                    <float *>row(&x, first) + start, x.strides[0] // 4, rows,
                    min(FLOAT_GROUP, inputs - start), <float *>row(&w, start), columns, sums,
                )
                start += FLOAT_GROUP
            hand_over(sums, rows, columns, &y, first)
            first += rows
    free(sums)


cdef inline uint32_t scramble(uint32_t x) noexcept nogil:
    """A hash whose high bits are well mixed. Stored models depend on it."""
    x = (x + 1) * 0x9E3779B1U
    return (x ^ (x >> 15)) * 0x85EBCA6BU


cdef void add_signed(
    const uint8_t *codes, uint32_t first, int count, float scale, float *sums
) noexcept nogil:
    cdef int j, sign
    for j in range(count):
        sign = <int>scramble(first + j) >> 31
        sums[j] += scale * <float>((codes[j] ^ sign) - sign)


cdef struct Blocks:
    Py_ssize_t count
    const int64_t *widths
    const float *scales


cdef Blocks blocks_of(widths, scales, Py_ssize_t inputs) except *:
    cdef View w = view(widths, "lq", 1, 0), s = view(scales, "f", 1, 0)
    cdef Blocks blocks = Blocks(w.shape[0], <int64_t *>w.data, <float *>s.data)
    cdef Py_ssize_t i
    for i in range(blocks.count):
        if not 0 < blocks.widths[i] <= inputs:
            break
        inputs -= blocks.widths[i]
    else:
        if inputs == 0 and blocks.count == s.shape[0]:
            return blocks
    raise ValueError("blocks must add up to the width of the codes, and have a scale each")


def sketch(codes, widths, scales, out):
    """Fold scaled `codes` (n, d) into `out` (n, k), each with a fixed pseudo-random sign.

    Each run of k codes of a block is added at its own pseudo-random rotation, so that the same
    bins of different cells do not keep meeting.
    """
    cdef View x = view(codes, "B", 2, 0), y = view(out, "f", 2, WRITTEN)
    cdef Blocks blocks = blocks_of(widths, scales, x.shape[1])
    cdef Py_ssize_t outputs = y.shape[1], i, j, block, start, stop, count
    cdef float *folded
    if y.shape[0] != x.shape[0] or not 0 < outputs <= 1 << 24:
        raise ValueError("the shapes of the codes and out do not agree")
    cdef float *sums = zeros(2 * outputs)
    with nogil:
        for i in range(x.shape[0]):
            start = 0
            for block in range(blocks.count):
                stop = start + blocks.widths[block]
                while start < stop:
                    count = min(outputs, stop - start)
                    add_signed(
                        <uint8_t *>row(&x, i) + start, start, count, blocks.scales[block],
                        sums + (scramble(~start) >> 8) % outputs,
                    )
                    start += count
            folded = <float *>row(&y, i)
            for j in range(outputs):
                folded[j] = sums[j] + sums[outputs + j]
            memset(sums, 0, 2 * outputs * sizeof(float))
    free(sums)


cdef void scale_row(const uint8_t *codes, Blocks blocks, float *out) noexcept nogil:
    cdef Py_ssize_t block, j, width
    cdef float scale
    for block in range(blocks.count):
        width, scale = blocks.widths[block], blocks.scales[block]
        for j in range(width):
            out[j] = scale * codes[j]
        codes, out = codes + width, out + width


def scaled(codes, widths, scales, out):
    """`out` = `codes` times the scale of their block."""
    cdef View x = view(codes, "B", 2, 0), y = view(out, "f", 2, WRITTEN)
    cdef Blocks blocks = blocks_of(widths, scales, x.shape[1])
    cdef Py_ssize_t i
    if y.shape[0] != x.shape[0] or y.shape[1] != x.shape[1]:
        raise ValueError("the shapes of the codes and out do not agree")
    with nogil:
        for i in range(x.shape[0]):
            scale_row(<uint8_t *>row(&x, i), blocks, <float *>row(&y, i))


cdef void normalise(float *run, Py_ssize_t width) noexcept nogil:
    cdef double[8] squares  # doubles, in which no float's square overflows or vanishes
    cdef double total = 0
    cdef Py_ssize_t i, j
    memset(squares, 0, sizeof(squares))
    for i in range(width // 8):
        for j in range(8):
            squares[j] += <double>run[8 * i + j] * run[8 * i + j]
    for j in range(width - width % 8, width):
        total += <double>run[j] * run[j]
    for j in range(8):
        total += squares[j]
    if total > 0:
        total = 1 / sqrt(total)
        for j in range(width):
            run[j] = <float>(run[j] * total)


def centre(rows, offsets, which, usable, Py_ssize_t width, bint unit):
    """Take `offsets[which[i]]` from row i, or `offsets[which]` from all if `which` is a number.

    If `unit`, each run of `width` columns is then normalised. Rows not `usable` become zeros.
    """
    cdef View y = view(rows, "f", 2, ROWS_APART | WRITTEN), means = view(offsets, "f", 2, 0)
    cdef View kept = view(usable, "?", 1, 0), choices
    cdef Py_ssize_t count = y.shape[0], columns = y.shape[1], i, j
    cdef int64_t chosen
    cdef float *values
    cdef const float *offset
    if isinstance(which, ndarray):
        choices = view(which, "lq", 1, STRIDED)
    else:
        chosen = which
        choices.data, choices.shape[0], choices.strides[0] = <char *>&chosen, count, 0
    if not (
        0 < width <= columns == means.shape[1] and columns % width == 0
        and kept.shape[0] == count == choices.shape[0]
    ):
        raise ValueError("the shapes of the rows, offsets, which and usable do not agree")
    with nogil:
        for i in range(count):
            chosen = (<int64_t *>row(&choices, i))[0]
            if not 0 <= chosen < means.shape[0]:
                raise ValueError("a row names an offset that does not exist")
            values, offset = <float *>row(&y, i), <float *>row(&means, chosen)
            if not kept.data[i]:
                memset(values, 0, columns * sizeof(float))
                continue
            for j in range(columns):
                values[j] -= offset[j]
            if unit:
                for j in range(columns // width):
                    normalise(values + j * width, width)

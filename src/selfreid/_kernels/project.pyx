"""Rows times a matrix, and the other steps between a descriptor and an embedding.

Output columns lie across the lanes and every sum runs over the inputs in order, so a row's result
does not depend on the rows beside it. Inputs are taken a group at a time, whose weights stay in
the first-level cache while every row uses them.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from selfreid._kernels.arrays cimport (
    ROWS_APART, STRIDED, WRITTEN, View, allocate, carve, holds, row, view,
)
from selfreid._kernels.projecting.bytes cimport (
    BYTES, GROUP, MANY_ROWS, PACKED, PADDING, SMALL, add_byte_group, unpack,
)
from selfreid._kernels.projecting.centre cimport centre_row
from selfreid._kernels.projecting.floats cimport FLOAT_PANEL, multiply
from selfreid._kernels.projecting.sketch cimport add_signed, scramble

cnp.import_array()

cdef enum:
    ROWS = 96  # whose sums are kept while the weights go by

COLUMN_MULTIPLE = PADDING
FLOAT_PANEL_COLUMNS = FLOAT_PANEL
GROUP_INPUTS = GROUP


cdef float *zeros(Py_ssize_t count) except NULL:
    return <float *>memset(allocate(count * sizeof(float)), 0, count * sizeof(float))


cdef check_product(View *rows, Py_ssize_t columns, View *out, bint inputs_agree):
    if not (inputs_agree and rows.shape[0] == out.shape[0] and 0 < out.shape[1] <= columns):
        raise ValueError("the shapes of the rows, the weights and out do not agree")


cdef void hand_over(
    float *sums, Py_ssize_t rows, Py_ssize_t columns, View *out, Py_ssize_t first
) noexcept nogil:
    """Copy padded sums to their rows of `out`, and clear them."""
    cdef Py_ssize_t i
    for i in range(rows):
        memcpy(row(out, first + i), sums + i * columns, out.shape[1] * sizeof(float))
    memset(sums, 0, rows * columns * sizeof(float))


def quantised(codes, weights, scales, steps, out):
    """`out` (n, k) = `codes` (n, d), each 0..127, times a matrix of small whole numbers.

    `scales` is (groups of inputs, k padded to COLUMN_MULTIPLE). Each row of `weights` is a group,
    as (quads of inputs, columns, 4). They are int8, or uint8 with two in each: see bytes.pxd.
    A group whose entry in uint8 `steps` is 2 takes every second of twice as many codes.
    """
    cdef View x = view(codes, "B", 2, ROWS_APART), y = view(out, "f", 2, ROWS_APART | WRITTEN)
    cdef View w = view(weights, "bB", 2, 0), s = view(scales, "f", 2, 0)
    cdef View by_group = view(steps, "B", 1, 0)
    cdef Py_ssize_t count = x.shape[0], inputs = x.shape[1], columns = s.shape[1]
    cdef Py_ssize_t groups = by_group.shape[0], first, rows, group, i, start
    cdef int kind, stored = PACKED if holds(weights, "B") else BYTES, per_byte = 1 + stored
    cdef const uint8_t *group_weights
    cdef bint thin
    check_product(
        &x, columns, &y, w.shape[0] == groups == s.shape[0]
        and w.shape[1] * per_byte == GROUP * columns and columns % (PADDING * per_byte) == 0
    )
    cdef size_t size = min(count, ROWS) * columns * sizeof(float)
    cdef char *memory = allocate(size + GROUP * columns)
    cdef size_t cursor = <size_t>memory
    cdef float *sums = <float *>memset(carve(&cursor, size), 0, size)
    cdef uint8_t *unpacked = <uint8_t *>carve(&cursor, GROUP * columns)
    with nogil:
        for first from 0 <= first < count by ROWS:
            rows = min(ROWS, count - first)
            kind = SMALL if stored == PACKED and rows >= MANY_ROWS else stored
            start = 0
            for group in range(groups):
                if start >= inputs:
                    break
                group_weights, thin = <uint8_t *>row(&w, group), by_group.data[group] == 2
                if kind == SMALL:
                    group_weights = unpack(group_weights, columns, unpacked)
                for i in range(rows):
                    add_byte_group(
                        <uint8_t *>row(&x, first + i) + start, inputs - start, thin, group_weights,
                        kind, <float *>row(&s, group), columns, sums + i * columns,
                    )
                start += GROUP << thin
            hand_over(sums, rows, columns, &y, first)
    free(memory)


def exact(values, weights, out):
    """`out` (n, k) = `values` (n, d) times `weights` (panels, d, FLOAT_PANEL_COLUMNS).

    Weights of int16 are a compact matrix: see floats.pxd.
    """
    cdef View x = view(values, "f", 2, ROWS_APART), y = view(out, "f", 2, ROWS_APART | WRITTEN)
    cdef View w = view(weights, "hf", 3, 0)
    cdef Py_ssize_t first, rows, columns = w.shape[0] * FLOAT_PANEL
    cdef bint compact = holds(weights, "h")
    check_product(
        &x, columns, &y,
        0 < x.shape[1] == w.shape[1] and w.shape[2] == FLOAT_PANEL and x.strides[0] % 4 == 0,
    )
    cdef float *sums = zeros(min(x.shape[0], ROWS) * columns)
    with nogil:
        for first from 0 <= first < x.shape[0] by ROWS:
            rows = min(ROWS, x.shape[0] - first)
            multiply(&x, first, rows, w.data, compact, columns, sums)
            hand_over(sums, rows, columns, &y, first)
    free(sums)


def centre(rows, offsets, which, usable, Py_ssize_t width, bint unit):
    """Take `offsets[which[i]]` from row i, or `offsets[which]` from all if `which` is a number.

    If `unit`, each run of `width` columns is then normalised. Rows not `usable` become zeros.
    """
    cdef View y = view(rows, "f", 2, ROWS_APART | WRITTEN), means = view(offsets, "f", 2, 0)
    cdef View kept = view(usable, "?", 1, 0), choices
    cdef Py_ssize_t count = y.shape[0], columns = y.shape[1], i
    cdef int64_t chosen
    if isinstance(which, cnp.ndarray):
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
            if kept.data[i]:
                centre_row(<float *>row(&y, i), <float *>row(&means, chosen), columns, width, unit)
            else:
                memset(row(&y, i), 0, columns * sizeof(float))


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

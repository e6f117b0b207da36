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
    lowest_bit, splat_f32, splat_i32, splat_quad, store_f32, to_f32,
)

cdef enum:
    PADDING = 8  # weights have a multiple of this many columns: whole vectors on every CPU
    QUADS = 32  # runs of four inputs that share a scale; one bit each in a 32-bit mask
    GROUP = 4 * QUADS
    FLOAT_GROUP = 64
    ROWS = 64  # whose sums are kept while the weights go by

COLUMN_MULTIPLE = PADDING
GROUP_INPUTS = GROUP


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
    while j + 8 * LANES <= columns:
        add_byte_tile(codes, live, weights + 4 * j, scales + j, columns, sums + j, 8)
        j += 8 * LANES
    if j + 4 * LANES <= columns:
        add_byte_tile(codes, live, weights + 4 * j, scales + j, columns, sums + j, 4)
        j += 4 * LANES
    while j < columns:
        add_byte_tile(codes, live, weights + 4 * j, scales + j, columns, sums + j, 1)
        j += LANES


cdef inline bint adjacent(const Py_ssize_t *shape, const Py_ssize_t *strides, int size) noexcept:
    """Whether the items of each row of a matrix are contiguous."""
    return strides[1] == size or shape[1] <= 1 or shape[0] == 0


cdef check_product(
    Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t out_rows, Py_ssize_t outputs, bint inputs_agree
):
    if not (
        inputs_agree and rows == out_rows and 0 < outputs <= columns and columns % PADDING == 0
    ):
        raise ValueError("the shapes of the rows, the weights and out do not agree")


def quantised(
    const uint8_t[:, :] codes not None,
    const int8_t[:, :, ::1] weights not None,
    const float[:, ::1] scales not None,
    float[:, :] out not None,
):
    """`out` (n, k) = `codes` (n, d), each 0..127, times a matrix of bytes.

    `weights` is (quads of inputs, columns, 4) and `scales` is (groups of inputs, columns), padded
    to whole groups and to a multiple of COLUMN_MULTIPLE columns. Each row must be contiguous.
    """
    cdef Py_ssize_t count = codes.shape[0], inputs = codes.shape[1], columns = weights.shape[1]
    cdef Py_ssize_t groups = (inputs + GROUP - 1) // GROUP, first = 0, rows, group, i
    check_product(
        count, columns, out.shape[0], out.shape[1],
        weights.shape[0] == groups * QUADS and weights.shape[2] == 4 and scales.shape[0] == groups
        and scales.shape[1] == columns and adjacent(codes.shape, codes.strides, 1)
        and adjacent(out.shape, out.strides, 4),
    )
    cdef float *sums = zeros(min(count, ROWS) * columns)
    with nogil:
        while first < count:
            rows = min(ROWS, count - first)
            for group in range(groups):
                for i in range(rows):
                    add_byte_group(
                        &codes[first + i, group * GROUP], inputs - group * GROUP,
                        &weights[group * QUADS, 0, 0], &scales[group, 0], columns,
                        sums + i * columns,
                    )
            hand_over(sums, rows, columns, out, first)
            first += rows
    free(sums)


cdef void hand_over(
    float *sums, Py_ssize_t rows, Py_ssize_t columns, float[:, :] out, Py_ssize_t first
) noexcept nogil:
    """Copy padded sums to their rows of `out`, and clear them."""
    cdef Py_ssize_t i
    for i in range(rows):
        memcpy(&out[first + i, 0], sums + i * columns, out.shape[1] * sizeof(float))
    memset(sums, 0, rows * columns * sizeof(float))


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


def exact(
    const float[:, :] values not None, const float[:, ::1] weights not None,
    float[:, :] out not None,
):
    """`out` (n, k) = `values` (n, d) times `weights` (d, k padded to COLUMN_MULTIPLE)."""
    cdef Py_ssize_t count = values.shape[0], inputs = values.shape[1], columns = weights.shape[1]
    cdef Py_ssize_t first = 0, rows, start
    check_product(
        count, columns, out.shape[0], out.shape[1],
        weights.shape[0] == inputs and values.strides[0] % 4 == 0
        and adjacent(values.shape, values.strides, 4) and adjacent(out.shape, out.strides, 4),
    )
    cdef float *sums = zeros(min(count, ROWS) * columns)
    with nogil:
        while first < count:
            rows, start = min(ROWS, count - first), 0
            while start < inputs:
                add_float_group(
                    &values[first, start], values.strides[0] // 4, rows,
                    min(FLOAT_GROUP, inputs - start), &weights[start, 0], columns, sums,
                )
                start += FLOAT_GROUP
            hand_over(sums, rows, columns, out, first)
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


cdef check_blocks(const int64_t[::1] blocks, const float[::1] scales, Py_ssize_t inputs):
    cdef Py_ssize_t i
    for i in range(blocks.shape[0]):
        if not 0 < blocks[i] <= inputs:
            break
        inputs -= blocks[i]
    else:
        if inputs == 0 and blocks.shape[0] == scales.shape[0]:
            return
    raise ValueError("blocks must add up to the width of the codes, and have a scale each")


def sketch(
    const uint8_t[:, ::1] codes not None, const int64_t[::1] blocks not None,
    const float[::1] scales not None, float[:, ::1] out not None,
):
    """Fold scaled `codes` (n, d) into `out` (n, k), each with a fixed pseudo-random sign.

    Each run of k codes of a block is added at its own pseudo-random rotation, so that the same
    bins of different cells do not keep meeting.
    """
    cdef Py_ssize_t outputs = out.shape[1], i, j, block, start, stop, count
    check_blocks(blocks, scales, codes.shape[1])
    if out.shape[0] != codes.shape[0] or not 0 < outputs <= 1 << 24:
        raise ValueError("the shapes of the codes and out do not agree")
    cdef float *sums = zeros(2 * outputs)
    with nogil:
        for i in range(codes.shape[0]):
            start = 0
            for block in range(blocks.shape[0]):
                stop = start + blocks[block]
                while start < stop:
                    count = min(outputs, stop - start)
                    j = (scramble(~start) >> 8) % outputs
                    add_signed(&codes[i, start], start, count, scales[block], sums + j)
                    start += count
            for j in range(outputs):
                out[i, j] = sums[j] + sums[outputs + j]
            memset(sums, 0, 2 * outputs * sizeof(float))
    free(sums)


cdef void scale_run(const uint8_t *codes, Py_ssize_t count, float scale, float *out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        out[j] = scale * codes[j]


def scaled(
    const uint8_t[:, ::1] codes not None, const int64_t[::1] blocks not None,
    const float[::1] scales not None, float[:, ::1] out not None,
):
    """`out` = `codes` times the scale of their block."""
    cdef Py_ssize_t i, block, start
    check_blocks(blocks, scales, codes.shape[1])
    if out.shape[0] != codes.shape[0] or out.shape[1] != codes.shape[1]:
        raise ValueError("the shapes of the codes and out do not agree")
    with nogil:
        for i in range(codes.shape[0]):
            start = 0
            for block in range(blocks.shape[0]):
                scale_run(&codes[i, start], blocks[block], scales[block], &out[i, start])
                start += blocks[block]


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


def centre(
    float[:, ::1] rows not None, const float[:, ::1] offsets not None,
    const int64_t[:] which, Py_ssize_t common, const uint8_t[::1] usable not None,
    Py_ssize_t width, bint unit,
):
    """Take `offsets[which[i]]` from row i, or `offsets[common]` from all if `which` is None.

    If `unit`, each run of `width` columns is then normalised. Rows not `usable` become zeros.
    """
    cdef Py_ssize_t count = rows.shape[0], columns = rows.shape[1], i, j, chosen
    cdef bint shared = which is None
    cdef float *row
    cdef const float *offset
    if not (
        0 < width <= columns == offsets.shape[1] and columns % width == 0
        and usable.shape[0] == count and (shared or which.shape[0] == count)
    ):
        raise ValueError("the shapes of the rows, offsets, which and usable do not agree")
    with nogil:
        for i in range(count):
            chosen = common if shared else which[i]
            if not 0 <= chosen < offsets.shape[0]:
                raise ValueError("a row names an offset that does not exist")
            row, offset = &rows[i, 0], &offsets[chosen, 0]
            if not usable[i]:
                memset(row, 0, columns * sizeof(float))
                continue
            for j in range(columns):
                row[j] -= offset[j]
            if unit:
                for j in range(columns // width):
                    normalise(row + j * width, width)

# Codes times weights of a byte each.

cdef enum:
    QUADS = 32  # runs of four inputs that share a scale; one bit each in a 32-bit mask
    GROUP = 4 * QUADS
    PANEL = 64  # columns whose weights lie together in a group, so that they are read in order
    AHEAD = 2048  # bytes of weights that are fetched early: one row is bound by reading them

GROUP_INPUTS = GROUP
PANEL_COLUMNS = PANEL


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

# Users' vectors times a matrix of floats, which may be compact: zero above its diagonal, and held
# as the high 16 bits of each weight. That is up to half the work, on half the memory or less.

from selfreid._kernels.arrays cimport View, row
from selfreid._kernels.simd cimport (
    LANES, bits_of, f32v, float_of, fma_f32, load_f32, load_i32, splat_f32, store_f32, store_zipped,
)

cdef enum:
    FLOAT_PANEL = 32  # columns whose weights lie together: two vectors or more
    FLOAT_GROUP = 256  # inputs


cdef struct Group:
    const float *values  # the first row
    float *sums
    Py_ssize_t start, stop  # of the inputs
    Py_ssize_t columns
    Py_ssize_t row_step, panel_step  # of the values and the weights, in items


cdef inline f32v load_weights(
    const void *weights, bint compact, Py_ssize_t at, Py_ssize_t panel_step, int v
) noexcept nogil:
    """Vector `v` of the row at `at`. Compact vectors come in pairs: even columns, then odd ones."""
    cdef int column = (v & ~1 if compact else v) * LANES
    at += column // FLOAT_PANEL * panel_step + column % FLOAT_PANEL
    if not compact:
        return load_f32(<float *>weights + at)
    if v & 1:
        return float_of(load_i32(<short *>weights + at) & -0x10000)
    return float_of(load_i32(<short *>weights + at) << 16)


cdef inline void add_float_tile(
    Group g, const void *weights, bint compact, Py_ssize_t top, Py_ssize_t left, int rows,
    int vectors,
) noexcept nogil:
    """Add to the sums of a tile that lies within one panel or starts at a panel's edge."""
    cdef f32v[12] totals
    cdef Py_ssize_t start = max(g.start, left) if compact else g.start, _
    cdef const float *values = g.values + top * g.row_step + start
    cdef float *sums = g.sums + top * g.columns + left
    cdef int r, v
    if start >= g.stop:
        return
    cdef Py_ssize_t at = left // FLOAT_PANEL * g.panel_step + start * FLOAT_PANEL
    at += left % FLOAT_PANEL
    for r in range(rows):
        for v in range(vectors):
            totals[r * vectors + v] = load_f32(sums + r * g.columns + v * LANES)
    for _ in range(g.stop - start):
        for r in range(rows):
            for v in range(vectors):
                totals[r * vectors + v] = fma_f32(
                    splat_f32(values[r * g.row_step]),
                    load_weights(weights, compact, at, g.panel_step, v), totals[r * vectors + v],
                )
        values += 1
        at += FLOAT_PANEL
    for r in range(rows):
        for v in range(vectors):
            store_f32(sums + r * g.columns + v * LANES, totals[r * vectors + v])


cdef inline void add_float_group(
    Group g, const void *weights, bint compact, Py_ssize_t rows
) noexcept nogil:
    """Tiles of six rows, then of one, each as wide as the registers allow."""
    cdef Py_ssize_t left = 0, top, width, j
    while left < g.columns:
        width = 8 * LANES if left + 8 * LANES <= g.columns else 2 * LANES
        for j in range(width // (2 * LANES)):
            for top in range(rows // 6):
                add_float_tile(g, weights, compact, 6 * top, left + 2 * LANES * j, 6, 2)
        for top in range(rows - rows % 6, rows):
            if width == 2 * LANES:
                add_float_tile(g, weights, compact, top, left, 1, 2)
            else:
                add_float_tile(g, weights, compact, top, left, 1, 8)
        left += width


cdef inline void multiply(
    const View *values, Py_ssize_t first, Py_ssize_t rows, const void *weights, bint compact,
    Py_ssize_t columns, float *sums,
) noexcept nogil:
    """Fill `sums` (rows, columns), which start as zeros, from the rows of `values` from `first`."""
    cdef Py_ssize_t inputs = values.shape[1], i
    cdef float *pair
    cdef Group g = Group(
        <float *>row(values, first), sums, 0, 0, columns, values.strides[0] // 4,
        inputs * FLOAT_PANEL,
    )
    while g.stop < inputs:
        g.start, g.stop = g.stop, min(g.stop + FLOAT_GROUP, inputs)
        if compact:
            add_float_group(g, weights, True, rows)
        else:
            add_float_group(g, weights, False, rows)
    for i in range(rows * columns // (2 * LANES) if compact else 0):
        pair = sums + 2 * LANES * i
        store_zipped(pair, bits_of(load_f32(pair)), bits_of(load_f32(pair + LANES)))

# The distance between two rows, shared by `distance` and `scan` so that they agree bit for bit.
#
# Every distance is `finish` of one or two dot products. A dot product is summed with dimensions
# across lanes, in an order that depends only on the width, never on the rows beside it.

from libc.math cimport INFINITY

from selfreid._kernels.simd cimport (
    LANES, f32v, fma_f32, load_f32, load_first, max_f32, prefetch, splat_f32, sqrt_f32, store_f32,
    store_sums,
)

cdef enum:
    MAX_DIM = 1 << 22
    ITEMS = 4  # gallery rows in a tile of dot products
    PROBES = 3  # probes in a tile: 12 sums and their operands fill AVX2's 16 registers

cdef enum:
    USABLE = 0
    BLANK = 1  # all zeros
    INVALID = 2  # not finite, too long, or of no category

# No sum of products of rows whose squared length is below this can overflow.
cdef float MAX_SQUARE = 1e30

cdef struct Metric:
    Py_ssize_t width
    Py_ssize_t categories
    Py_ssize_t dim
    bint unit
    float alpha

# What a distance needs of a probe. Index 0 is its global part, and 1 its category's part.
cdef struct Probe:
    const float *parts[2]
    float squares[2]
    Py_ssize_t part  # which part of a row parts[1] is; 0 without categories
    Py_ssize_t row


cdef Metric metric_of(tuple form) except *:
    cdef Metric m
    m.width, m.categories, m.unit, m.alpha = form
    if not (0 < m.width <= MAX_DIM and 0 <= m.categories < MAX_DIM // m.width):
        raise ValueError("width or categories out of range")
    if not 0 <= m.alpha <= 1:
        raise ValueError("alpha out of range")
    m.dim = (1 + m.categories) * m.width + (m.categories > 0)
    return m


cdef inline void *carve(size_t *cursor, size_t size) noexcept nogil:
    """The next `size` bytes of one allocation, from the start of a cache line."""
    cdef size_t start = (cursor[0] + 63) & ~<size_t>63
    cursor[0] = start + size
    return <void *>start


cdef inline f32v load_some(const float *x, Py_ssize_t left) noexcept nogil:
    return load_f32(x) if left >= LANES else load_first(x, left)


cdef inline void dot_tile(
    const float *const *probes, int count, const float **items, Py_ssize_t width,
    float *out, Py_ssize_t stride,
) noexcept nogil:
    """out[i * stride + j] = probes[i] . items[j], for a constant `count` of probes and ITEMS."""
    cdef f32v sums[PROBES][ITEMS]
    cdef f32v p[PROBES]
    cdef f32v g
    cdef Py_ssize_t i, j, at = 0
    for i in range(count):
        for j in range(ITEMS):
            sums[i][j] = splat_f32(0)
    while at + LANES <= width:
        for i in range(count):
            p[i] = load_f32(probes[i] + at)
        for j in range(ITEMS):
            g = load_f32(items[j] + at)
            for i in range(count):
                sums[i][j] = fma_f32(p[i], g, sums[i][j])
        at += LANES
    if at < width:
        for j in range(ITEMS):
            g = load_first(items[j] + at, width - at)
            for i in range(count):
                sums[i][j] = fma_f32(load_first(probes[i] + at, width - at), g, sums[i][j])
    for i in range(count):
        store_sums(out + i * stride, sums[i][0], sums[i][1], sums[i][2], sums[i][3])


cdef inline void point_at(
    const float **items, const float *rows, Py_ssize_t dim,
    Py_ssize_t first, Py_ssize_t step, Py_ssize_t count,
) noexcept nogil:
    """ITEMS rows `step` apart, the last of `count` standing in for any that are missing.

    Where memory sets the pace, rows are read as long runs side by side, which it delivers fastest.
    """
    cdef Py_ssize_t j
    for j in range(ITEMS):
        items[j] = rows + min(first + j * step, count - 1) * dim


cdef void dot_rows(
    const Metric *m, const Probe **probes, Py_ssize_t probe_count, int side,
    const float *rows, Py_ssize_t count, float *out, Py_ssize_t stride,
) noexcept nogil:
    """Dot products of one side of up to PROBES probes of one category with `count` rows."""
    cdef const float *parts[PROBES]
    cdef const float *items[ITEMS]
    cdef float found[ITEMS]
    cdef Py_ssize_t i, first, run = (count + ITEMS - 1) // ITEMS
    rows += side * probes[0].part * m.width
    for i in range(PROBES):
        parts[i] = probes[min(i, probe_count - 1)].parts[side]
    if probe_count > 1:
        for first from 0 <= first < count by ITEMS:
            point_at(items, rows, m.dim, first, 1, count)
            dot_tile(parts, PROBES, items, m.width, out + first, stride)
        return
    for first in range(run):
        point_at(items, rows, m.dim, first, run, count)
        dot_tile(parts, 1, items, m.width, found, 0)
        for i in range(ITEMS):
            out[first + i * run] = found[i]


cdef inline void square_tile(const float **items, Py_ssize_t width, float *out) noexcept nogil:
    """Squared lengths, summed as `dot_tile` sums, so that equal rows are exactly 0 apart."""
    cdef f32v sums[ITEMS]
    cdef f32v g
    cdef Py_ssize_t j, at = 0
    for j in range(ITEMS):
        sums[j] = splat_f32(0)
    while at + LANES <= width:
        for j in range(ITEMS):
            g = load_f32(items[j] + at)
            sums[j] = fma_f32(g, g, sums[j])
        at += LANES
    if at < width:
        for j in range(ITEMS):
            g = load_first(items[j] + at, width - at)
            sums[j] = fma_f32(g, g, sums[j])
    store_sums(out, sums[0], sums[1], sums[2], sums[3])


cdef inline int state_of(const Metric *m, const float *row, float square) noexcept nogil:
    cdef Py_ssize_t i
    cdef float category = row[m.dim - 1] if m.categories else 0
    if not square < MAX_SQUARE:
        return INVALID
    if m.categories and not (0 <= category < m.categories and category == <int>category):
        return INVALID
    if square > 0:
        return USABLE
    for i in range(m.dim):  # the squares may only have underflowed
        if row[i] != 0:
            return USABLE
    return BLANK


cdef int measure(
    const Metric *m, const float *rows, Py_ssize_t count,
    float *squares, Py_ssize_t stride, unsigned char *states,
) noexcept nogil:
    """Each row's state, and squares[part * stride + row] unless NULL. Returns the states or-ed."""
    cdef const float *items[ITEMS]
    cdef float found[ITEMS]
    cdef float total[ITEMS]
    cdef Py_ssize_t first, part, j, row, run = (count + ITEMS - 1) // ITEMS
    cdef int seen = 0
    for first in range(run):
        for j in range(ITEMS):
            total[j] = 0
        for part in range(1 + m.categories):
            point_at(items, rows + part * m.width, m.dim, first, run, count)
            square_tile(items, m.width, found)
            for j in range(ITEMS):
                total[j] += found[j]
                if squares:
                    squares[part * stride + min(first + j * run, count - 1)] = found[j]
        for j in range(ITEMS):
            row = min(first + j * run, count - 1)
            states[row] = state_of(m, rows + row * m.dim, total[j])
            seen |= states[row]
    return seen


cdef int read_probe(
    const Metric *m, const float *row, Py_ssize_t number, Probe *probe
) noexcept nogil:
    """Returns the row's state, and fills `probe` if that is USABLE."""
    cdef const float *items[ITEMS]
    cdef float found[ITEMS]
    cdef unsigned char state
    cdef Py_ssize_t j
    if measure(m, row, 1, NULL if m.categories else found, 0, &state):
        return state
    probe.row, probe.part = number, 0
    if m.categories:  # clamped, in case another thread has written to the row since
        probe.part = 1 + min(max(<Py_ssize_t>row[m.dim - 1], 0), m.categories - 1)
        for j in range(ITEMS):
            items[j] = row + (j > 0) * probe.part * m.width
        square_tile(items, m.width, found)
    for j in range(2):
        probe.parts[j] = row + j * probe.part * m.width
        probe.squares[j] = found[j * (m.categories > 0)]
    return USABLE


cdef inline f32v part_distance(
    bint unit, f32v dot, float probe_square, const float *squares
) noexcept nogil:
    if unit:
        return fma_f32(dot, splat_f32(-2), splat_f32(2))
    cdef f32v both = splat_f32(probe_square) + load_f32(squares)
    return sqrt_f32(max_f32(fma_f32(dot, splat_f32(-2), both), splat_f32(0)))


cdef inline f32v finish(
    Metric m, const Probe *probe, f32v dot, f32v category_dot,
    const float *squares, const float *category_squares, const float *bias,
) noexcept nogil:
    """Distances to LANES rows. Rounding is monotonic, so no larger dot gives a larger distance."""
    cdef f32v distance = part_distance(m.unit, dot, probe.squares[0], squares)
    cdef f32v other
    cdef float rest = 1 - m.alpha
    if m.categories:
        other = part_distance(m.unit, category_dot, probe.squares[1], category_squares)
        distance = fma_f32(distance, splat_f32(m.alpha), other * splat_f32(rest))
    return distance - load_f32(bias)


cdef inline Py_ssize_t run_of(
    const Probe **probes, Py_ssize_t count, Py_ssize_t most
) noexcept nogil:
    """How many of the first probes, up to `most`, share a category."""
    cdef Py_ssize_t run = 1
    while run < min(count, most) and probes[run].part == probes[0].part:
        run += 1
    return run


cdef inline void insert_by_category(
    const Probe **probes, Py_ssize_t count, const Probe *probe
) noexcept nogil:
    while count and probes[count - 1].part > probe.part:
        probes[count] = probes[count - 1]
        count -= 1
    probes[count] = probe

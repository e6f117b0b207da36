# The distance between two rows, shared by `distance` and `scan` so that they agree bit for bit.
#
# Every distance is `finish` of one or two dot products. A dot product is summed with dimensions
# across lanes, in an order that depends only on the width, never on the rows beside it.

from selfreid._kernels.simd cimport (
    LANES, f32v, fma_f32, load_f32, load_first, max_f32, splat_f32, sqrt_f32, store_sums,
)

cdef enum:
    MAX_DIM = 1 << 22
    ITEMS = 4  # gallery rows in a tile of dot products
    PROBES = 3  # probes in a tile: 12 sums and their operands fill AVX2's 16 registers

cdef enum:
    USABLE = 0
    BLANK = 1  # all zeros
    INVALID = 2  # not finite, or too long

# A row is `parts` runs of `width` floats and, if there are several, one more that is not used here.
# A distance is of the first part or, unless `part` is 0, a blend of its and that part's.
cdef struct Metric:
    Py_ssize_t width
    Py_ssize_t parts
    Py_ssize_t part
    Py_ssize_t dim
    bint unit
    float alpha

# What a distance needs of a probe. Its sides are its first part, and the one that is blended.
cdef struct Probe:
    const float *sides[2]
    float squares[2]
    Py_ssize_t row


cdef inline Metric metric_of(tuple form) except *:
    cdef Metric m
    cdef Py_ssize_t others
    m.width, others, m.unit, m.alpha = form
    if not (0 < m.width <= MAX_DIM and 0 <= others < MAX_DIM // m.width):
        raise ValueError("the width or the number of parts is out of range")
    if not 0 <= m.alpha <= 1:
        raise ValueError("alpha out of range")
    m.parts, m.part, m.dim = 1 + others, 0, (1 + others) * m.width + (others > 0)
    return m


cdef inline Metric blending(Metric m, Py_ssize_t part) except *:
    if not 0 <= part < m.parts:
        raise ValueError("there is no such part")
    m.part = part
    return m


cdef inline int sides_of(Metric m) noexcept nogil:
    return 1 + (m.part > 0)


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


cdef inline void dot_rows(
    const Metric *m, const Probe *probes, Py_ssize_t probe_count, int side,
    const float *rows, Py_ssize_t count, float *out, Py_ssize_t stride,
) noexcept nogil:
    """Dot products of one side of up to PROBES probes with `count` rows."""
    cdef const float *parts[PROBES]
    cdef const float *items[ITEMS]
    cdef float found[ITEMS]
    cdef Py_ssize_t i, first, run = (count + ITEMS - 1) // ITEMS
    rows += side * m.part * m.width
    for i in range(PROBES):
        parts[i] = probes[min(i, probe_count - 1)].sides[side]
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
    if not square < <float>1e30:  # no sum of products of shorter rows can overflow
        return INVALID
    if square > 0:
        return USABLE
    for i in range(m.dim):  # the squares may only have underflowed
        if row[i] != 0:
            return USABLE
    return BLANK


cdef inline int measure(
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
        for part in range(m.parts):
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


cdef inline int read_probe(
    const Metric *m, const float *row, Py_ssize_t number, Probe *probe
) noexcept nogil:
    """Returns the row's state, and fills `probe` if that is USABLE."""
    cdef const float *items[ITEMS]
    cdef float found[ITEMS]
    cdef unsigned char state
    cdef Py_ssize_t j
    if measure(m, row, 1, NULL, 0, &state):
        return state
    probe.row, probe.sides[0], probe.sides[1] = number, row, row + m.part * m.width
    if not m.unit:
        for j in range(ITEMS):
            items[j] = probe.sides[j > 0]
        square_tile(items, m.width, found)
        probe.squares[0], probe.squares[1] = found[0], found[1]
    return USABLE


cdef inline f32v part_distance(
    bint unit, f32v dot, float probe_square, const float *squares
) noexcept nogil:
    if unit:
        return fma_f32(dot, splat_f32(-2), splat_f32(2))
    cdef f32v both = splat_f32(probe_square) + load_f32(squares)
    return sqrt_f32(max_f32(fma_f32(dot, splat_f32(-2), both), splat_f32(0)))


cdef inline f32v finish(
    Metric m, const Probe *probe, f32v dot, f32v other_dot,
    const float *squares, const float *other_squares, const float *bias,
) noexcept nogil:
    """Distances to LANES rows. Rounding is monotonic, so no larger dot gives a larger distance."""
    cdef f32v distance = part_distance(m.unit, dot, probe.squares[0], squares)
    cdef f32v other
    cdef float rest = 1 - m.alpha
    if m.part:
        other = part_distance(m.unit, other_dot, probe.squares[1], other_squares)
        distance = fma_f32(distance, splat_f32(m.alpha), other * splat_f32(rest))
    return distance - load_f32(bias)

# Users' vectors times a matrix of floats, which may be compact: zero above its diagonal, and held
# as the high 16 bits of each weight. That is up to half the work, on half the memory or less.

cdef enum:
    FLOAT_PANEL = 16  # columns whose weights lie together
    FLOAT_GROUP = 256  # inputs
    BRIEF = 1 << 22  # values that take well under a second, so that Ctrl-C need not be heard

FLOAT_PANEL_COLUMNS = FLOAT_PANEL

ctypedef fused Weight:
    float
    short


cdef struct Product:
    View values, weights
    bint compact
    Py_ssize_t columns
    float *sums  # (ROWS, columns)


cdef struct Group:
    const float *values  # the first row
    float *sums
    Py_ssize_t start, stop  # of the inputs
    Py_ssize_t columns
    Py_ssize_t row_step, panel_step  # of the values and the weights, in items


cdef inline bint is_compact(const Weight *weights) noexcept nogil:
    return sizeof(weights[0]) == sizeof(short)


cdef inline f32v load_weights(const Weight *panel, Py_ssize_t panel_step, int v) noexcept nogil:
    """Vector `v` of a row. Compact vectors come in pairs: even columns, then odd ones."""
    cdef int column = (v & ~1 if is_compact(panel) else v) * LANES
    panel += column // FLOAT_PANEL * panel_step + column % FLOAT_PANEL
    if not is_compact(panel):
        return load_f32(panel)
    if v & 1:
        return float_of(load_i32(panel) & -0x10000)
    return float_of(load_i32(panel) << 16)


cdef inline void add_float_tile(
    Group g, const Weight *weights, Py_ssize_t top, Py_ssize_t left, int rows, int vectors
) noexcept nogil:
    """Add to the sums of a tile that lies within one panel or starts at a panel's edge."""
    cdef f32v[12] totals
    cdef Py_ssize_t start = max(g.start, left) if is_compact(weights) else g.start, _
    cdef const float *values = g.values + top * g.row_step + start
    cdef float *sums = g.sums + top * g.columns + left
    cdef int r, v
    if start >= g.stop:
        return
    weights += left // FLOAT_PANEL * g.panel_step + start * FLOAT_PANEL + left % FLOAT_PANEL
    for r in range(rows):
        for v in range(vectors):
            totals[r * vectors + v] = load_f32(sums + r * g.columns + v * LANES)
    for _ in range(g.stop - start):
        for r in range(rows):
            for v in range(vectors):
                totals[r * vectors + v] = fma_f32(
                    splat_f32(values[r * g.row_step]), load_weights(weights, g.panel_step, v),
                    totals[r * vectors + v],
                )
        values += 1
        weights += FLOAT_PANEL
    for r in range(rows):
        for v in range(vectors):
            store_f32(sums + r * g.columns + v * LANES, totals[r * vectors + v])


cdef void add_float_group(Group g, const Weight *weights, Py_ssize_t rows) noexcept nogil:
    """Tiles of six rows, then of two, then of one, each as wide as the registers allow."""
    cdef Py_ssize_t left = 0, top, width, j
    while left < g.columns:
        width = 8 * LANES if left + 8 * LANES <= g.columns else 2 * LANES
        for j in range(width // (2 * LANES)):
            for top in range(rows // 6):
                add_float_tile(g, weights, 6 * top, left + 2 * LANES * j, 6, 2)
        top = rows - rows % 6
        while top < rows:
            if width == 2 * LANES:
                add_float_tile(g, weights, top, left, 1, 2)
            elif top + 1 == rows:
                add_float_tile(g, weights, top, left, 1, 8)
            else:
                add_float_tile(g, weights, top, left, 2, 4)
                add_float_tile(g, weights, top, left + 4 * LANES, 2, 4)
                top += 1
            top += 1
        left += width


cdef Product product_of(View values, View weights, View *out) except *:
    """Checked arguments, with `sums` for the caller to free."""
    cdef Product p
    p.values, p.weights, p.compact = values, weights, weights.strides[2] == sizeof(short)
    p.columns = p.weights.shape[0] * FLOAT_PANEL
    check_product(
        &values, p.columns, out,
        0 < values.shape[1] == p.weights.shape[1] and p.weights.shape[2] == FLOAT_PANEL
        and values.strides[0] % 4 == 0,
    )
    p.sums = zeros(min(values.shape[0], ROWS) * p.columns)
    return p


cdef void multiply(Product *p, Py_ssize_t first, Py_ssize_t rows, View *out) noexcept nogil:
    """Fill at most ROWS rows of `out`."""
    cdef Py_ssize_t inputs = p.values.shape[1], i
    cdef float *pair
    cdef Group g = Group(
        <float *>row(&p.values, first), p.sums, 0, 0, p.columns, p.values.strides[0] // 4,
        inputs * FLOAT_PANEL,
    )
    while g.stop < inputs:
        g.start, g.stop = g.stop, min(g.stop + FLOAT_GROUP, inputs)
        if p.compact:
            add_float_group(g, <short *>p.weights.data, rows)
        else:
            add_float_group(g, <float *>p.weights.data, rows)
    if p.compact:
        for i in range(rows * p.columns // (2 * LANES)):
            pair = p.sums + 2 * LANES * i
            store_zipped(pair, bits_of(load_f32(pair)), bits_of(load_f32(pair + LANES)))
    hand_over(p.sums, rows, p.columns, out, first)


def exact(values, weights, out):
    """`out` (n, k) = `values` (n, d) times `weights` (panels, d, FLOAT_PANEL_COLUMNS).

    Weights of int16 are a compact matrix.
    """
    cdef View y = view(out, "f", 2, ROWS_APART | WRITTEN)
    cdef Product p = product_of(view(values, "f", 2, ROWS_APART), view(weights, "hf", 3, 0), &y)
    cdef Py_ssize_t first = 0
    with nogil:
        while first < y.shape[0]:
            multiply(&p, first, min(ROWS, y.shape[0] - first), &y)
            first += ROWS
    free(p.sums)


cdef bint is_brief(vectors) noexcept:
    """Whether users' vectors are a plain matrix that is small enough to do in one step."""
    return is_plain(vectors, 2) and 0 < cnp.PyArray_SIZE(<ndarray>vectors) <= BRIEF


def embed_briefly(vectors, weights, offsets, Py_ssize_t which, bint unit):
    """`exact` and `centre` in one step, on rows that are still in cache and have had no check.

    Returns None unless the vectors are plain and all of them are ordinary.
    """
    cdef View x, y, w = view(weights, "hf", 3, 0), means = view(offsets, "f", 2, 0)
    cdef Py_ssize_t first = 0, stop, width = means.shape[1], i
    cdef bint ordinary = True
    if not 0 <= which < means.shape[0]:
        raise ValueError("the offset does not exist")
    if not is_brief(vectors):
        return None
    x = view(vectors, "f", 2, 0)
    if x.shape[1] != w.shape[1] or x.shape[0] * x.shape[1] * width > 1024 * <int64_t>BRIEF:
        return None
    out = new_array(2, x.shape[0], width, cnp.NPY_FLOAT32)
    y = view(out, "f", 2, WRITTEN)
    cdef Product p = product_of(x, w, &y)
    with nogil:
        while ordinary and first < x.shape[0]:
            stop = min(first + ROWS, x.shape[0])
            for i in range(first, stop):
                ordinary &= is_ordinary(square_length(<float *>row(&x, i), x.shape[1]))
            multiply(&p, first, stop - first, &y)
            for i in range(first, stop):
                centre_row(<float *>row(&y, i), <float *>row(&means, which), width, width, unit)
            first = stop
    free(p.sums)
    return out if ordinary else None


def join_briefly(tuple blocks not None, bint unit):
    """Blocks of vectors side by side. If `unit`, each has an equal share of a row of length 1.

    Returns None unless the blocks are plain and of one length, and all their rows are ordinary.
    """
    cdef View x, y
    cdef Py_ssize_t count = -1, left = 0, width = 0, i
    cdef float square, share = 1 / sqrt(max(len(blocks), 1))
    cdef float *joined
    for block in blocks:
        if not is_brief(block) or count not in (-1, len(block)):
            return None
        count, width = len(block), width + (<ndarray>block).shape[1]
    if not 0 < count * width <= BRIEF:
        return None
    out = new_array(2, count, width, cnp.NPY_FLOAT32)
    y = view(out, "f", 2, WRITTEN)
    for block in blocks:
        x = view(block, "f", 2, 0)
        for i in range(count):
            square = square_length(<float *>row(&x, i), x.shape[1])
            if not is_ordinary(square):
                return None
            joined = <float *>row(&y, i) + left
            rescale(<float *>row(&x, i), x.shape[1], 1 / sqrtf(square) if unit else 1, joined)
            if unit and share < 1:
                rescale(joined, x.shape[1], share, joined)
        left += x.shape[1]
    return out

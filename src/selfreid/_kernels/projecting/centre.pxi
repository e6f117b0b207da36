# Centring rows, and scaling them to unit length.

cdef inline float square_length(const float *run, Py_ssize_t width) noexcept nogil:
    cdef f32v[4] totals
    cdef float[4] sums
    cdef f32v values
    cdef Py_ssize_t j = 0
    cdef int v
    for v in range(4):
        totals[v] = splat_f32(0)
    while j + 4 * LANES <= width:
        for v in range(4):
            values = load_f32(run + j + v * LANES)
            totals[v] = fma_f32(values, values, totals[v])
        j += 4 * LANES
    while j < width:
        values = load_f32(run + j) if j + LANES <= width else load_first(run + j, width - j)
        totals[0] = fma_f32(values, values, totals[0])
        j += LANES
    store_sums(sums, totals[0], totals[1], totals[2], totals[3])
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef inline bint is_ordinary(float square) noexcept nogil:
    """Whether a row of this squared length is finite, and far from overflowing or vanishing."""
    return 1e-24 < square < 1e29


cdef inline void rescale(const float *run, Py_ssize_t width, float by, float *out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width):
        out[j] = run[j] * by


cdef void normalise(float *run, Py_ssize_t width) noexcept nogil:
    cdef float square = square_length(run, width)
    if not is_ordinary(square):
        rescale(run, width, 2.0 ** 100 if square < 1 else 2.0 ** -80, run)
        square = square_length(run, width)
    if square > 0:
        rescale(run, width, 1 / sqrtf(square), run)


cdef inline void centre_row(
    float *values, const float *offset, Py_ssize_t columns, Py_ssize_t width, bint unit
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(columns):
        values[j] -= offset[j]
    if unit:
        for j in range(columns // width):
            normalise(values + j * width, width)


def centre(rows, offsets, which, usable, Py_ssize_t width, bint unit):
    """Take `offsets[which[i]]` from row i, or `offsets[which]` from all if `which` is a number.

    If `unit`, each run of `width` columns is then normalised. Rows not `usable` become zeros.
    """
    cdef View y = view(rows, "f", 2, ROWS_APART | WRITTEN), means = view(offsets, "f", 2, 0)
    cdef View kept = view(usable, "?", 1, 0), choices
    cdef Py_ssize_t count = y.shape[0], columns = y.shape[1], i
    cdef int64_t chosen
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
            if kept.data[i]:
                centre_row(<float *>row(&y, i), <float *>row(&means, chosen), columns, width, unit)
            else:
                memset(row(&y, i), 0, columns * sizeof(float))

# Centring rows, and scaling them to unit length.

from libc.math cimport sqrtf

from selfreid._kernels.simd cimport (
    LANES, f32v, fma_f32, load_f32, load_first, splat_f32, store_sums,
)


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


cdef inline void rescale(float *run, Py_ssize_t width, float by) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width):
        run[j] *= by


cdef inline void normalise(float *run, Py_ssize_t width) noexcept nogil:
    cdef float square = square_length(run, width)
    if not 1e-24 < square < 1e29:  # it may have overflowed or vanished
        rescale(run, width, 2.0 ** 100 if square < 1 else 2.0 ** -80)
        square = square_length(run, width)
    if square > 0:
        rescale(run, width, 1 / sqrtf(square))


cdef inline void centre_row(
    float *values, const float *offset, Py_ssize_t columns, Py_ssize_t width, bint unit
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(columns):
        values[j] -= offset[j]
    if unit:
        for j in range(columns // width):
            normalise(values + j * width, width)

# A look is a direction in int16, since a decision reads every one that is remembered.

from libc.math cimport rintf

from selfreid._kernels.simd cimport dot_shorts, load_i16, prefetch, to_f32

cdef float UNIT = 32767  # the length of a look
cdef size_t AHEAD = 4096  # bytes: embedding a frame has driven the looks out of the near caches


cdef struct Looks:
    const short *rows
    const float *bias
    Py_ssize_t count


cdef inline void write_look(const float *direction, short *look, Py_ssize_t width) noexcept:
    cdef Py_ssize_t j
    for j in range(width):
        look[j] = <short>rintf(min(UNIT, max(-UNIT, UNIT * direction[j])))


cdef ndarray look_distances(Looks ours, Looks theirs, Py_ssize_t width):
    """The (n, m) `track_distances` between n and m looks."""
    cdef Py_ssize_t i, j, k, n = ours.count, m = theirs.count
    cdef ndarray out = new_array(2, n, m, cnp.NPY_FLOAT32)
    cdef float *found = <float *>cnp.PyArray_DATA(out)
    cdef float scale = -2 / (UNIT * UNIT)
    cdef const short *four[4]
    cdef float products[4]
    with nogil:
        for j from 0 <= j < m by 4:
            for k in range(4):
                four[k] = theirs.rows + min(j + k, m - 1) * width
            for i in range(n):
                short_dots(ours.rows + i * width, four, width, products)
                for k in range(min(4, m - j)):
                    found[i * m + j + k] = (
                        scale * products[k] - theirs.bias[j + k] + (2 - ours.bias[i])
                    )
    return out


cdef inline void short_dots(
    const short *a, const short **four, Py_ssize_t width, float *products
) noexcept nogil:
    """The products of `a` with four rows, whose sums do not wait for each other."""
    cdef f32v lanes[4]
    cdef Py_ssize_t j, k, whole = width - width % (2 * LANES)
    for k in range(4):
        lanes[k] = splat_f32(0)
    for j from 0 <= j < whole by 2 * LANES:
        for k in range(4):
            prefetch(<const void *>(<size_t>(four[k] + j) + AHEAD))
            lanes[k] = lanes[k] + to_f32(dot_shorts(load_i16(a + j), load_i16(four[k] + j)))
    store_sums(products, lanes[0], lanes[1], lanes[2], lanes[3])
    for j in range(whole, width):
        for k in range(4):
            products[k] += a[j] * four[k][j]

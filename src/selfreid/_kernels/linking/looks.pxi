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
    cdef Py_ssize_t i, j, n = ours.count, m = theirs.count, fours = m - m % 4
    cdef ndarray out = new_array(2, n, m, cnp.NPY_FLOAT32)
    cdef float *found = <float *>cnp.PyArray_DATA(out)
    cdef float scale = -2 / (UNIT * UNIT)
    cdef float[4] same
    cdef double rest
    with nogil:
        for j from 0 <= j < fours by 4:
            for i in range(n):
                short_dots(
                    ours.rows + i * width, theirs.rows + j * width, width, width, found + i * m + j
                )
        for i in range(n):
            for j in range(fours, m):
                short_dots(ours.rows + i * width, theirs.rows + j * width, 0, width, same)
                found[j] = same[0]
            rest = 2 - ours.bias[i]
            for j in range(m):
                found[j] = scale * found[j] - theirs.bias[j] + rest
            found += m
    return out


cdef inline void short_dots(
    const short *a, const short *rows, Py_ssize_t step, Py_ssize_t width, float *products
) noexcept nogil:
    """The products of `a` with four rows `step` apart, whose sums do not wait for each other."""
    cdef f32v lanes[4]
    cdef Py_ssize_t j, k, whole = width - width % (2 * LANES)
    for k in range(4):
        lanes[k] = splat_f32(0)
    for j from 0 <= j < whole by 2 * LANES:
        for k in range(LANES // 4):  # the cache lines that one step reads
            prefetch(<const void *>(<size_t>rows + 8 * j + 64 * k + AHEAD))
        for k in range(4):
            lanes[k] = lanes[k] + to_f32(dot_shorts(load_i16(a + j), load_i16(rows + k * step + j)))
    store_sums(products, lanes[0], lanes[1], lanes[2], lanes[3])
    for j in range(whole, width):
        for k in range(4):
            products[k] += a[j] * rows[k * step + j]

# Products and lengths of single float32 vectors.

from libc.math cimport sqrt

from selfreid._kernels.simd cimport LANES, f32v, load_f32, splat_f32, store_sums


cdef inline ndarray zero_vector(Py_ssize_t width):
    cdef cnp.npy_intp length = width
    return cnp.PyArray_ZEROS(1, &length, cnp.NPY_FLOAT32, 0)


cdef inline void write_direction(const float *a, float *out, Py_ssize_t width) noexcept:
    cdef float scale = inverse_length(a, width)
    cdef Py_ssize_t j
    for j in range(width):
        out[j] = scale * a[j]


cdef inline float inverse_length(const float *a, Py_ssize_t width) noexcept:
    cdef double square = dot(a, a, width)
    return 1 / sqrt(square) if square > 0 else 0


cdef inline float dot(const float *a, const float *b, Py_ssize_t width) noexcept:
    cdef f32v lanes = splat_f32(0)
    cdef Py_ssize_t j, whole = width - width % LANES
    for j from 0 <= j < whole by LANES:
        lanes = lanes + load_f32(a + j) * load_f32(b + j)
    cdef float total = sum_of(lanes)
    for j in range(whole, width):
        total += a[j] * b[j]
    return total


cdef inline float sum_of(f32v lanes) noexcept:
    cdef float sums[4]
    store_sums(sums, lanes, lanes, lanes, lanes)
    return sums[0]

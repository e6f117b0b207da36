# Turning rows of bytes into lanes, and back.

from libc.stdint cimport uint8_t

from selfreid._kernels.simd cimport (
    VECTOR_BYTES, load_split, load_u8, store_split, store_u8, u8v, zip_high, zip_low,
)


cdef inline void transpose(u8v *block) noexcept nogil:
    """Transpose 16 vectors as a 16 x 16 matrix of bytes, each 16 bytes of their width apart."""
    cdef u8v[16] zipped
    cdef int _, i
    for _ in range(2):
        for i in range(8):
            zipped[2 * i] = zip_low(block[i], block[i + 8])
            zipped[2 * i + 1] = zip_high(block[i], block[i + 8])
        for i in range(8):
            block[2 * i] = zip_low(zipped[i], zipped[i + 8])
            block[2 * i + 1] = zip_high(zipped[i], zipped[i + 8])


cdef inline void rows_to_lanes(const uint8_t *rows, Py_ssize_t step, uint8_t *out) noexcept nogil:
    """Turn 16 columns of VECTOR_BYTES rows, `step` bytes apart, into one vector per column."""
    cdef u8v[16] block
    cdef int i
    for i in range(16):
        block[i] = load_split(rows + i * step, 16 * step)
    transpose(block)
    for i in range(16):
        store_u8(out + i * VECTOR_BYTES, block[i])


cdef inline void lanes_to_rows(
    const uint8_t *lanes, Py_ssize_t gap, uint8_t *out, Py_ssize_t step
) noexcept nogil:
    """The inverse of `rows_to_lanes`, for vectors that are `gap` bytes apart."""
    cdef u8v[16] block
    cdef int i
    for i in range(16):
        block[i] = load_u8(lanes + i * gap)
    transpose(block)
    for i in range(16):
        store_split(out + i * step, 16 * step, block[i])

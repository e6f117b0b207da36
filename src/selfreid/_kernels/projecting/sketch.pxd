# The fixed signs with which codes are folded into a sketch.

from libc.stdint cimport uint8_t, uint32_t


cdef inline uint32_t scramble(uint32_t x) noexcept nogil:
    """A hash whose high bits are well mixed. Stored models depend on it."""
    x = (x + 1) * 0x9E3779B1U
    return (x ^ (x >> 15)) * 0x85EBCA6BU


cdef inline void add_signed(
    const uint8_t *codes, uint32_t first, int count, float scale, float *sums
) noexcept nogil:
    cdef int j, sign
    for j in range(count):
        sign = <int>scramble(first + j) >> 31
        sums[j] += scale * <float>((codes[j] ^ sign) - sign)

"""The paper's descriptor: 8-bin histograms of Y, U, V, H, S and V in overlapping 8 x 8 cells.

Pixels are counted once, in 4 x 4 blocks, and a cell is the sum of 2 x 2 blocks. The counts are
ordered by channel, cell row, cell column and bin.
"""

from libc.stdint cimport uint8_t, uint32_t

from selfreid._kernels.simd cimport (
    VECTOR_BYTES, dot_bytes, equal_i16, equal_u8, greater_i16, i16v, i32v, load_u8, load_u16,
    max_i16, min_i16, splat_i16, splat_i32, splat_u8, store_i16, store_i32, store_u8, u8v, u16v,
)

include "colour.pxi"

cdef enum:
    HEIGHT = 128
    WIDTH = 64
    PLANE = HEIGHT * WIDTH
    STRIP = 4 * WIDTH  # the pixels of one row of blocks
    BLOCKS = WIDTH // 4
    CELL_ROWS = HEIGHT // 4 - 1
    ROW_COUNTS = 8 * (BLOCKS - 1)  # of one channel in one row of cells


cdef inline void colour_bins(u16v red, u16v green, u16v blue, i16v *out) noexcept nogil:
    out[0] = <i16v>(luma(<i16v>red, <i16v>green, <i16v>blue) >> 13)
    out[1] = <i16v>(((blue << 7) - red * 43 - green * 85 + 32768) >> 13)
    out[2] = <i16v>(((red << 7) - green * 107 - blue * 21 + 32768) >> 13)
    hsv_bins(<i16v>red, <i16v>green, <i16v>blue, 3, 3, out + 3)


cdef inline void bin_strip(const uint8_t *pixels, uint8_t *bins) noexcept nogil:
    """Fill `bins` (6, STRIP) for one row of blocks."""
    cdef i16v[6] even, odd
    cdef u16v r, g, b
    cdef int i, x, channel
    for i in range(STRIP // VECTOR_BYTES):
        x = i * VECTOR_BYTES
        r, g, b = load_u16(pixels + x), load_u16(pixels + PLANE + x), load_u16(pixels + 2 * PLANE + x)
        colour_bins(r & 255, g & 255, b & 255, even)
        colour_bins(r >> 8, g >> 8, b >> 8, odd)
        for channel in range(6):
            store_i16(bins + channel * STRIP + x, even[channel] | (odd[channel] << 8))


cdef inline i32v count_four_bins(const uint8_t *bins, int first) noexcept nogil:
    """Per lane, one block's counts of four bins from `first`, a byte each."""
    cdef i32v counts = splat_i32(0)
    cdef u8v column
    cdef int i, y
    for i in range(4):
        column = splat_u8(0)
        for y in range(4):
            column -= equal_u8(load_u8(bins + y * WIDTH), splat_u8(first + i))
        counts |= dot_bytes(splat_i32(0), column, splat_u8(1)) << (8 * i)
    return counts


cdef inline void count_blocks(const uint8_t *bins, uint32_t *out) noexcept nogil:
    """Count one channel of a strip: 8 bytes for each block."""
    cdef uint32_t[BLOCKS] low, high
    cdef int i
    for i in range(WIDTH // VECTOR_BYTES):
        store_i32(&low[i * VECTOR_BYTES // 4], count_four_bins(bins + i * VECTOR_BYTES, 0))
        store_i32(&high[i * VECTOR_BYTES // 4], count_four_bins(bins + i * VECTOR_BYTES, 4))
    for i in range(BLOCKS):
        out[2 * i], out[2 * i + 1] = low[i], high[i]


cdef void describe_crop(const uint8_t *pixels, uint8_t *out) noexcept nogil:
    cdef uint8_t[6 * STRIP] bins
    cdef uint32_t[6][CELL_ROWS + 1][2 * BLOCKS] blocks
    cdef const uint8_t *above
    cdef const uint8_t *below
    cdef int y, channel, i, x
    for y in range(CELL_ROWS + 1):
        bin_strip(pixels + y * STRIP, bins)
        for channel in range(6):
            count_blocks(&bins[channel * STRIP], blocks[channel][y])
    for channel in range(6):
        for y in range(CELL_ROWS):
            above, below = <uint8_t *>blocks[channel][y], <uint8_t *>blocks[channel][y + 1]
            for i in range(8 * BLOCKS // VECTOR_BYTES):
                x = min(i * VECTOR_BYTES, ROW_COUNTS - VECTOR_BYTES)
                store_u8(
                    out + x,
                    load_u8(above + x) + load_u8(above + x + 8)
                    + load_u8(below + x) + load_u8(below + x + 8),
                )
            out += ROW_COUNTS


def describe(const uint8_t[:, :, :, ::1] pixels not None, uint8_t[:, ::1] out not None):
    """Fill `out` (n, 22320) with the counts of planar RGB `pixels` (n, 3, 128, 64)."""
    cdef Py_ssize_t i
    if not (
        pixels.shape[1] == 3 and pixels.shape[2] == HEIGHT and pixels.shape[3] == WIDTH
        and out.shape[0] == pixels.shape[0] and out.shape[1] == 6 * CELL_ROWS * ROW_COUNTS
    ):
        raise ValueError("pixels must be (n, 3, 128, 64) and out (n, 22320)")
    with nogil:
        for i in range(pixels.shape[0]):
            describe_crop(&pixels[i, 0, 0, 0], &out[i, 0])

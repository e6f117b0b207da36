"""The paper's descriptor: 8-bin histograms of Y, U, V, H, S and V in overlapping 8 x 8 cells.

Pixels are counted once, in 4 x 4 blocks, and a cell is the sum of 2 x 2 blocks. The counts are
ordered by channel, cell row, cell column and bin.
"""

cimport numpy as cnp
from libc.stdint cimport uint8_t, uint64_t

from selfreid._kernels.pixels.colour cimport hue_steps, long_division
from selfreid._kernels.pixels.describe cimport describe_crops
from selfreid._kernels.simd cimport (
    VECTOR_BYTES, add_byte_pairs, add_short_pairs, i16v, i32v, load_u8, look_up, max_u8, min_u8,
    splat_u8, store_u8, store_zipped, times, u8v, u16v,
)

cnp.import_array()

cdef enum:
    HEIGHT = 128
    WIDTH = 64
    PLANE = HEIGHT * WIDTH
    STRIP = 4 * WIDTH  # the pixels of one row of blocks
    BLOCKS = WIDTH // 4
    CELL_ROWS = HEIGHT // 4 - 1
    ROW_COUNTS = 8 * (BLOCKS - 1)  # of one channel in one row of cells


cdef inline void yuv(u16v r, u16v g, u16v b, u16v *out) noexcept nogil:
    """BT.601 in 256ths, with U and V about 128."""
    r -= g
    b -= g
    out[0] = (g << 8) + times(r, 77) + times(b, 29)
    out[1] = (b << 7) - times(r, 43) + 0x8000
    out[2] = (r << 7) - times(b, 21) + 0x8000


cdef inline void hsv_bins(u8v r, u8v g, u8v b, u8v *out) noexcept nogil:
    cdef u8v value = max_u8(max_u8(r, g), b), chroma = value - min_u8(min_u8(r, g), b)
    out[0] = <u8v>(times(<u16v>hue_steps(r, g, b, 2), 11) >> 5) & 7  # a third of 0..23
    out[1] = long_division(splat_u8(0), &chroma, max_u8(value, splat_u8(1)), 3)
    out[2] = <u8v>(<u16v>value >> 5) & 7


cdef inline void bin_strip(const uint8_t *pixels, uint8_t *bins) noexcept nogil:
    """Fill `bins` (6, STRIP) for one row of blocks."""
    cdef u16v[3] even, odd
    cdef u8v[3] hsv
    cdef u8v r, g, b, sixteenths
    cdef int i, x, c
    for i in range(STRIP // VECTOR_BYTES):
        x = i * VECTOR_BYTES
        r, g, b = load_u8(pixels + x), load_u8(pixels + PLANE + x), load_u8(pixels + 2 * PLANE + x)
        yuv(<u16v>r & 255, <u16v>g & 255, <u16v>b & 255, even)
        yuv(<u16v>r >> 8, <u16v>g >> 8, <u16v>b >> 8, odd)
        store_u8(bins + x, <u8v>((even[0] >> 13) | (odd[0] >> 13 << 8)))
        for c in range(1, 3):  # clothes are seldom vivid, so the bins share the middle of the range
            sixteenths = <u8v>((even[c] >> 12) | (odd[c] >> 12 << 8))
            sixteenths = min_u8(max_u8(sixteenths, splat_u8(4)), splat_u8(11))
            store_u8(bins + c * STRIP + x, sixteenths - 4)
        hsv_bins(r, g, b, hsv)
        for c in range(3):
            store_u8(bins + (3 + c) * STRIP + x, hsv[c])


cdef inline u16v count_two_bins(const uint8_t *bins, int first) noexcept nogil:
    """Per 4 x 2 pixels, the counts of bins `first` and `first + 2`, in four bits each."""
    cdef uint64_t table = <uint64_t>0x100001 << (8 * first)
    cdef u8v counts = splat_u8(0)
    cdef int y
    for y in range(4):
        counts += look_up(table, load_u8(bins + y * WIDTH))
    return add_byte_pairs(counts)


cdef inline i32v count_four_bins(const uint8_t *bins, int first) noexcept nogil:
    """Per block, the counts of four bins from `first`, in a byte each."""
    cdef u16v counts = count_two_bins(bins, first) | (count_two_bins(bins, first + 1) << 8)
    return (
        add_short_pairs(<i16v>(counts & 0x0F0F))
        | (add_short_pairs(<i16v>((counts >> 4) & 0x0F0F)) << 16)
    )


cdef inline void count_blocks(const uint8_t *bins, uint8_t *out) noexcept nogil:
    """Count one channel of a strip: 8 bytes for each block."""
    cdef int i, x
    for i in range(WIDTH // VECTOR_BYTES):
        x = i * VECTOR_BYTES
        store_zipped(out + 2 * x, count_four_bins(bins + x, 0), count_four_bins(bins + x, 4))


cdef struct Scratch:
    uint8_t[6 * STRIP] bins
    uint8_t[6][CELL_ROWS + 1][8 * BLOCKS] blocks


cdef void describe_crop(const uint8_t *pixels, void *scratch, uint8_t *out) noexcept nogil:
    cdef Scratch *s = <Scratch *>scratch
    cdef const uint8_t *above
    cdef const uint8_t *below
    cdef int y, channel, i, x
    for y in range(CELL_ROWS + 1):
        bin_strip(pixels + y * STRIP, s.bins)
        for channel in range(6):
            count_blocks(&s.bins[channel * STRIP], s.blocks[channel][y])
    for channel in range(6):
        for y in range(CELL_ROWS):
            above, below = s.blocks[channel][y], s.blocks[channel][y + 1]
            for i in range(8 * BLOCKS // VECTOR_BYTES):
                x = min(i * VECTOR_BYTES, ROW_COUNTS - VECTOR_BYTES)
                store_u8(
                    out + x,
                    load_u8(above + x) + load_u8(above + x + 8)
                    + load_u8(below + x) + load_u8(below + x + 8),
                )
            out += ROW_COUNTS


def describe(pixels, out):
    """Fill `out` (n, 22320) with the counts of planar RGB `pixels` (n, 3, 128, 64)."""
    describe_crops(describe_crop, sizeof(Scratch), pixels, HEIGHT, WIDTH, out, 22320)

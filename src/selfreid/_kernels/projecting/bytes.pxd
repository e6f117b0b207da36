# Codes times weights of eight bits or of four.
#
# One row is bound by reading the weights, so those of four bits are PACKED: a signed byte is 16
# times a weight of the second half of the columns, plus one of the first half, plus 8. For many
# rows a group is unpacked first, to SMALL bytes. They are summed by `dot_narrow`, so whoever rounds
# them must keep the true sum over each half of a group's inputs within 16 bits.

from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy, memset

from selfreid._kernels.simd cimport (
    LANES, VECTOR_BYTES, dot_bytes, dot_narrow, fma_f32, greater_bits, i32v, load_even, load_f32,
    load_i32, load_u8, lowest_bit, narrow_of, narrowv, prefetch, splat_f32, splat_i32, splat_narrow,
    splat_quad, store_f32, store_u8, to_f32, u8v, u16v, widen_dot,
)

cdef enum:
    BYTES = 0
    PACKED = 1
    SMALL = 2

    PADDING = 16  # weights have a multiple of this many columns: whole vectors on every CPU
    QUADS = 32  # runs of four inputs that share a scale; one bit each in a 32-bit mask
    GROUP = 4 * QUADS
    TILE = 12  # vectors of sums, which with their operands fill AVX2's 16 registers
    MANY_ROWS = 4 + 28 * (LANES // 16)  # that repay unpacking, which saves little on AVX-512
    AHEAD = 2048  # bytes of weights that are fetched early


cdef struct Inputs:
    const uint8_t *codes
    uint32_t live  # a bit for each quad that is not all zeros
    int wide, narrow  # where sums start: for PACKED weights, at what cancels the 8


cdef inline uint8_t *unpack(const uint8_t *packed, Py_ssize_t columns, uint8_t *out) noexcept nogil:
    cdef Py_ssize_t quad, j, half = 2 * columns
    cdef u8v both
    for quad in range(QUADS):
        for j from 0 <= j < half by VECTOR_BYTES:
            prefetch(packed + (quad + QUADS) * half + j)
            both = load_u8(packed + quad * half + j)
            store_u8(out + 2 * quad * half + j, (both & 15) - 8)
            store_u8(out + (2 * quad + 1) * half + j, (<u8v>(<u16v>both >> 4) & 15 ^ 8) - 8)
    return out


cdef inline void add_byte_tile(
    Inputs x, const uint8_t *weights, int kind, const float *scales, Py_ssize_t columns,
    float *sums, int vectors,
) noexcept nogil:
    """Add `vectors` of sums, for a constant count and `kind`."""
    cdef i32v[TILE] wide
    cdef narrowv[TILE] narrow
    cdef u8v codes, loaded
    cdef const uint8_t *quad
    cdef Py_ssize_t at
    cdef int v, loads = vectors // 2 if kind == PACKED else vectors
    for v in range(loads):
        wide[v], narrow[v] = splat_i32(x.wide), splat_narrow(x.narrow)
    while x.live:
        at = lowest_bit(x.live)
        x.live &= x.live - 1
        codes = splat_quad(x.codes + 4 * at)
        quad = weights + at * columns * (2 if kind == PACKED else 4)
        for v in range(loads):
            if kind != SMALL and v * VECTOR_BYTES % 64 == 0 and (kind == BYTES or LANES < 16):
                prefetch(quad + v * VECTOR_BYTES + AHEAD)
            loaded = load_u8(quad + v * VECTOR_BYTES)
            if kind != SMALL:
                wide[v] = dot_bytes(wide[v], codes, loaded)
            if kind == PACKED:
                loaded &= 15
            if kind != BYTES:
                narrow[v] = dot_narrow(narrow[v], codes, loaded)
    for v in range(loads):
        at = v * LANES
        add_scaled(wide[v] if kind == BYTES else widen_dot(narrow[v]), scales + at, sums + at)
        if kind == PACKED:
            at += columns // 2
            add_scaled((wide[v] - widen_dot(narrow[v])) >> 4, scales + at, sums + at)


cdef inline void add_scaled(i32v whole, const float *scales, float *sums) noexcept nogil:
    store_f32(sums, fma_f32(to_f32(whole), load_f32(scales), load_f32(sums)))


cdef inline void add_byte_tiles(
    Inputs x, const uint8_t *weights, int kind, const float *scales, Py_ssize_t columns, float *sums
) noexcept nogil:
    cdef Py_ssize_t j = 0, per_byte = 2 if kind == PACKED else 1, left = columns // LANES, vectors
    cdef bint fit = kind != SMALL or sizeof(narrowv) == VECTOR_BYTES  # TILE sums, in registers
    while left:
        vectors = TILE if left >= TILE and fit else 8 if left >= 8 else 4 if left >= 4 else per_byte
        if vectors == TILE:
            add_byte_tile(x, weights + 4 * j, kind, scales + j, columns, sums + j, TILE)
        elif vectors == 8:
            add_byte_tile(x, weights + 4 * j, kind, scales + j, columns, sums + j, 8)
        elif vectors == 4:
            add_byte_tile(x, weights + 4 * j, kind, scales + j, columns, sums + j, 4)
        else:
            add_byte_tile(x, weights + 4 * j, kind, scales + j, columns, sums + j, per_byte)
        left -= vectors
        j += vectors * LANES // per_byte


cdef inline void add_byte_group(
    const uint8_t *codes, Py_ssize_t count, bint thin, const uint8_t *weights, int kind,
    const float *scales, Py_ssize_t columns, float *sums,
) noexcept nogil:
    """Add one group of one row. Histograms are sparse, so quads of zeros are skipped."""
    cdef uint8_t[2 * GROUP] last
    cdef uint8_t[GROUP] even
    cdef Inputs x = Inputs(codes, 0, 0, 0)
    cdef uint32_t quad, halves = 0
    cdef int v, first, second
    if count < GROUP << thin:
        memset(last, 0, 2 * GROUP)
        x.codes = <uint8_t *>memcpy(last, codes, count)
    if thin:
        for v from 0 <= v < GROUP by VECTOR_BYTES:
            store_u8(even + v, load_even(x.codes + 2 * v))
        x.codes = even
    for v in range(QUADS // LANES):
        x.live |= <uint32_t>greater_bits(
            to_f32(load_i32(x.codes + v * VECTOR_BYTES)), splat_f32(0)
        ) << (v * LANES)
    if kind == BYTES:
        add_byte_tiles(x, weights, BYTES, scales, columns, sums)
    elif kind == SMALL:
        add_byte_tiles(x, weights, SMALL, scales, columns, sums)
    else:
        for v in range(QUADS):
            memcpy(&quad, x.codes + 4 * v, 4)
            halves += (quad & 0xFF00FF) + (quad >> 8 & 0xFF00FF)
        first, second = halves & 0xFFFF, halves >> 16
        x.wide, x.narrow = -8 * (first + second), narrow_of(-8 * first, -8 * second)
        add_byte_tiles(x, weights, PACKED, scales, columns, sums)

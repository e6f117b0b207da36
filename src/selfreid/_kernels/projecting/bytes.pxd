# Codes times weights of eight bits or of four.
#
# One row is bound by reading the weights, so those of four bits are PACKED: each plus 8, the first
# half of the columns in the low nibbles and the second half in the high ones. For many rows a group
# is unpacked first, to SMALL bytes. Both are summed by `dot_narrow`, so whoever rounds them must
# keep the true sum over each half of a group's inputs within 16 bits.

from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy, memset

from selfreid._kernels.simd cimport (
    LANES, VECTOR_BYTES, dot_bytes, dot_narrow, fma_f32, greater_bits, i32v, load_even, load_f32,
    load_i32, load_u8, lowest_bit, narrowv, prefetch, splat_f32, splat_i32, splat_quad, splat_u8,
    store_f32, store_i32, store_u8, to_f32, u8v, u16v, widen_dot,
)

cdef enum:
    BYTES = 0
    PACKED = 1
    SMALL = 2

    PADDING = 16  # weights have a multiple of this many columns: whole vectors on every CPU
    QUADS = 32  # runs of four inputs that share a scale; one bit each in a 32-bit mask
    GROUP = 4 * QUADS
    TILE = 12  # vectors of sums, which with their operands fill AVX2's 16 registers
    MANY_ROWS = 4
    AHEAD = 2048  # bytes of weights that are fetched early


cdef struct Inputs:
    const uint8_t *codes
    uint32_t live  # a bit for each quad that is not all zeros
    int surplus  # what the 8 in PACKED weights adds to a narrow sum


cdef inline u8v low_nibbles(u8v packed) noexcept nogil:
    return packed & 15


cdef inline u8v high_nibbles(u8v packed) noexcept nogil:
    return <u8v>(<u16v>packed >> 4) & 15


cdef inline uint8_t *unpack(const uint8_t *packed, Py_ssize_t columns, uint8_t *out) noexcept nogil:
    cdef Py_ssize_t quad, j, half = 2 * columns
    cdef u8v both
    for quad in range(QUADS):
        for j from 0 <= j < half by VECTOR_BYTES:
            prefetch(packed + (quad + QUADS) * half + j)
            both = load_u8(packed + quad * half + j)
            store_u8(out + 2 * quad * half + j, low_nibbles(both) - 8)
            store_u8(out + 2 * quad * half + half + j, high_nibbles(both) - 8)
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
    for v in range(vectors):
        wide[v], narrow[v] = splat_i32(0), <narrowv>splat_i32(0)
    while x.live:
        at = lowest_bit(x.live)
        x.live &= x.live - 1
        codes = splat_quad(x.codes + 4 * at)
        quad = weights + at * columns * (2 if kind == PACKED else 4)
        for v in range(loads):
            if kind != SMALL and v * VECTOR_BYTES % 64 == 0:
                prefetch(quad + v * VECTOR_BYTES + AHEAD)
            loaded = load_u8(quad + v * VECTOR_BYTES)
            if kind == BYTES:
                wide[v] = dot_bytes(wide[v], codes, loaded)
            elif kind == SMALL:
                narrow[v] = dot_narrow(narrow[v], codes, loaded)
            else:
                narrow[v] = dot_narrow(narrow[v], codes, low_nibbles(loaded))
                narrow[loads + v] = dot_narrow(narrow[loads + v], codes, high_nibbles(loaded))
    for v in range(vectors):
        if kind == PACKED:
            narrow[v] -= <narrowv>splat_i32(x.surplus)
        if kind != BYTES:
            wide[v] = widen_dot(narrow[v])
        at = v * LANES if v < loads else columns // 2 + (v - loads) * LANES
        store_f32(sums + at, fma_f32(to_f32(wide[v]), load_f32(scales + at), load_f32(sums + at)))


cdef inline void add_byte_tiles(
    Inputs x, const uint8_t *weights, int kind, const float *scales, Py_ssize_t columns, float *sums
) noexcept nogil:
    cdef Py_ssize_t j = 0, per_byte = 2 if kind == PACKED else 1, left = columns // LANES, vectors
    while left:
        vectors = TILE if left >= TILE else 8 if left >= 8 else 4 if left >= 4 else per_byte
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
    cdef uint32_t[LANES] lanes
    cdef narrowv surplus = <narrowv>splat_i32(0)
    cdef Inputs x = Inputs(codes, 0, 0)
    cdef int v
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
        for v in range(QUADS // LANES):
            surplus = dot_narrow(surplus, load_u8(x.codes + v * VECTOR_BYTES), splat_u8(8))
        store_i32(lanes, <i32v>surplus)
        for v in range(LANES):  # 8 * 127 * 64 is under 2^16, so no half carries into the other
            x.surplus += lanes[v]
        add_byte_tiles(x, weights, PACKED, scales, columns, sums)

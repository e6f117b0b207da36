# Byte codes of rows, and the upper bound on a dot product that two codes give.
#
# A part x is scale * (c + d), with integers c and rounding errors d. For a probe p and a row g,
#
#     p.g / (scale_p * scale_g) = c_p.c_g + (c_p + d_p).d_g + d_p.c_g
#                              <= c_p.c_g + length_p * error_g + error_p * (length_g + error_g)
#
# by Cauchy-Schwarz, where length is |c + d| and error is |d|. The gallery's largest length and
# error stand in for each row's own, so all but c_p.c_g is one number per probe: its `slack`.
#
# `dot_narrow` may sum modulo 2^16, which doubles its speed on AVX2 and plain NEON. A sum covers
# half of the dimensions of one segment. Scales limit the lengths of those in a row's code and in a
# probe's, so that their product, and thus the true sum, is within +-32,760 whatever has wrapped.

from libc.math cimport sqrtf
from libc.string cimport memcpy

from selfreid._kernels.searching.metric cimport load_some
from selfreid._kernels.simd cimport (
    LANES, VECTOR_BYTES, dot_narrow, f32v, fma_f32, i32v, load_f32, load_i32, load_u8, max_f32,
    narrow_of, narrowv, prefetch, round_i32, splat_f32, splat_narrow, splat_quad, store_f32,
    store_i32, store_sums, to_f32, u8v, widen_dot,
)

cdef enum:
    SEGMENT = 128  # dimensions between widenings, at most
    QUADS = SEGMENT // 4
    BLOCK = 2 * LANES  # rows whose codes are interleaved, four dimensions at a time
    BLOCK_QUAD = 4 * BLOCK  # bytes in four dimensions of a block
    ROW_ZERO = 64  # a row's codes are stored plus this, as 1..127
    CODED_PROBES = 5  # in a tile: 10 sums and their operands fill AVX2's 16 registers
    AHEAD = 1024  # floats
    CHUNK = 1024  # rows whose sums are taken at a time, at most
    SUMS = CHUNK + 16  # room for one probe's; 4 KiB apart, they would compete for cache sets

cdef struct Code:
    float scale
    float length
    float error

cdef struct CodedPart:
    signed char *codes
    int *starts  # for each segment, the narrow sum that cancels ROW_ZERO
    float scale
    float slack


cdef inline Py_ssize_t code_width(Py_ssize_t width) noexcept nogil:
    return (width + 3) & ~3


cdef inline Py_ssize_t segment_of(Py_ssize_t width) noexcept nogil:
    """Short segments allow finer codes. Wide rows need them, since their distances differ less."""
    return SEGMENT if width < 1024 else SEGMENT // 2


cdef inline Py_ssize_t segments_in(Py_ssize_t width) noexcept nogil:
    return (width + segment_of(width) - 1) // segment_of(width)


cdef inline float scale_of(const float *x, Py_ssize_t width, bint is_row) noexcept nogil:
    cdef Py_ssize_t segment = segment_of(width)
    cdef float row_length = 160 if segment == SEGMENT else 126
    cdef float half_length = row_length if is_row else 32760 / row_length
    cdef float peak = 63 if is_row else 127
    cdef float lanes[LANES]
    cdef float halves[2]
    cdef float longest = 0, highest = 0
    cdef f32v v, squares, peaks = splat_f32(0)
    cdef Py_ssize_t start, at, stop, i
    for start from 0 <= start < width by segment:
        squares = splat_f32(0)
        stop = min(start + segment, width)
        for at from start <= at < stop by LANES:
            v = load_some(x + at, width - at)
            v = v * v
            squares = squares + v
            peaks = max_f32(peaks, v)
        store_f32(lanes, squares)
        halves[0] = halves[1] = 0
        for i in range(LANES):
            halves[i >> 1 & 1] += lanes[i]
        longest = max(longest, halves[0], halves[1])
    store_f32(lanes, peaks)
    for i in range(LANES):
        highest = max(highest, lanes[i])
    # Rounding a half's 64 values lengthens it by at most 4. The floor keeps a product of two
    # scales from underflowing.
    return max(sqrtf(highest) / peak, sqrtf(longest) / (half_length - <float>4.01), <float>1e-18)


cdef inline Code encode(
    const float *x, Py_ssize_t width, float scale, bint is_row, unsigned char *out
) noexcept nogil:
    """Write a part's codes: a row's into its place in a block, a probe's side by side."""
    cdef int rounded[SEGMENT]
    cdef unsigned char codes[SEGMENT]
    cdef float sums[4]
    cdef f32v y, error, lengths = splat_f32(0), errors = splat_f32(0)
    cdef i32v c
    cdef Py_ssize_t start, size, at
    cdef float inverse = 1 / scale
    for start from 0 <= start < width by SEGMENT:
        size = min(<Py_ssize_t>SEGMENT, width - start)
        for at from 0 <= at < size by LANES:
            if is_row:  # rows come one after another, and memory is slow to start on them
                prefetch(x + start + at + AHEAD)
            y = load_some(x + start + at, size - at) * splat_f32(inverse)
            c = round_i32(y)
            error = y - to_f32(c)
            lengths = fma_f32(y, y, lengths)
            errors = fma_f32(error, error, errors)
            store_i32(rounded + at, c)
        for at in range((size + 3) & ~3):
            codes[at] = rounded[at] + (ROW_ZERO if is_row else 0)
        for at from 0 <= at < size by 4:
            memcpy(out + (start + at) * (BLOCK if is_row else 1), codes + at, 4)
    store_sums(sums, lengths, errors, lengths, errors)
    return Code(scale, sqrtf(sums[0]), sqrtf(sums[1]))


cdef inline void encode_probe(
    const float *x, Py_ssize_t width, Code worst, CodedPart *out
) noexcept nogil:
    """`worst` holds the largest length and error among the rows that the probe will meet."""
    cdef Code code = encode(x, width, scale_of(x, width, False), False, <unsigned char *>out.codes)
    cdef int a, b
    cdef Py_ssize_t i, at, segment = segment_of(width)
    for i in range(segments_in(width)):
        a = b = 0
        for at from i * segment <= at < min((i + 1) * segment, width) by 4:
            a -= out.codes[at] + out.codes[at + 1]
            b -= out.codes[at + 2] + out.codes[at + 3]
        out.starts[i] = narrow_of(ROW_ZERO * a, ROW_ZERO * b)
    # Any float32 sum of `width` products, the exact distance's included, is off by less than
    # `rounding` / 4 times the two lengths. The final 1 covers underflow.
    cdef double rounding = (width + 64.0) / (1 << 22)
    cdef double row_length = worst.length + worst.error
    cdef double slack = code.length * worst.error + code.error * row_length
    out.scale = code.scale
    out.slack = code.scale * (slack + rounding * (slack + code.length * row_length) + 1)


cdef inline f32v dot_bound(
    const CodedPart *probe, const int *sums, const float *scales
) noexcept nogil:
    """At least the float32 dot product with each of LANES rows, given the dot product of codes."""
    cdef f32v dots = to_f32(load_i32(sums))
    return fma_f32(dots, splat_f32(probe.scale), splat_f32(probe.slack)) * load_f32(scales)


cdef inline void code_tiles(
    const CodedPart **probes, int count, int streams, const unsigned char *codes,
    Py_ssize_t width, Py_ssize_t rows, int *quads, int *out,
) noexcept nogil:
    """out[i * SUMS + j] = c_probes[i] . c_j, for constant `count` and `streams`.

    The rows are read as `streams` equal runs of blocks, since memory delivers two runs faster than
    one. `quads` is room for the probes' codes side by side, so that one register addresses them.
    """
    cdef narrowv sums[CODED_PROBES][4]
    cdef u8v vectors[4]
    cdef u8v probe
    cdef const int *quad
    cdef const int *end
    cdef int *place
    cdef i32v total
    cdef Py_ssize_t first, start, i, j, run = rows // streams, steps = (width + 3) // 4
    cdef Py_ssize_t apart = run * 4 * steps
    cdef Py_ssize_t segment = segment_of(width), segments = segments_in(width)
    for start in range(segments):
        for i in range(count):
            memcpy(quads + (start * count + i) * QUADS, probes[i].codes + start * segment, SEGMENT)
    for first from 0 <= first < run by BLOCK:
        for start in range(segments):
            quad = quads + start * count * QUADS
            end = quad + min(segment >> 2, steps - start * (segment >> 2))
            for i in range(count):
                for j in range(2 * streams):
                    sums[i][j] = splat_narrow(probes[i].starts[start])
            while True:
                for j in range(2 * streams):
                    vectors[j] = load_u8(codes + (j >> 1) * apart + (j & 1) * VECTOR_BYTES)
                for i in range(count):
                    probe = splat_quad(quad + i * QUADS)
                    for j in range(2 * streams):
                        sums[i][j] = dot_narrow(sums[i][j], vectors[j], probe)
                codes += BLOCK_QUAD
                quad += 1
                if quad == end:
                    break
            for i in range(count):
                for j in range(2 * streams):
                    place = out + i * SUMS + (j >> 1) * run + first + (j & 1) * LANES
                    total = widen_dot(sums[i][j])
                    store_i32(place, total + load_i32(place) if start else total)


cdef inline void dot_codes(
    const CodedPart **probes, Py_ssize_t count, const unsigned char *codes, Py_ssize_t width,
    Py_ssize_t rows, int *quads, int *out,
) noexcept nogil:
    """`code_tiles` for any count up to CODED_PROBES, and an even number of blocks."""
    cdef Py_ssize_t i
    if count == CODED_PROBES:
        code_tiles(probes, CODED_PROBES, 1, codes, width, rows, quads, out)
        return
    for i from 0 <= i < count - 1 by 2:
        code_tiles(probes + i, 2, 2, codes, width, rows, quads, out + i * SUMS)
    if count % 2:
        code_tiles(probes + count - 1, 1, 2, codes, width, rows, quads, out + (count - 1) * SUMS)

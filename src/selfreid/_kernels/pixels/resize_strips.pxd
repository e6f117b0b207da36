# A strip of VECTOR_BYTES output rows is blended vertically, transposed so that its rows lie across
# the lanes, blended horizontally and transposed back. The channels come apart on the way, for free.

from libc.stdint cimport uint8_t, uint16_t, uintptr_t
from libc.stdlib cimport free, labs, malloc
from libc.string cimport memcpy

from selfreid._kernels.pixels.transpose cimport lanes_to_rows, rows_to_lanes
from selfreid._kernels.simd cimport VECTOR_BYTES, load_u16, prefetch, splat_u16, store_u16, u16v

cdef enum:
    LONGEST = 65535  # of any side; it bounds the scratch memory and every product below
    WIDEST_PIXEL = 8  # bytes; a row whose pixels lie further apart is packed first
    COLUMN = 3 * VECTOR_BYTES  # the bytes of one column of a strip
    AHEAD = 3072  # bytes of the source that are fetched early


cdef struct Source:
    const uint8_t *red  # of the top left pixel
    Py_ssize_t height, width
    Py_ssize_t row, pixel, channel  # strides in bytes, of either sign


cdef struct Filter:
    Py_ssize_t taps  # source pixels in each output pixel
    int *first  # per output pixel
    Py_ssize_t size  # of the output
    uint16_t *weights  # (taps, size); an output pixel's sum to 256


cdef inline Py_ssize_t most_taps(Py_ssize_t source, Py_ssize_t size) noexcept nogil:
    cdef unsigned int divisor = source, rest = size
    if source < size:
        return min(source, 2)
    while rest:
        divisor, rest = rest, divisor % rest
    # A window starts at most (size - divisor) / size of the way into a pixel.
    return (source + 2 * size - divisor - 1) // size


cdef inline void plan(Filter *f, Py_ssize_t source, Py_ssize_t size) noexcept nogil:
    """Fill in a filter. Positions count in units of which a source pixel has 2 * size."""
    cdef double unit = 2 * size, window = 2 * max(source, size), left, covered
    cdef double per_unit = 1 / unit, per_window = 256 / window
    cdef int i, tap, taps = f.taps, count = size, last = source - taps
    cdef int *first = f.first
    cdef uint16_t *weights = f.weights
    # The small extra terms make these products round as exact quotients would.
    for i in range(count):
        left = (2 * i + 1) * <double>source - window / 2
        first[i] = min(max(<int>((left + 0.5) * per_unit), 0), last)
    for tap in range(taps):
        for i in range(count):
            left = (2 * i + 1) * <double>source - window / 2
            covered = ((first[i] + tap + 1) * unit - left) * per_window + 0.500001
            weights[tap * size + i] = min(max(<int>covered, 0), 256) if tap < taps - 1 else 256
    for tap in reversed(range(1, taps)):
        for i in range(count):
            weights[tap * size + i] -= weights[(tap - 1) * size + i]


cdef inline void blend(
    const uint8_t *source, Py_ssize_t step, const uint16_t *weights, Py_ssize_t apart,
    Py_ssize_t taps, uint8_t *out,
) noexcept nogil:
    """One vector: the weighted mean of `taps` vectors that are `step` bytes apart."""
    # `both` sums whole 16-bit lanes and wraps; less the odd bytes' share, it sums the even ones.
    cdef u16v both = splat_u16(0x8080), odd = splat_u16(128), pair, weight
    cdef Py_ssize_t tap
    for tap in range(taps):
        pair, weight = load_u16(source + tap * step), splat_u16(weights[tap * apart])
        both += pair * weight
        odd += (pair >> 8) * weight
    store_u16(out, ((both - (odd << 8)) >> 8) | (odd & 0xFF00))


cdef inline void blend_line(
    const uint8_t *source, Py_ssize_t step, const uint16_t *weights, Py_ssize_t apart,
    Py_ssize_t taps, uint8_t *out, Py_ssize_t length,
) noexcept nogil:
    """`blend` along `length` bytes, at least a vector's worth, reading none beyond them."""
    cdef uint16_t[4] held  # a copy that `out` cannot alias, so that it stays in registers
    cdef Py_ssize_t tap, x = 0, last = length - VECTOR_BYTES
    if taps <= 4:
        for tap in range(taps):
            held[tap] = weights[tap * apart]
        weights, apart = held, 1
    while x < last:
        blend(source + x, step, weights, apart, taps, out + x)
        x += VECTOR_BYTES
    blend(source + last, step, weights, apart, taps, out + last)


cdef inline void blend_lines(
    const uint8_t *lines, Py_ssize_t step, Filter f, Py_ssize_t start, Py_ssize_t count,
    uint8_t *out, Py_ssize_t length, Py_ssize_t out_step,
) noexcept nogil:
    """Make `count` output rows or columns from `start`, each of `length` bytes."""
    cdef const uint8_t *source
    cdef const uint16_t *weights
    cdef Py_ssize_t i
    for i in range(start, start + count):
        source, weights = lines + f.first[i] * step, f.weights + i
        # A constant count lets the compiler unroll the commonest filters.
        if f.taps == 1:
            memcpy(out, source, length)
        elif f.taps == 2:
            blend_line(source, step, weights, f.size, 2, out, length)
        elif f.taps == 3:
            blend_line(source, step, weights, f.size, 3, out, length)
        elif f.taps == 4:
            blend_line(source, step, weights, f.size, 4, out, length)
        else:
            blend_line(source, step, weights, f.size, f.taps, out, length)
        out += out_step


cdef inline void blend_strip(
    const uint8_t *rows, Py_ssize_t step, Py_ssize_t height, Filter down, Py_ssize_t start,
    Py_ssize_t count, uint8_t *out, Py_ssize_t length, Py_ssize_t out_step,
) noexcept nogil:
    """Make `count` output rows."""
    # The CPU fetches packed rows early by itself, but not those of a box in a wider frame.
    cdef Py_ssize_t lead = AHEAD // length if labs(step) > length + 64 else 0
    cdef Py_ssize_t fetched = down.first[start] + lead, i, x
    for i in range(start, start + count):
        while lead and fetched < min(down.first[i] + down.taps + lead, height):
            for x in range(0, length + 63, 64):
                prefetch(rows + fetched * step + x)
            fetched += 1
        blend_lines(rows, step, down, i, 1, out + (i - start) * out_step, length, out_step)


cdef inline void write_strip(
    const uint8_t *columns, Py_ssize_t step, Filter across, uint8_t *out, Py_ssize_t plane,
    Py_ssize_t rows, Py_ssize_t width,
) noexcept nogil:
    """Finish a strip whose source columns, of three vectors each, are `step` bytes apart."""
    cdef uint8_t[16 * COLUMN] blended
    cdef uint8_t[16 * VECTOR_BYTES] edge
    cdef Py_ssize_t x, y, c, count
    for x in range(0, width, 16):
        count = min(16, width - x)
        blend_lines(columns, step, across, x, count, blended, COLUMN, COLUMN)
        for c in range(3):
            if count == 16 and rows == VECTOR_BYTES:
                lanes_to_rows(&blended[c * VECTOR_BYTES], COLUMN, out + c * plane + x, width)
            else:
                lanes_to_rows(&blended[c * VECTOR_BYTES], COLUMN, edge, 16)
                for y in range(rows):
                    memcpy(out + c * plane + y * width + x, &edge[16 * y], count)


cdef inline void pack_row(
    const uint8_t *red, Py_ssize_t count, Py_ssize_t pixel, Py_ssize_t channel, uint8_t *out
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(count):
        out[3 * x], out[3 * x + 1], out[3 * x + 2] = (
            red[x * pixel], red[x * pixel + channel], red[x * pixel + 2 * channel]
        )


cdef inline Source pack(Source s, uint8_t *out, Py_ssize_t step) noexcept nogil:
    cdef Py_ssize_t y
    for y in range(s.height):
        if s.pixel == 1:  # a view of planes, as from a tensor; the constant lets this vectorise
            pack_row(s.red + y * s.row, s.width, 1, s.channel, out + y * step)
        else:
            pack_row(s.red + y * s.row, s.width, s.pixel, s.channel, out + y * step)
    return Source(out, s.height, s.width, step, 3, 1)


cdef inline int resize(Source s, uint8_t *out, Py_ssize_t height, Py_ssize_t width) except -1 nogil:
    cdef Py_ssize_t area = height * width
    cdef Py_ssize_t length = (s.width - 1) * labs(s.pixel) + 3  # of a row
    cdef bint in_place = labs(s.channel) == 1 and VECTOR_BYTES <= length <= WIDEST_PIXEL * s.width
    if not in_place:
        length = max(3 * s.width, VECTOR_BYTES)
    cdef Py_ssize_t padded = (length + 63) & ~63
    cdef Filter down, across
    down.size, across.size = height, width
    down.taps, across.taps = most_taps(s.height, height), most_taps(s.width, width)

    cdef void *memory = malloc(
        64 + 2 * VECTOR_BYTES * padded + height * (4 + 2 * down.taps)
        + width * (4 + 2 * across.taps) + (0 if in_place else s.height * length)
    )
    if memory == NULL:
        with gil:
            raise MemoryError
    cdef uint8_t *strip = <uint8_t *>((<uintptr_t>memory + 63) & ~63)
    cdef uint8_t *columns = strip + VECTOR_BYTES * padded
    down.first = <int *>(columns + VECTOR_BYTES * padded)
    across.first = down.first + height
    down.weights = <uint16_t *>(across.first + width)
    across.weights = down.weights + height * down.taps
    if not in_place:
        s = pack(s, <uint8_t *>(across.weights + width * across.taps), length)
    plan(&down, s.height, height)
    plan(&across, s.width, width)

    cdef Py_ssize_t left = max(0, (1 - s.width) * s.pixel)  # where the first pixel is in its row
    cdef const uint8_t *top = s.red + s.channel - 1 - left
    cdef const uint8_t *blended
    cdef Py_ssize_t y = 0, x, at, rows, step
    out += area - s.channel * area  # the plane of the channel that comes first in memory
    while y < height:
        rows = min(VECTOR_BYTES, height - y)
        if s.height == height and rows == VECTOR_BYTES:
            blended, step = top + y * s.row, s.row
        else:
            blend_strip(top, s.row, s.height, down, y, rows, strip, length, padded)
            blended, step = strip, padded
        for x in range(0, length, 16):
            at = min(x, length - 16)
            rows_to_lanes(blended + at, step, columns + at * VECTOR_BYTES)
        write_strip(
            columns + left * VECTOR_BYTES, s.pixel * VECTOR_BYTES, across, out + y * width,
            s.channel * area, rows, width,
        )
        y += rows
    free(memory)
    return 0

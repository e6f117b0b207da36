# Planes in band order. A plane of 16 bands is stored as (row within the band, column, band), so a
# vector holds the same place in several bands, and a column's weight is the same in every lane.
# A margin repeats the image's edges, which puts each neighbour at a constant offset.

from libc.math cimport exp, sqrt
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from selfreid._kernels.pixels.transpose cimport transpose
from selfreid._kernels.simd cimport (
    LANES, VECTOR_BYTES, add_short_pairs, bits_of, dot_shorts, f32v, i16v, i32v, load_runs, load_u8,
    min_f32, splat_f32, splat_i32, store_16_bytes, store_i16, store_i32, store_split, times, to_f32,
    to_i32, u8v, u16v, widen_runs, widen_u8,
)

cdef enum:
    BANDS = 16
    CELLS = BANDS - 1
    SHORTS = VECTOR_BYTES // 2  # lanes of 16 bits
    VECTORS = BANDS // LANES  # of floats, for a value in each band

    ROWS = 8
    WIDTH = 48
    LINE = WIDTH * BANDS
    PLANE = ROWS * LINE
    REACH = 5  # of the texture's neighbours, and so the grey plane's margin
    GREY_LINE = (WIDTH + 2 * REACH) * BANDS
    LOG_LINE = (WIDTH + 2) * BANDS

    HALF_ROWS = ROWS // 2
    HALF_WIDTH = WIDTH // 2
    HALF_LINE = (HALF_WIDTH + 2) * BANDS  # all half-size planes have a margin of one
    HALF_PLANE = (HALF_ROWS + 2) * HALF_LINE
    HALF_PIXELS = HALF_ROWS * HALF_WIDTH * BANDS


# The weights of columns. The roots make a product of two channels carry its share of a cell.
cdef struct Columns:
    int[WIDTH] full
    int[HALF_WIDTH] half
    float[HALF_WIDTH] roots


cdef struct Planes:
    uint8_t[3][PLANE] rgb
    short[(ROWS + 2 * REACH) * GREY_LINE] grey
    short[(ROWS + 2) * LOG_LINE] log_grey
    # At half size. Of the channels' logarithms, light is R + G + B, u is R - G, v is 2 B - R - G.
    short[3][HALF_PLANE] colour
    short[HALF_PLANE] small, light, u, v
    const Columns *columns
    double small_mean, light_mean, light_spread, u_centre, v_centre


cdef inline double neper() noexcept nogil:
    """What stands for a factor of e in a logarithm, which counts in 256ths of a doubling."""
    return 369.33


cdef inline int half_place(int y, int x) noexcept nogil:
    """Where item `x` of row `y` lies in a half-size plane."""
    return (y + 1) * HALF_LINE + BANDS + x


cdef inline short *grey_row(Planes *p, int y) noexcept nogil:
    return &p.grey[(y + REACH) * GREY_LINE + REACH * BANDS]


cdef inline short *log_row(Planes *p, int y) noexcept nogil:
    return &p.log_grey[(y + 1) * LOG_LINE + BANDS]


cdef inline void to_band_order(const uint8_t *plane, uint8_t *out) noexcept nogil:
    cdef u8v[16] block
    cdef int step, x, i
    for step in range(ROWS * WIDTH // VECTOR_BYTES):
        x = step * VECTOR_BYTES
        for i in range(BANDS):
            block[i] = load_u8(plane + i * ROWS * WIDTH + x)
        transpose(block)
        for i in range(16):
            store_split(out + (x + i) * BANDS, 16 * BANDS, block[i])


cdef inline void copy_bands(const short *source, short *out) noexcept nogil:
    memcpy(out, source, BANDS * sizeof(short))


cdef inline void fill_margin(short *first, int rows, int width, int margin) noexcept nogil:
    """Fill in around the plane that starts at `first`, except for the corners."""
    cdef int line = (width + 2 * margin) * BANDS, length = width * BANDS, y, column, x, i
    cdef short *last = first + (rows - 1) * line
    for i in range(1, margin + 1):
        for y in range(rows):
            copy_bands(first + y * line, first + y * line - i * BANDS)
            x = y * line + length - BANDS
            copy_bands(first + x, first + x + i * BANDS)
    for i in range(1, margin + 1):
        for column in range(width):
            x = column * BANDS
            # The row above a band's first is the previous band's last, one lane along.
            copy_bands(last - (i - 1) * line + x - 1, first - i * line + x)
            copy_bands(first + (i - 1) * line + x + 1, last + i * line + x)
            first[x - i * line] = first[x]
            last[x + i * line + BANDS - 1] = last[x + BANDS - 1]


cdef inline i16v logarithm(i16v level) noexcept nogil:
    """256 log2(1 + level / 8): a float's exponent and mantissa, bent by a parabola."""
    cdef i32v pairs = <i32v>(level + 8)
    cdef i32v even = bits_of(to_f32(pairs & 0xFFFF)) >> 15, odd = bits_of(to_f32(pairs >> 16)) << 1
    cdef u16v straight = <u16v>(even | odd) - (130 << 8), mantissa = straight & 255
    return <i16v>(straight + ((times(mantissa * (256 - mantissa) >> 5, 11) + 128) >> 8))


cdef inline i16v mean_of_four(i16v a, i16v b, i16v c, i16v d) noexcept nogil:
    return (a + b + c + d + 2) >> 2


cdef inline void make_grey(Planes *p) noexcept nogil:
    cdef i16v grey
    cdef int y, i, x
    for y in range(ROWS):
        for i in range(LINE // SHORTS):
            x = y * LINE + i * SHORTS
            grey = <i16v>((
                times(<u16v>widen_u8(&p.rgb[0][x]), 77) + times(<u16v>widen_u8(&p.rgb[1][x]), 150)
                + times(<u16v>widen_u8(&p.rgb[2][x]), 29) + 128
            ) >> 8)
            store_i16(grey_row(p, y) + i * SHORTS, grey)
            store_i16(log_row(p, y) + i * SHORTS, logarithm(grey))
    fill_margin(grey_row(p, 0), ROWS, WIDTH, REACH)
    fill_margin(log_row(p, 0), ROWS, WIDTH, 1)


cdef inline double total(i32v lanes) noexcept nogil:
    cdef int[LANES] each
    cdef double found = 0
    cdef int i
    store_i32(each, lanes)
    for i in range(LANES):
        found += each[i]
    return found


cdef inline void make_halves(Planes *p) noexcept nogil:
    """The half-size planes and their statistics, which are exact sums until the last step."""
    cdef i16v[3] logs
    cdef i16v level, light, u, v
    cdef i32v[4] sums
    cdef i32v squares
    cdef double light_squares = 0
    cdef const uint8_t *source
    cdef const short *grey
    cdef int y, i, x, at, c
    for c in range(4):
        sums[c] = splat_i32(0)
    for y in range(HALF_ROWS):
        squares = splat_i32(0)  # one row adds at most 96 * 3,900 ** 2 to a lane
        for i in range(HALF_WIDTH * BANDS // SHORTS):
            at = half_place(y, i * SHORTS)
            x = i * SHORTS + (i * SHORTS & -BANDS)  # the same bands, twice as far across
            for c in range(3):
                source = &p.rgb[c][2 * y * LINE + x]
                level = mean_of_four(
                    widen_runs(source), widen_runs(source + BANDS),
                    widen_runs(source + LINE), widen_runs(source + LINE + BANDS),
                )
                store_i16(&p.colour[c][at], level)
                logs[c] = logarithm(level)
            grey = grey_row(p, 2 * y) + x
            level = mean_of_four(
                load_runs(grey), load_runs(grey + BANDS),
                load_runs(grey + GREY_LINE), load_runs(grey + GREY_LINE + BANDS),
            )
            light = logs[0] + logs[1] + logs[2]
            u = logs[0] - logs[1]
            v = logs[2] * 3 - light
            store_i16(&p.small[at], level)
            store_i16(&p.light[at], light)
            store_i16(&p.u[at], u)
            store_i16(&p.v[at], v)
            sums[0] += add_short_pairs(level)
            sums[1] += add_short_pairs(light)
            sums[2] += add_short_pairs(u)
            sums[3] += add_short_pairs(v)
            squares += dot_shorts(light, light)
        light_squares += total(squares)
    fill_margin(&p.small[half_place(0, 0)], HALF_ROWS, HALF_WIDTH, 1)
    fill_margin(&p.light[half_place(0, 0)], HALF_ROWS, HALF_WIDTH, 1)
    p.small_mean = total(sums[0]) / HALF_PIXELS
    p.light_mean = total(sums[1]) / HALF_PIXELS
    p.light_spread = sqrt(light_squares / HALF_PIXELS - p.light_mean * p.light_mean + 123)
    p.u_centre = 0.85 * (total(sums[2]) / HALF_PIXELS)
    p.v_centre = 0.85 * (total(sums[3]) / HALF_PIXELS)


cdef inline void make_planes(const uint8_t *pixels, Planes *p) noexcept nogil:
    cdef int c
    for c in range(3):
        to_band_order(pixels + c * PLANE, p.rgb[c])
    make_grey(p)
    make_halves(p)


cdef inline int column_weight(int x, int width) noexcept nogil:
    """A Gaussian about the centre, in whole numbers up to 16."""
    cdef double distance = ((x + 0.5) / width - 0.5) / 0.27
    return <int>(16 * exp(-0.5 * distance * distance) + 0.5)


cdef inline void weigh_columns(Columns *columns) noexcept nogil:
    cdef int x, weights = 0
    for x in range(WIDTH):
        columns.full[x] = column_weight(x, WIDTH)
    for x in range(HALF_WIDTH):
        columns.half[x] = column_weight(x, HALF_WIDTH)
        weights += columns.half[x]
    for x in range(HALF_WIDTH):
        columns.roots[x] = sqrt(columns.half[x] / (2.0 * HALF_ROWS * weights))


cdef inline void write_codes(const f32v *values, uint8_t *out) noexcept nogil:
    """Round a value for each band to 0..127.

    Where the values are of cells, the sixteenth code is spare, and the next codes overwrite it.
    """
    cdef f32v most = splat_f32(127)
    cdef i32v[VECTORS] codes
    cdef int v
    for v in range(VECTORS):
        codes[v] = to_i32(min_f32(values[v] + <float>0.5, most))
    store_16_bytes(out, codes)

# The blocks computed in floats: two sets of second moments, and a coarse picture.

from libc.math cimport copysignf, fabsf
from libc.stdint cimport uint8_t
from libc.string cimport memset

from selfreid._kernels.pixels.bands_planes cimport (
    BANDS, CELLS, HALF_LINE, HALF_ROWS, HALF_WIDTH, VECTORS, Planes, half_place, neper, write_codes,
)
from selfreid._kernels.simd cimport (
    LANES, abs_f32, f32v, fma_f32, load_f32, max_f32, min_f32, splat_f32, sqrt_f32, store_f32,
    to_f32, widen_i16,
)

cdef enum:
    CHANNELS = 11  # the last is the constant 1
    POLES = 3
    PAIRS = CHANNELS * (CHANNELS + 1) // 2

# Fills `out` (column, channel) for row y of a vector of bands that starts at `band`.
ctypedef void (*Channels)(Planes *p, int y, int band, f32v *out) noexcept nogil


cdef inline int pair(int i, int j) noexcept nogil:
    """The place of entry (i, j), i >= j, of a symmetric matrix stored as a triangle."""
    return i * (i + 1) // 2 + j


cdef inline f32v real(const short *at) noexcept nogil:
    return to_f32(widen_i16(at))


cdef inline void colour_channels(Planes *p, int y, int band, f32v *out) noexcept nogil:
    """Colour, contrast, chromaticity and height."""
    cdef f32v r, g, b, third, grey, left, right, up, down
    cdef float[LANES] heights
    cdef float weight, level
    cdef int x, at
    for x in range(LANES):
        heights[x] = (4 * (band + x) + y) * <float>(1 / 16.0)
    for x in range(HALF_WIDTH):
        at, weight = half_place(y, x * BANDS + band), p.columns.roots[x]
        level = weight * <float>(1 / 255.0)
        r, g, b = real(&p.colour[0][at]), real(&p.colour[1][at]), real(&p.colour[2][at])
        left, right = real(&p.small[at - BANDS]), real(&p.small[at + BANDS])
        up, down = real(&p.small[at - HALF_LINE]), real(&p.small[at + HALF_LINE])
        grey = real(&p.small[at]) * 2
        third = splat_f32(3 * weight) / (r + g + b + <float>12.75)
        out[0] = r * level
        out[1] = g * level
        out[2] = b * level
        out[3] = abs_f32(right - left) * level
        out[4] = abs_f32(down - up) * level
        out[5] = abs_f32(grey - left - right) * level
        out[6] = abs_f32(grey - up - down) * level
        out[7] = r * third - weight
        out[8] = b * third - weight
        out[9] = load_f32(heights) * weight
        out[10] = splat_f32(weight)
        out += CHANNELS


cdef inline void opponent_channels(Planes *p, int y, int band, f32v *out) noexcept nogil:
    """Log-opponents, saturation, the slopes of light, and distance from the centre line."""
    cdef f32v r, g, b, value, outward, downward
    cdef float weight, across, per_spread = 0.3 / p.light_spread, per_neper = 1 / neper()
    cdef float light_mean = p.light_mean, u_centre = p.u_centre, v_centre = p.v_centre
    cdef float per_slope = 1 / (6 * neper())
    cdef int x, at
    for x in range(HALF_WIDTH):
        at, weight = half_place(y, x * BANDS + band), p.columns.roots[x]
        across = (2 * x + 1 - HALF_WIDTH) * weight * <float>(1.0 / HALF_WIDTH)
        r, g, b = real(&p.colour[0][at]), real(&p.colour[1][at]), real(&p.colour[2][at])
        value = max_f32(max_f32(r, g), b)
        outward = real(&p.light[at + BANDS]) - real(&p.light[at - BANDS])
        downward = real(&p.light[at + HALF_LINE]) - real(&p.light[at - HALF_LINE])
        out[0] = (real(&p.light[at]) - light_mean) * (per_spread * weight)
        out[1] = (real(&p.u[at]) - u_centre) * (per_neper * weight)
        out[2] = (real(&p.v[at]) - v_centre) * <float>(per_neper * weight / 2)
        out[3] = (value - min_f32(min_f32(r, g), b)) * weight / (value + 5)
        out[4] = outward * copysignf(per_slope * weight, across)
        out[5] = downward * (per_slope * weight)
        out[6] = abs_f32(out[4])
        out[7] = abs_f32(out[5])
        out[8] = splat_f32(across)
        out[9] = splat_f32(fabsf(across))
        out[10] = splat_f32(weight)
        out += CHANNELS


cdef inline void add_products(const f32v *pixels, int i, f32v *moments) noexcept nogil:
    """Add a row of pixels to rows i and 9 - i of `moments`, which always make 11 sums."""
    cdef f32v[CHANNELS] sums
    cdef int _, k, partner = CHANNELS - 2 - i
    for k in range(CHANNELS):
        sums[k] = splat_f32(0)
    for _ in range(HALF_WIDTH):
        for k in range(CHANNELS):
            if k <= i:
                sums[k] = fma_f32(pixels[i], pixels[k], sums[k])
            else:
                sums[k] = fma_f32(pixels[partner], pixels[k - i - 1], sums[k])
        pixels += CHANNELS
    for k in range(CHANNELS):
        moments[pair(i, k) if k <= i else pair(partner, k - i - 1)] += sums[k]


cdef inline void band_moments(Planes *p, Channels channels, int band, f32v *moments) noexcept nogil:
    cdef f32v[HALF_WIDTH * CHANNELS] pixels
    cdef int y
    memset(moments, 0, PAIRS * sizeof(f32v))
    for y in range(HALF_ROWS):
        channels(p, y, band, pixels)
        # Spelled out, because only constant rows keep their sums in registers.
        add_products(pixels, 5, moments)
        add_products(pixels, 6, moments)
        add_products(pixels, 7, moments)
        add_products(pixels, 8, moments)
        add_products(pixels, 9, moments)
        add_products(pixels, 10, moments)


cdef inline void dots(const f32v *a, const f32v *b, int count, f32v *out) noexcept nogil:
    """The inner product of two runs of (count, POLES), for each pole."""
    cdef int k, pole
    for pole in range(POLES):
        out[pole] = splat_f32(0)
    for k in range(count):
        for pole in range(POLES):
            out[pole] = fma_f32(a[k * POLES + pole], b[k * POLES + pole], out[pole])


cdef inline void soft_logarithm(const f32v *moments, f32v *out) noexcept nogil:
    """Codes of the sum over poles c of M / (M + cI), which is I - c / (M + cI)."""
    cdef float[POLES] poles = [1e-4, 2e-3, 4e-2]
    # Below the diagonal, the Cholesky factor of M + cI. On and above it, its inverse, transposed.
    cdef f32v[CHANNELS][CHANNELS][POLES] a
    cdef f32v[POLES] found
    cdef f32v inverses
    cdef int i, j, p
    for j in range(CHANNELS):
        dots(a[j][0], a[j][0], j, found)
        for p in range(POLES):
            a[j][j][p] = splat_f32(1) / sqrt_f32(moments[pair(j, j)] - found[p] + poles[p])
        for i in range(j + 1, CHANNELS):
            dots(a[i][0], a[j][0], j, found)
            for p in range(POLES):
                a[i][j][p] = (moments[pair(i, j)] - found[p]) * a[j][j][p]
    for i in range(CHANNELS):
        for j in range(i):
            dots(a[i][j], a[j][j], i - j, found)
            for p in range(POLES):
                a[j][i][p] = found[p] * -a[i][i][p]
    for i in range(CHANNELS):
        for j in range(i + 1):
            dots(a[i][i], a[j][i], CHANNELS - i, found)
            inverses = found[0] * poles[0] + found[1] * poles[1] + found[2] * poles[2]
            out[pair(i, j)] = 64 - inverses * 60
        out[pair(i, i)] = 126 - inverses * 42


cdef inline uint8_t *write_moments(Planes *p, Channels channels, uint8_t *out) noexcept nogil:
    """Write (pair of channels, cell) codes."""
    cdef float[PAIRS][BANDS + LANES] bands
    cdef f32v[PAIRS][VECTORS] values
    cdef f32v[PAIRS] moments, codes
    cdef int step, band, i
    for step in range(VECTORS):
        band_moments(p, channels, step * LANES, moments)
        for i in range(PAIRS):
            store_f32(&bands[i][step * LANES], moments[i])
            bands[i][BANDS] = 0
    for step in range(VECTORS):
        band = step * LANES
        for i in range(PAIRS):
            moments[i] = load_f32(&bands[i][band]) + load_f32(&bands[i][band + 1])
        soft_logarithm(moments, codes)
        for i in range(PAIRS):
            values[i][step] = codes[i]
    for i in range(PAIRS):
        write_codes(values[i], out + i * CELLS)
    return out + PAIRS * CELLS


cdef inline uint8_t *write_picture(
    const short *plane, float centre, float gain, uint8_t *out
) noexcept nogil:
    """Write the means of 2 x 2 half-size pixels, softly limited, in band order."""
    cdef f32v[VECTORS] values
    cdef const short *at
    cdef f32v mean
    cdef int y, x, v
    for y in range(0, HALF_ROWS, 2):
        for x in range(0, HALF_WIDTH, 2):
            for v in range(VECTORS):
                at = plane + half_place(y, x * BANDS + v * LANES)
                mean = real(at) + real(at + BANDS)
                mean += real(at + HALF_LINE) + real(at + HALF_LINE + BANDS)
                mean = (mean / 4 - centre) * gain
                values[v] = mean * 63 / sqrt_f32(mean * mean + 1) + 64
            write_codes(values, out)
            out += BANDS
    return out

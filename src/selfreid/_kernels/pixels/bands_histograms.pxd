# The five joint histograms. Each `count_*` function finds bins and counts them in the same loop, so
# that the CPU does one vector's arithmetic while it waits on the counters of an earlier one.

from libc.math cimport floor
from libc.stdint cimport uint8_t
from libc.string cimport memset

from selfreid._kernels.pixels.bands_planes cimport (
    BANDS, CELLS, GREY_LINE, HALF_LINE, HALF_ROWS, HALF_WIDTH, LINE, LOG_LINE, REACH, ROWS, SHORTS,
    VECTORS, Planes, grey_row, half_place, log_row, neper, write_codes,
)
from selfreid._kernels.pixels.colour cimport hue_steps
from selfreid._kernels.simd cimport (
    LANES, abs_i16, bits_of, f32v, fma_f32, greater_i16, i16v, load_i16, load_i32, max_i16, min_i16,
    splat_f32, splat_i16, splat_i32, store_i16, store_i32, to_f32, u8v,
)

cdef enum:
    MOST_BINS = 196
    COLUMNS = (SHORTS + BANDS - 1) // BANDS  # that one vector has pixels of
    WAITING = 8  # vectors of bins: one that has just been stored is slow to read by the lane


cdef struct Tallies:
    unsigned short[WAITING][SHORTS] bins  # times BANDS
    int[WAITING][COLUMNS] weights
    int[(MOST_BINS + 1) * BANDS] counts  # (bin, band)
    f32v[MOST_BINS * VECTORS] cells  # (bin, cell), with a spare sixteenth cell


cdef inline i16v cut(i16v values, const short *edges, int count) noexcept nogil:
    """How many of the edges each value is above."""
    cdef i16v found = splat_i16(0)
    cdef int i
    for i in range(count):
        found -= greater_i16(values, splat_i16(edges[i]))
    return found


cdef inline void place_edges(
    const double *edges, int count, double centre, double unit, short *out
) noexcept nogil:
    cdef int i
    for i in range(count):
        out[i] = <short>floor(centre + unit * edges[i])


cdef inline void tally(Tallies *t, size_t i, i16v found, const int *weights) noexcept nogil:
    """Let the bins of a row's vector `i` wait, and count those whose place they take."""
    cdef int *counts = &t.counts[i * SHORTS % BANDS]
    cdef unsigned short *bins = t.bins[i % WAITING]
    cdef Py_ssize_t column, lane
    cdef int weight
    for column in range(COLUMNS):
        weight = t.weights[i % WAITING][column]
        for lane in range(SHORTS // COLUMNS):
            counts[bins[column * BANDS + lane] + lane] += weight
        t.weights[i % WAITING][column] = weights[i * SHORTS // BANDS + column]
    store_i16(bins, found * <short>BANDS)


cdef inline void count_hsv(Planes *p, Tallies *t) noexcept nogil:
    """12 hues, 4 saturations (cut on their root) and 4 values."""
    cdef i16v r, g, b, value, chroma, saturation, hue
    cdef int y, i, at
    for y in range(HALF_ROWS):
        for i in range(HALF_WIDTH * BANDS // SHORTS):
            at = half_place(y, i * SHORTS)
            r, g = load_i16(&p.colour[0][at]), load_i16(&p.colour[1][at])
            b = load_i16(&p.colour[2][at])
            value = max_i16(max_i16(r, g), b)
            chroma = (value - min_i16(min_i16(r, g), b)) << 4
            saturation = -(
                greater_i16(chroma, value) + greater_i16(chroma, value * 4)
                + greater_i16(chroma, value * 9)
            )
            hue = <i16v>hue_steps(<u8v>r, <u8v>g, <u8v>b, 1)  # the high bytes are black, of hue 0
            tally(t, i, hue * 16 + saturation * 4 + (value >> 6), p.columns.half)


cdef inline void count_opponents(Planes *p, Tallies *t) noexcept nogil:
    """4 lightnesses, standardised over the crop, and 7 steps of each log-opponent."""
    cdef double[3] lights = [-0.9, -0.1, 0.7]
    cdef double[6] chromas = [-0.35, -0.15, -0.05, 0.05, 0.15, 0.35]
    cdef short[6] light_edges, u_edges, v_edges
    cdef i16v found
    cdef int y, i, at
    place_edges(lights, 3, p.light_mean, p.light_spread, light_edges)
    place_edges(chromas, 6, p.u_centre, neper(), u_edges)
    place_edges(chromas, 6, p.v_centre, 2 * neper(), v_edges)
    for y in range(HALF_ROWS):
        for i in range(HALF_WIDTH * BANDS // SHORTS):
            at = half_place(y, i * SHORTS)
            found = cut(load_i16(&p.light[at]), light_edges, 3) * 49
            found += cut(load_i16(&p.u[at]), u_edges, 6) * 7 + cut(load_i16(&p.v[at]), v_edges, 6)
            tally(t, i, found, p.columns.half)


cdef inline void count_texture(Planes *p, Tallies *t) noexcept nogil:
    """Whether each of four neighbours, five pixels away, is darker, alike or lighter."""
    cdef int[4] sides = [-REACH * BANDS, REACH * BANDS, -REACH * GREY_LINE, REACH * GREY_LINE]
    cdef i16v grey, margin, side, found
    cdef const short *at
    cdef int y, i, j
    for y in range(ROWS):
        for i in range(LINE // SHORTS):
            at = grey_row(p, y) + i * SHORTS
            grey = load_i16(at)
            margin = (grey + 4) * 5 >> 5
            found = splat_i16(0)
            for j in range(4):
                side = load_i16(at + sides[j])
                found *= 3
                found += greater_i16(grey - margin, side) - greater_i16(side, grey + margin)
            tally(t, i, found + 40, p.columns.full)


cdef inline i16v bend(const short *at, int step) noexcept nogil:
    return load_i16(at) * 2 - load_i16(at - step) - load_i16(at + step)


cdef inline i16v slope(const short *at, int step) noexcept nogil:
    return load_i16(at + step) - load_i16(at - step)


cdef inline void count_detail(Planes *p, Tallies *t) noexcept nogil:
    """7 steps of the second difference of log grey, across and down."""
    cdef short[6] edges = [-196, -81, -26, 26, 81, 196]
    cdef i16v found
    cdef const short *at
    cdef int y, i
    for y in range(ROWS):
        for i in range(LINE // SHORTS):
            at = log_row(p, y) + i * SHORTS
            found = cut(bend(at, BANDS), edges, 6) * 7 + cut(bend(at, LOG_LINE), edges, 6)
            tally(t, i, found, p.columns.full)


cdef inline void count_edges(Planes *p, Tallies *t) noexcept nogil:
    """5 shades for this crop, and 5 steps of contrast across and down."""
    cdef double[4] shades = [0.5, 0.8, 1.1, 1.5]
    cdef short[4] contrasts = [3, 8, 19, 45]
    cdef short[4] shade_edges
    cdef i16v grey, across, down, step, found
    cdef const short *at
    cdef int y, i, j
    place_edges(shades, 4, 0, p.small_mean + 1, shade_edges)
    for y in range(HALF_ROWS):
        for i in range(HALF_WIDTH * BANDS // SHORTS):
            at = &p.small[half_place(y, i * SHORTS)]
            grey = load_i16(at)
            across, down = abs_i16(slope(at, BANDS)), abs_i16(slope(at, HALF_LINE))
            found = cut(grey, shade_edges, 4) * 25
            for j in range(4):
                step = (grey + 16) * contrasts[j] >> 6
                found += (greater_i16(across, step) & 5) - greater_i16(down, step)
            tally(t, i, found, p.columns.half)


cdef inline void make_cells(Tallies *t, int bins, float weight) noexcept nogil:
    """Count what still waits, add neighbouring bands, and clear the counts for the next time."""
    cdef int *counts = t.counts
    cdef int[WAITING * COLUMNS] none
    cdef int i
    memset(none, 0, sizeof(none))
    for i in range(WAITING):
        tally(t, i, splat_i16(0), none)
    for i in range(bins * VECTORS):
        t.cells[i] = to_f32(load_i32(counts) + load_i32(counts + 1)) * weight
        store_i32(counts, splat_i32(0))
        counts += LANES


cdef inline f32v mixed(
    f32v before, f32v own, f32v after, float leak_before, float leak_after
) noexcept nogil:
    cdef float share = 1 / (1 + leak_before + leak_after)
    return fma_f32(
        before, splat_f32(share * leak_before),
        fma_f32(after, splat_f32(share * leak_after), own * share),
    )


cdef inline void blur(
    Tallies *t, int outer, int bins, int inner, float leak, bint circular
) noexcept nogil:
    """Mix a share `leak` of each neighbour along the middle axis of (outer, bins, inner)."""
    cdef Py_ssize_t step = inner * VECTORS, i, j, k
    cdef float around = leak if circular else 0
    cdef f32v first, before, own, after
    cdef f32v *run
    for i in range(outer):
        for j in range(step):
            run = &t.cells[i * bins * step + j]
            first, own = run[0], run[step]
            run[0] = mixed(run[(bins - 1) * step], first, own, around, leak)
            before = first
            for k in range(1, bins - 1):
                after = run[(k + 1) * step]
                run[k * step] = mixed(before, own, after, leak, leak)
                before, own = own, after
            run[(bins - 1) * step] = mixed(before, own, first, leak, around)


cdef inline uint8_t *write_cells(Tallies *t, int bins, uint8_t *out) noexcept nogil:
    """Write (bin, cell) codes: 14 log2(1 + count), by the straight logarithm of a float's bits."""
    cdef f32v[VECTORS] values
    cdef int i, v
    for i in range(bins):
        for v in range(VECTORS):
            values[v] = to_f32(bits_of(t.cells[i * VECTORS + v] + 1) - 0x3F800000)
            values[v] *= <float>(14.0 / (1 << 23))
        write_codes(values, out + i * CELLS)
    return out + bins * CELLS


cdef inline uint8_t *write_histograms(Planes *p, Tallies *t, uint8_t *out) noexcept nogil:
    cdef float half = 0.25, full = 0.0625  # what a count is worth at each size
    memset(t, 0, sizeof(Tallies) - sizeof(t.cells))

    count_hsv(p, t)
    make_cells(t, 192, half)
    blur(t, 1, 12, 16, 0.25, True)
    blur(t, 12, 4, 4, 0.25, False)
    blur(t, 48, 4, 1, 0.5, False)
    out = write_cells(t, 192, out)

    count_opponents(p, t)
    make_cells(t, 196, half)
    blur(t, 1, 4, 49, 0.25, False)
    blur(t, 4, 7, 7, 0.25, False)
    blur(t, 28, 7, 1, 0.25, False)
    out = write_cells(t, 196, out)

    count_texture(p, t)
    make_cells(t, 81, full)
    out = write_cells(t, 81, out)

    count_detail(p, t)
    make_cells(t, 49, full)
    blur(t, 1, 7, 7, 0.25, False)
    blur(t, 7, 7, 1, 0.25, False)
    out = write_cells(t, 49, out)

    count_edges(p, t)
    make_cells(t, 125, half)
    blur(t, 1, 5, 25, 0.25, False)
    blur(t, 5, 5, 5, 0.25, False)
    blur(t, 25, 5, 1, 0.25, False)
    return write_cells(t, 125, out)

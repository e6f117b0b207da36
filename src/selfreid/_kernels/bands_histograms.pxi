# The five joint histograms. Each `*_bins` function gives every pixel its bin, in band order and
# times BANDS, and `histogram` counts, blurs and compresses them.

cdef enum:
    MOST_BINS = 196


cdef struct Axis:
    int bins
    float leak  # the share of each neighbouring bin that is mixed in
    bint circular


cdef struct Tallies:
    short[PLANE] bins
    int[(MOST_BINS + 1) * BANDS] counts  # (bin, band)
    float[2][MOST_BINS * BANDS] cells


cdef int[WIDTH] FULL_WEIGHTS = [column_weight(x, WIDTH) for x in range(WIDTH)]
cdef int[HALF_WIDTH] HALF_WEIGHTS = [column_weight(x, HALF_WIDTH) for x in range(HALF_WIDTH)]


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


cdef inline void put_half_bins(short *bins, int y, int i, i16v found) noexcept nogil:
    store_i16(bins + y * HALF_WIDTH * BANDS + i * SHORTS, found * <short>BANDS)


cdef void hsv_bins(Planes *p, short *bins) noexcept nogil:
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
            put_half_bins(bins, y, i, hue * 16 + saturation * 4 + (value >> 6))


cdef void opponent_bins(Planes *p, short *bins) noexcept nogil:
    """4 lightnesses, standardised over the crop, and 7 steps of each log-opponent."""
    cdef double[3] lights = [-0.9, -0.1, 0.7]
    cdef double[6] chromas = [-0.35, -0.15, -0.05, 0.05, 0.15, 0.35]
    cdef short[6] light_edges, u_edges, v_edges
    cdef int y, i, at
    place_edges(lights, 3, p.light_mean, p.light_spread, light_edges)
    place_edges(chromas, 6, p.u_centre, NEPER, u_edges)
    place_edges(chromas, 6, p.v_centre, 2 * NEPER, v_edges)
    for y in range(HALF_ROWS):
        for i in range(HALF_WIDTH * BANDS // SHORTS):
            at = half_place(y, i * SHORTS)
            put_half_bins(
                bins, y, i,
                cut(load_i16(&p.light[at]), light_edges, 3) * 49
                + cut(load_i16(&p.u[at]), u_edges, 6) * 7 + cut(load_i16(&p.v[at]), v_edges, 6),
            )


cdef void texture_bins(Planes *p, short *bins) noexcept nogil:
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
            store_i16(bins + y * LINE + i * SHORTS, (found + 40) * <short>BANDS)


cdef inline i16v bend(const short *at, int step) noexcept nogil:
    return load_i16(at) * 2 - load_i16(at - step) - load_i16(at + step)


cdef inline i16v slope(const short *at, int step) noexcept nogil:
    return load_i16(at + step) - load_i16(at - step)


cdef void detail_bins(Planes *p, short *bins) noexcept nogil:
    """7 steps of the second difference of log grey, across and down."""
    cdef short[6] edges = [-196, -81, -26, 26, 81, 196]
    cdef const short *at
    cdef int y, i
    for y in range(ROWS):
        for i in range(LINE // SHORTS):
            at = log_row(p, y) + i * SHORTS
            store_i16(
                bins + y * LINE + i * SHORTS,
                (cut(bend(at, BANDS), edges, 6) * 7 + cut(bend(at, LOG_LINE), edges, 6))
                * <short>BANDS,
            )


cdef void edge_bins(Planes *p, short *bins) noexcept nogil:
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
            put_half_bins(bins, y, i, found)


cdef void count_bins(
    const unsigned short *bins, int rows, int width, const int *weights, int *counts
) noexcept nogil:
    cdef Py_ssize_t _, x, band
    cdef int weight
    for _ in range(rows):
        for x in range(width):
            weight = weights[x]
            for band in range(BANDS):
                counts[bins[band] + band] += weight
            bins += BANDS


cdef void blur(const float *cells, int outer, Axis axis, int inner, float *out) noexcept nogil:
    """Mix neighbours along the middle axis of (outer, bins, inner), with weights that sum to 1."""
    cdef Py_ssize_t k, i, j, lane, at, before, after
    cdef float leak_before, leak_after, own
    for k in range(axis.bins):
        before = ((k + axis.bins - 1) % axis.bins - k) * inner
        after = ((k + 1) % axis.bins - k) * inner
        leak_before = axis.leak if axis.circular or before < 0 else 0
        leak_after = axis.leak if axis.circular or after > 0 else 0
        own = 1 / (1 + leak_before + leak_after)
        for i in range(outer):
            for j in range(inner // BANDS):
                for lane in range(BANDS // LANES):
                    at = (i * axis.bins + k) * inner + j * BANDS + lane * LANES
                    store_f32(out + at, fma_f32(
                        load_f32(cells + at + before), splat_f32(own * leak_before), fma_f32(
                            load_f32(cells + at + after), splat_f32(own * leak_after),
                            load_f32(cells + at) * own,
                        ),
                    ))


cdef uint8_t *histogram(
    Tallies *t, bint half, int bins, const Axis *axes, int blurs, uint8_t *out
) noexcept nogil:
    """Write (bin, cell) codes: 14 log2(1 + count), by the straight logarithm of a float's bits."""
    cdef float *cells = t.cells[0]
    cdef float *spare = t.cells[1]
    cdef float weight = 0.25 if half else 0.0625
    cdef int outer = 1, i, j
    memset(t.counts, 0, (bins + 1) * BANDS * sizeof(int))
    if half:
        count_bins(<unsigned short *>t.bins, HALF_ROWS, HALF_WIDTH, HALF_WEIGHTS, t.counts)
    else:
        count_bins(<unsigned short *>t.bins, ROWS, WIDTH, FULL_WEIGHTS, t.counts)
    for i in range(bins * BANDS // LANES):  # a sixteenth cell comes along, and is dropped below
        j = i * LANES
        store_f32(cells + j, to_f32(load_i32(&t.counts[j]) + load_i32(&t.counts[j + 1])) * weight)
    for i in range(blurs):
        blur(cells, outer, axes[i], bins // (outer * axes[i].bins) * BANDS, spare)
        outer *= axes[i].bins
        cells, spare = spare, cells
    for i in range(bins):
        for j in range(BANDS // LANES):
            store_f32(
                spare + i * CELLS + j * LANES,
                to_f32(bits_of(load_f32(cells + i * BANDS + j * LANES) + 1) - 0x3F800000)
                * <float>(14.0 / (1 << 23)),
            )
    return write_codes(spare, bins * CELLS, out)


cdef uint8_t *write_histograms(Planes *p, Tallies *t, uint8_t *out) noexcept nogil:
    cdef Axis[3] axes
    hsv_bins(p, t.bins)
    axes[0], axes[1], axes[2] = Axis(12, 0.25, True), Axis(4, 0.25, False), Axis(4, 0.5, False)
    out = histogram(t, True, 192, axes, 3, out)
    opponent_bins(p, t.bins)
    axes[0], axes[1], axes[2] = Axis(4, 0.25, False), Axis(7, 0.25, False), Axis(7, 0.25, False)
    out = histogram(t, True, 196, axes, 3, out)
    texture_bins(p, t.bins)
    out = histogram(t, False, 81, axes, 0, out)
    detail_bins(p, t.bins)
    axes[0] = axes[1] = Axis(7, 0.25, False)
    out = histogram(t, False, 49, axes, 2, out)
    edge_bins(p, t.bins)
    axes[0] = axes[1] = axes[2] = Axis(5, 0.25, False)
    return histogram(t, True, 125, axes, 3, out)

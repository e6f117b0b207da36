# One search: groups of probes pass over the entries, a cache-sized chunk at a time.

cdef enum:
    CHUNK_BYTES = 128 * 1024  # of codes, at most: half of a small second-level cache
    FEW_ENTRIES = 4096  # up to here, every bound is known before any exact distance is taken
    GROUP = 26 * CODED_PROBES  # probes that share one reading of the codes from memory

cdef struct Query:
    Probe probe  # first, so that a pointer to it is a pointer to the query
    CodedPart coded[2]
    Shortlist found
    Py_ssize_t settled_at  # how far the scan had come when the waiting list was last shortened
    Py_ssize_t floats_until  # the entry up to which the codes are not worth reading
    Py_ssize_t float_span  # how far that reaches next time

cdef struct Search:
    Entries entries
    const unsigned char *codes
    const float *scales
    const Code *worst
    bint sweeps  # over every entry; otherwise `only` lists the entries to look at
    const int *only
    Py_ssize_t only_count
    Bench bench
    Py_ssize_t chunk
    Py_ssize_t group
    Py_ssize_t patience  # a longer waiting list is shortened before the next chunk
    Query *queries
    int *quads
    int *sums  # [side][probe of a tile][SUMS]: of codes, or floats when the floats are scanned
    int *nearest  # the results
    float *distances


cdef inline Py_ssize_t code_width(Metric m) noexcept nogil:
    return (m.width + 3) & ~3


cdef size_t lay_out(Search *s, Py_ssize_t probes, char *memory) noexcept nogil:
    """Size a search's working arrays and place them in `memory`. Returns the bytes they need."""
    cdef Py_ssize_t i, side, k = s.bench.k, count = s.entries.count
    cdef Py_ssize_t width = code_width(s.entries.metric), sides = 1 + (s.entries.metric.categories > 0)
    cdef size_t cursor = <size_t>memory
    cdef Query query
    s.chunk = padded(min(<Py_ssize_t>CHUNK, count, 1 + (CHUNK_BYTES - 1) // (sides * width)))
    s.patience = count if count <= FEW_ENTRIES else min(count, 256 + 6 * k)
    s.group = min(probes, <Py_ssize_t>(CODED_PROBES * sides if s.patience == count else GROUP))
    cdef Py_ssize_t room = padded(s.patience + s.chunk)
    s.bench.slots = 4 * k if s.entries.owners else 0
    s.bench.seen = <int *>carve(&cursor, s.bench.slots * sizeof(int))
    s.bench.chosen = <int *>carve(&cursor, room * sizeof(int))
    s.bench.ranks = <Rank *>carve(&cursor, (room + k) * sizeof(Rank))
    s.bench.spare = <Rank *>carve(&cursor, (room + k) * sizeof(Rank))
    s.sums = <int *>carve(&cursor, sides * CODED_PROBES * SUMS * sizeof(int))
    s.quads = <int *>carve(&cursor, CODED_PROBES * width)
    s.nearest = <int *>carve(&cursor, probes * k * sizeof(int))
    s.queries = <Query *>carve(&cursor, s.group * sizeof(Query))
    for i in range(s.group):
        for side in range(sides):
            query.coded[side].codes = <signed char *>carve(&cursor, width)
            query.coded[side].starts = <int *>carve(&cursor, (1 + width // SEGMENT) * sizeof(int))
        query.found.best = <Rank *>carve(&cursor, k * sizeof(Rank))
        query.found.bounds = <float *>carve(&cursor, room * sizeof(float))
        query.found.entries = <int *>carve(&cursor, room * sizeof(int))
        if memory:
            s.queries[i] = query
    return cursor - <size_t>memory + 64


cdef bint run(Search *s, const float *probes, Py_ssize_t count) noexcept nogil:
    """Fill the results. Returns False if a probe is invalid."""
    cdef const Probe *order[GROUP]
    cdef Metric m = s.entries.metric
    cdef Query *query
    cdef Py_ssize_t row, i, j, side, usable = 0, k = s.bench.k
    cdef int state
    for i in range(count * k):
        s.nearest[i], s.distances[i] = NONE, INFINITY
    for row in range(count):
        query = &s.queries[usable]
        state = read_probe(&m, probes, row, &query.probe)
        if state == INVALID:
            return False
        if state == USABLE:
            for side in range(1 + (m.categories > 0)):
                encode_probe(
                    query.probe.parts[side], m.width, s.worst[side * query.probe.part],
                    &query.coded[side],
                )
            query.found.kept = query.found.waiting = query.settled_at = query.floats_until = 0
            query.found.threshold = FLT_MAX
            query.float_span = 8 * CHUNK
            insert_by_category(order, usable, &query.probe)
            usable += 1
        if usable == min(s.group, <Py_ssize_t>GROUP) or row == count - 1:
            if s.sweeps:
                sweep(s, order, usable)
            for i in range(usable):
                conclude(s, &s.queries[i])
            usable = 0
    return True


cdef void conclude(Search *s, Query *query) noexcept nogil:
    cdef Py_ssize_t j, first = 0, place = query.probe.row * s.bench.k
    while first < s.only_count:
        j = min(s.chunk, s.only_count - first)
        admit(&s.entries, &query.probe, s.only + first, j, &query.found, &s.bench)
        first += j
    settle(&s.entries, &query.probe, &query.found, &s.bench, 0)
    for j in range(query.found.kept):
        s.nearest[place + j] = <unsigned int>query.found.best[j]
        s.distances[place + j] = distance_of(query.found.best[j])


cdef void sweep(Search *s, const Probe **order, Py_ssize_t count) noexcept nogil:
    cdef const Probe *by_codes[GROUP]
    cdef const Probe *by_floats[GROUP]
    cdef Py_ssize_t i, coded, floated, size, first = 0
    cdef Query *query
    while first < s.entries.count:
        size = min(s.chunk, s.entries.count - first)
        coded = floated = 0
        for i in range(count):
            query = <Query *>order[i]
            if query.found.waiting > s.patience:
                catch_up(s, query, first)
            if first < query.floats_until:
                by_floats[floated] = order[i]
                floated += 1
            else:
                by_codes[coded] = order[i]
                coded += 1
        i = 0
        while i < coded:
            i += scan_codes(s, by_codes + i, coded - i, first, size)
        i = 0
        while i < floated:
            i += scan_floats(s, by_floats + i, floated - i, first, size)
        first += size


cdef void catch_up(Search *s, Query *query, Py_ssize_t reached) noexcept nogil:
    """Shorten a waiting list, and turn to the floats if the codes have been saving too little."""
    cdef Py_ssize_t taken = settle(&s.entries, &query.probe, &query.found, &s.bench, s.patience // 2)
    if 4 * (taken - 4 * s.bench.k) > reached - query.settled_at and reached > query.floats_until:
        query.floats_until = reached + query.float_span
        query.float_span = min(2 * query.float_span, 64 * CHUNK)
    query.settled_at = max(reached, query.floats_until)


cdef Py_ssize_t scan_codes(
    Search *s, const Probe **probes, Py_ssize_t count, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    """Pass one tile of the probes over a chunk's codes. Returns how many probes that was."""
    cdef Metric m = s.entries.metric
    cdef const CodedPart *parts[CODED_PROBES]
    cdef Py_ssize_t i, side, entry
    count = run_of(probes, count, CODED_PROBES)
    for side in range(1 + (m.categories > 0)):
        for i in range(count):
            parts[i] = &(<Query *>probes[i]).coded[side]
        entry = side * probes[0].part * s.entries.capacity + first
        dot_codes(
            parts, count, s.codes + entry * code_width(m), m.width, padded(size),
            s.quads, s.sums + side * CODED_PROBES * SUMS,
        )
    for i in range(count):
        if m.unit and not m.categories:  # constants, for the commonest space's own loop
            collect(s, Metric(m.width, 0, m.dim, True, 1), <Query *>probes[i], s.sums + i * SUMS, True, first, size)
        else:
            collect(s, m, <Query *>probes[i], s.sums + i * SUMS, True, first, size)
    return count


cdef Py_ssize_t scan_floats(
    Search *s, const Probe **probes, Py_ssize_t count, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    """As `scan_codes`, but the bounds are the distances themselves."""
    cdef Metric m = s.entries.metric
    cdef Py_ssize_t i, side
    count = run_of(probes, count, PROBES)
    for side in range(1 + (m.categories > 0)):
        dot_rows(
            &m, probes, count, side, s.entries.rows + first * m.dim, padded(size),
            <float *>s.sums + side * CODED_PROBES * SUMS, SUMS,
        )
    for i in range(count):
        collect(s, m, <Query *>probes[i], s.sums + i * SUMS, False, first, size)
    return count


cdef inline void collect(
    const Search *s, Metric m, Query *query, const int *sums, bint coded,
    Py_ssize_t first, Py_ssize_t size,
) noexcept nogil:
    """Put on the waiting list each entry of a chunk whose bound is below the threshold.

    One that only equals it would lose the tie, since the k best so far all came earlier.
    """
    cdef Query q = query[0]  # a copy, which the compiler knows that no store below can change
    cdef Py_ssize_t other = q.probe.part * s.entries.capacity, at, j, waiting = q.found.waiting
    cdef const float *scales = s.scales + first
    cdef const float *squares = s.entries.squares + first
    cdef const float *bias = s.entries.bias + first
    cdef const int *category_sums = sums + CODED_PROBES * SUMS
    cdef float bounds[STRIDE]
    cdef f32v dot, category_dot = splat_f32(0), bound
    cdef unsigned int below
    for at from 0 <= at < size by STRIDE:
        below = 0
        for j from 0 <= j < STRIDE by LANES:
            dot = dot_bound(&q.coded[0], sums + at + j, scales + at + j) if coded else load_f32(sums + at + j)
            if m.categories and coded:
                category_dot = dot_bound(&q.coded[1], category_sums + at + j, scales + other + at + j)
            elif m.categories:
                category_dot = load_f32(category_sums + at + j)
            bound = finish(
                m, &q.probe, dot, category_dot, squares + at + j, squares + other + at + j, bias + at + j
            )
            store_f32(bounds + j, bound)
            below |= <unsigned int>greater_bits(splat_f32(q.found.threshold), bound) << j
        if not below:
            continue
        if size - at < STRIDE:
            below &= (1u << (size - at)) - 1
        if below == 0xFFFFFFFFu:
            for j in range(STRIDE):
                q.found.bounds[waiting + j] = bounds[j]
                q.found.entries[waiting + j] = <int>(first + at) + <int>j
            waiting += STRIDE
            continue
        while below:
            j = lowest_bit(below)
            q.found.bounds[waiting], q.found.entries[waiting] = bounds[j], first + at + j
            waiting += 1
            below &= below - 1
    query.found.waiting = waiting

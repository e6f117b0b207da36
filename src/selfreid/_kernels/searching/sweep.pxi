# One search: groups of probes pass over the entries, a cache-sized chunk at a time.

cdef enum:
    CHUNK_BYTES = 128 * 1024  # of codes, at most: half of a small second-level cache
    FEW_ENTRIES = 4096  # up to here, every bound is known before any exact distance is taken
    LIST_BYTES = 4 << 20  # for the waiting lists of a group
    GROUP = 26 * CODED_PROBES  # probes that share one reading of the codes from memory

cdef struct Query:
    Probe probe  # first, so that a pointer to it is a pointer to the query
    CodedPart coded[2]
    Shortlist found
    Py_ssize_t settled_at  # how far the scan had come when the waiting list was last shortened
    bint by_floats  # the codes have been ruling out too little

cdef struct Search:
    Entries entries
    const unsigned char *codes
    const float *scales
    const Code *worst
    const unsigned int *among  # a bit for each entry, or NULL for all
    const int *listed  # or else so few entries that their exact distances are quicker than a sweep
    Py_ssize_t listed_count
    Bench bench
    Py_ssize_t chunk
    Py_ssize_t group
    Py_ssize_t patience  # a longer waiting list is shortened before the next chunk
    Query *queries
    int *quads
    int *sums  # [side][probe of a tile][SUMS]: of codes, or floats when the floats are scanned
    int *nearest  # the results
    float *distances


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return (count + STRIDE - 1) & -STRIDE


cdef inline Py_ssize_t code_width(Metric m) noexcept nogil:
    return (m.width + 3) & ~3


cdef size_t lay_out(Search *s, Py_ssize_t probes, char *memory) noexcept nogil:
    """Size a search's working arrays and place them in `memory`. Returns the bytes they need."""
    cdef Py_ssize_t i, side, k = s.bench.k, count = s.entries.count
    cdef Metric m = s.entries.metric
    cdef Py_ssize_t width = code_width(m), sides = 1 + (m.categories > 0)
    cdef Py_ssize_t segments = segments_in(m.width)
    cdef size_t cursor = <size_t>memory
    cdef Query query
    s.chunk = padded(min(<Py_ssize_t>CHUNK, count, 1 + (CHUNK_BYTES - 1) // (sides * width)))
    # Shortening a list takes k exact distances, which cost more the wider the rows are.
    s.patience = 2 * width + 32 * k + 4 * s.bench.wanted
    if count <= FEW_ENTRIES + 2 * s.patience:
        s.patience = count
    cdef Py_ssize_t room = padded(max(s.patience + s.chunk, min(<Py_ssize_t>CHUNK, count))) + STRIDE
    s.group = CODED_PROBES * sides
    if s.patience < count or count * width > 8 * CHUNK_BYTES:
        s.group *= max(1, min(<Py_ssize_t>GROUP, LIST_BYTES // (8 * room)) // s.group)
    s.group = min(s.group, probes)
    s.bench.slots = 4 * k + 256 if s.entries.owners else 0
    s.bench.limits = <float *>carve(&cursor, s.bench.slots * sizeof(float))
    s.bench.seen = <int *>carve(&cursor, s.bench.slots * sizeof(int))
    s.bench.chosen = <int *>carve(&cursor, room * sizeof(int))
    s.bench.ranks = <Rank *>carve(&cursor, (room + k) * sizeof(Rank))
    s.bench.spare = <Rank *>carve(&cursor, (room + k) * sizeof(Rank))
    s.sums = <int *>carve(&cursor, sides * CODED_PROBES * SUMS * sizeof(int))
    s.quads = <int *>carve(&cursor, CODED_PROBES * segments * SEGMENT)
    s.nearest = <int *>carve(&cursor, probes * k * sizeof(int))
    s.distances = <float *>carve(&cursor, probes * k * sizeof(float))
    s.queries = <Query *>carve(&cursor, s.group * sizeof(Query))
    for i in range(s.group):
        for side in range(sides):
            query.coded[side].codes = <signed char *>carve(&cursor, width + SEGMENT)
            query.coded[side].starts = <int *>carve(&cursor, segments * sizeof(int))
        query.found.best = <Rank *>carve(&cursor, k * sizeof(Rank))
        query.found.bounds = <float *>carve(&cursor, room * sizeof(float))
        query.found.entries = <int *>carve(&cursor, room * sizeof(int))
        if memory:
            s.queries[i] = query
    return cursor - <size_t>memory + 64


cdef char *carry_out(
    Search *s, const float *probes, Py_ssize_t count, Py_ssize_t apart, bint brief
) except? NULL:
    """`run` in new memory, which holds the results until the caller frees it. NULL if it fails.

    A `brief` search keeps the GIL.
    """
    cdef char *memory = <char *>malloc(lay_out(s, count, NULL))
    cdef bint valid
    if not memory:
        raise MemoryError
    lay_out(s, count, memory)
    if brief:
        valid = run(s, probes, count, apart)
    else:
        with nogil:
            valid = run(s, probes, count, apart)
    if valid:
        return memory
    free(memory)
    return NULL


cdef bint run(Search *s, const float *probes, Py_ssize_t count, Py_ssize_t apart) noexcept nogil:
    """Fill the results, for probes that start `apart` floats apart. False if one is invalid."""
    cdef const Probe *order[GROUP]
    cdef Metric m = s.entries.metric
    cdef Query *query
    cdef Py_ssize_t row, i, side, usable = 0, k = s.bench.k
    cdef int state
    for i in range(count * k):
        s.nearest[i], s.distances[i] = NONE, INFINITY
    for row in range(count):
        query = &s.queries[usable]
        state = read_probe(&m, probes + row * apart, row, &query.probe)
        if state == INVALID:
            return False
        if state == USABLE:
            for side in range(0 if s.listed else 1 + (m.categories > 0)):
                encode_probe(
                    query.probe.parts[side], m.width, s.worst[side * query.probe.part],
                    &query.coded[side],
                )
            query.found.kept = query.found.waiting = query.settled_at = 0
            query.found.threshold = FLT_MAX
            query.by_floats = False
            insert_by_category(order, usable, &query.probe)
            usable += 1
        if usable == s.group or row == count - 1:
            if not s.listed:
                sweep(s, order, usable)
            for i in range(usable):
                conclude(s, &s.queries[i])
            usable = 0
    return True


cdef void conclude(Search *s, Query *query) noexcept nogil:
    cdef Py_ssize_t j, count, place = query.probe.row * s.bench.k
    for j from 0 <= j < s.listed_count by CHUNK:
        count = min(<Py_ssize_t>CHUNK, s.listed_count - j)
        admit(&s.entries, &query.probe, s.listed + j, count, &query.found, &s.bench)
    settle(&s.entries, &query.probe, &query.found, &s.bench, 0)
    for j in range(query.found.kept):
        s.nearest[place + j] = <unsigned int>query.found.best[j]
        s.distances[place + j] = distance_of(query.found.best[j])


cdef inline unsigned int chosen_bits(const Search *s, Py_ssize_t first) noexcept nogil:
    """Which of the STRIDE entries from `first` on exist, and are to be searched."""
    cdef unsigned int bits = s.among[<size_t>first // STRIDE] if s.among else 0xFFFFFFFFu
    cdef Py_ssize_t left = s.entries.count - first
    return bits if left >= STRIDE else bits & (1u << left) - 1


cdef void sweep(Search *s, const Probe **order, Py_ssize_t count) noexcept nogil:
    cdef const Probe *by_codes[GROUP]
    cdef const Probe *by_floats[GROUP]
    cdef Py_ssize_t i, coded, floated, stop, first = 0, piece = padded(s.chunk // 4)
    while first < s.entries.count:
        stop = min(first + s.chunk, s.entries.count)
        coded = floated = 0
        for i in range(count):
            if prepare(s, order + i, first):
                by_floats[floated] = order[i]
                floated += 1
            else:
                by_codes[coded] = order[i]
                coded += 1
        i = 0
        while i < coded:
            i += scan_codes(s, by_codes + i, coded - i, first, stop - first)
        if floated == 1:
            scan_floats(s, by_floats, 1, first, stop - first)
        while floated > 1 and first < stop:  # in pieces that stay in the cache
            i = 0
            while i < floated:
                i += scan_floats(s, by_floats + i, floated - i, first, min(piece, stop - first))
            first += piece
        first = stop


cdef inline bint prepare(Search *s, const Probe **probe, Py_ssize_t first) noexcept nogil:
    """Make room on a probe's waiting list for a chunk. Returns whether to scan its floats."""
    cdef Query *query = <Query *>probe[0]
    cdef Py_ssize_t waiting, taken
    if query.found.waiting > s.patience:
        taken = settle(&s.entries, &query.probe, &query.found, &s.bench, s.patience // 2)
        query.by_floats |= 4 * (taken - 2 * s.bench.wanted) > first - query.settled_at
        query.settled_at = first
    if query.by_floats:  # see what the codes of a few entries would let through
        waiting = query.found.waiting
        scan_codes(s, probe, 1, first, STRIDE)
        query.by_floats = 4 * (query.found.waiting - waiting) > STRIDE
        query.found.waiting = waiting
    return query.by_floats


cdef Py_ssize_t scan_codes(
    Search *s, const Probe **probes, Py_ssize_t count, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    """Pass one tile of the probes over a chunk's codes. Returns how many probes that was."""
    cdef Metric m = s.entries.metric
    cdef Metric plain = Metric(m.width, 0, m.dim, True, 1)  # constants, for a loop of its own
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
        if m.unit and not m.categories:
            collect(s, plain, <Query *>probes[i], s.sums + i * SUMS, True, first, size)
        else:
            collect(s, m, <Query *>probes[i], s.sums + i * SUMS, True, first, size)
    return count


cdef Py_ssize_t scan_floats(
    Search *s, const Probe **probes, Py_ssize_t count, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    """As `scan_codes`, but the bounds are the distances themselves."""
    cdef Metric m = s.entries.metric
    cdef Py_ssize_t i, side
    cdef float *dots
    count = run_of(probes, count, PROBES)
    for side in range(1 + (m.categories > 0)):
        dots = <float *>s.sums + side * CODED_PROBES * SUMS
        dot_rows(&m, probes, count, side, s.entries.rows + first * m.dim, size, dots, SUMS)
        for i in range(count if size % STRIDE else 0):  # no stale sum may be read as NaN
            memset(dots + i * SUMS + size, 0, (padded(size) - size) * sizeof(float))
    for i in range(count):
        collect(s, m, <Query *>probes[i], s.sums + i * SUMS, False, first, size)
    return count


cdef inline void collect(
    const Search *s, Metric m, Query *query, int *sums, bint coded,
    Py_ssize_t first, Py_ssize_t size,
) noexcept nogil:
    """Turn a chunk's sums into bounds, in place, and let those below the threshold wait.

    One that only equals it would lose the tie, since the k best so far all came earlier.
    """
    cdef Query q = query[0]  # a copy, which the compiler knows that no store below can change
    cdef Py_ssize_t other = q.probe.part * s.entries.capacity, at, i, j
    cdef const float *scales = s.scales + first
    cdef const float *squares = s.entries.squares + first
    cdef const float *bias = s.entries.bias + first
    cdef const int *other_sums = sums + CODED_PROBES * SUMS * (m.categories > 0)
    cdef unsigned int promising = 0  # a bit for each stride, since a branch would be mispredicted
    cdef f32v dot, other_dot, bound, least, threshold = splat_f32(q.found.threshold)
    for at from 0 <= at < size by STRIDE:
        least = threshold
        for i from 0 <= i < STRIDE by LANES:
            j = at + i
            dot, other_dot = load_f32(sums + j), load_f32(other_sums + j)
            if coded:
                dot = dot_bound(&q.coded[0], sums + j, scales + j)
                other_dot = dot_bound(&q.coded[1], other_sums + j, scales + other + j)
            bound = finish(m, &q.probe, dot, other_dot, squares + j, squares + other + j, bias + j)
            store_f32(sums + j, bound)
            least = min_f32(least, bound) if i else bound
        promising |= <unsigned int>(greater_bits(threshold, least) != 0) << <size_t>at // STRIDE
    if promising:
        enlist(s, &query.found, <float *>sums, first, promising)


cdef void enlist(
    const Search *s, Shortlist *found, const float *bounds, Py_ssize_t first, unsigned int strides
) noexcept nogil:
    """Add the entries with a bound below the threshold, in these strides of a chunk."""
    cdef int *entries = found.entries + found.waiting
    cdef float *waiting = found.bounds + found.waiting
    cdef f32v threshold = splat_f32(found.threshold)
    cdef Py_ssize_t i, j, count = 0
    cdef unsigned int below, chosen
    cdef int at
    while strides:
        at = lowest_bit(strides) * STRIDE
        strides &= strides - 1
        chosen = chosen_bits(s, first + at)
        for j from 0 <= j < STRIDE by LANES:
            below = greater_bits(threshold, load_f32(bounds + at + j))
            count += list_lanes(below & chosen >> j, first + at + j, entries + count)
    if count and entries[count - 1] == first + count - 1:
        memcpy(waiting, bounds, count * sizeof(float))
    else:
        for i in range(count):
            waiting[i] = bounds[entries[i] - first]
    found.waiting += count

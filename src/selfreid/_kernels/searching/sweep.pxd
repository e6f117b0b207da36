# One search: groups of probes pass over the entries, a cache-sized chunk at a time.

from libc.float cimport FLT_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from selfreid._kernels.arrays cimport View, carve, row
from selfreid._kernels.searching.codes cimport (
    CHUNK, CODED_PROBES, SEGMENT, SUMS, Code, CodedPart, code_width, dot_bound, dot_codes,
    encode_probe, segments_in,
)
from selfreid._kernels.searching.metric cimport (
    INVALID, USABLE, Metric, Probe, dot_rows, finish, read_probe, sides_of,
)
from selfreid._kernels.searching.shortlist cimport (
    NONE, STRIDE, Entries, Rank, Scratch, Shortlist, admit, distance_of, padded, settle,
)
from selfreid._kernels.simd cimport (
    LANES, f32v, greater_bits, load_f32, lowest_bit, min_f32, splat_f32, store_f32, store_places,
)

cdef enum:
    CHUNK_BYTES = 128 * 1024  # of codes, at most: half of a small second-level cache
    FEW_ENTRIES = 4096  # up to here, every bound is known before any exact distance is taken
    LIST_BYTES = 4 << 20  # for the waiting lists of a group
    GROUP = 26 * CODED_PROBES  # probes that share one reading of the codes from memory

cdef struct Query:
    Probe probe
    CodedPart coded[2]
    Shortlist found
    Py_ssize_t settled_at  # how far the scan had come when the waiting list was last shortened
    bint by_floats  # the codes have been ruling out too little

cdef struct Search:
    Entries entries
    const unsigned char *codes
    const float *scales
    const Code *worst
    const int *listed  # the only entries to search, by their exact distances; or NULL for all
    Py_ssize_t listed_count
    Scratch scratch
    Py_ssize_t chunk
    Py_ssize_t group
    Py_ssize_t patience  # a longer waiting list is shortened before the next chunk
    Query *queries
    int *quads
    int *sums  # [side][probe of a tile][SUMS]: of codes, or floats when the floats are scanned
    int64_t *nearest  # the results
    float *distances


cdef inline size_t lay_out(Search *s, Py_ssize_t probes, char *memory) noexcept nogil:
    """Size a search's working arrays and place them in `memory`. Returns the bytes they need."""
    cdef Py_ssize_t i, side, k = s.scratch.k, count = s.entries.count
    cdef Metric m = s.entries.metric
    cdef Py_ssize_t width = code_width(m.width), sides = sides_of(m)
    cdef Py_ssize_t segments = segments_in(m.width)
    cdef size_t cursor = <size_t>memory
    cdef Query query
    s.chunk = padded(min(<Py_ssize_t>CHUNK, count, 1 + (CHUNK_BYTES - 1) // (sides * width)))
    # Shortening a list takes k exact distances, which cost more the wider the rows are.
    s.patience = 2 * width + 32 * k + 4 * s.scratch.wanted
    if count <= FEW_ENTRIES + 2 * s.patience:
        s.patience = count
    cdef Py_ssize_t room = padded(max(s.patience + s.chunk, min(<Py_ssize_t>CHUNK, count))) + STRIDE
    s.group = CODED_PROBES
    if s.patience < count or count * width > 8 * CHUNK_BYTES:
        s.group *= max(1, min(<Py_ssize_t>GROUP, LIST_BYTES // (8 * room)) // s.group)
    s.group = min(s.group, probes)
    s.scratch.slots = 4 * k + 256 if s.entries.owners else 0
    s.scratch.limits = <float *>carve(&cursor, s.scratch.slots * sizeof(float))
    s.scratch.seen = <int *>carve(&cursor, s.scratch.slots * sizeof(int))
    s.scratch.chosen = <int *>carve(&cursor, room * sizeof(int))
    s.scratch.ranks = <Rank *>carve(&cursor, (room + k) * sizeof(Rank))
    s.scratch.spare = <Rank *>carve(&cursor, (room + k) * sizeof(Rank))
    s.sums = <int *>carve(&cursor, sides * CODED_PROBES * SUMS * sizeof(int))
    s.quads = <int *>carve(&cursor, CODED_PROBES * segments * SEGMENT)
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
    return cursor - <size_t>memory


cdef inline bint run(Search *s, const View *probes) noexcept nogil:
    """Fill the results. False if a probe is invalid."""
    cdef Metric m = s.entries.metric
    cdef Query *query
    cdef Py_ssize_t number, i, side, usable = 0, count = probes.shape[0]
    cdef int state
    for i in range(count * s.scratch.k):
        s.nearest[i], s.distances[i] = NONE, INFINITY
    for number in range(count):
        query = &s.queries[usable]
        state = read_probe(&m, <float *>row(probes, number), number, &query.probe)
        if state == INVALID:
            return False
        if state == USABLE:
            for side in range(0 if s.listed else sides_of(m)):
                encode_probe(
                    query.probe.sides[side], m.width, s.worst[side * m.part], &query.coded[side]
                )
            query.found.kept = query.found.waiting = query.settled_at = 0
            query.found.threshold = FLT_MAX
            query.by_floats = False
            usable += 1
        if usable == s.group or number == count - 1:
            if not s.listed:
                sweep(s, usable)
            for i in range(usable):
                conclude(s, &s.queries[i])
            usable = 0
    return True


cdef inline void conclude(Search *s, Query *query) noexcept nogil:
    cdef Py_ssize_t j, count, place = query.probe.row * s.scratch.k
    for j from 0 <= j < s.listed_count by CHUNK:
        count = min(<Py_ssize_t>CHUNK, s.listed_count - j)
        admit(&s.entries, &query.probe, s.listed + j, count, &query.found, &s.scratch)
    settle(&s.entries, &query.probe, &query.found, &s.scratch, 0)
    for j in range(query.found.kept):
        s.nearest[place + j] = <unsigned int>query.found.best[j]
        s.distances[place + j] = distance_of(query.found.best[j])


cdef inline void sweep(Search *s, Py_ssize_t count) noexcept nogil:
    cdef Query *by_codes[GROUP]
    cdef Py_ssize_t i, coded, size, first = 0
    while first < s.entries.count:
        size, coded = min(s.chunk, s.entries.count - first), 0
        for i in range(count):
            if prepare(s, &s.queries[i], first):
                scan_floats(s, &s.queries[i], first, size)
            else:
                by_codes[coded] = &s.queries[i]
                coded += 1
        for i from 0 <= i < coded by CODED_PROBES:
            scan_codes(s, by_codes + i, min(<Py_ssize_t>CODED_PROBES, coded - i), first, size)
        first += size


cdef inline bint prepare(Search *s, Query *query, Py_ssize_t first) noexcept nogil:
    """Make room on a probe's waiting list for a chunk. Returns whether to scan its floats."""
    cdef Py_ssize_t waiting, taken
    if query.found.waiting > s.patience:
        taken = settle(&s.entries, &query.probe, &query.found, &s.scratch, s.patience // 2)
        query.by_floats |= 4 * (taken - 2 * s.scratch.wanted) > first - query.settled_at
        query.settled_at = first
    if query.by_floats:  # see what the codes of a few entries would let through
        waiting = query.found.waiting
        scan_codes(s, &query, 1, first, STRIDE)
        query.by_floats = 4 * (query.found.waiting - waiting) > STRIDE
        query.found.waiting = waiting
    return query.by_floats


cdef inline void scan_codes(
    Search *s, Query **queries, Py_ssize_t count, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    """Pass one tile of the probes over a chunk's codes."""
    cdef Metric m = s.entries.metric
    cdef Metric plain = Metric(m.width, 1, 0, m.dim, True, 1)  # constants, for a loop of its own
    cdef const CodedPart *parts[CODED_PROBES]
    cdef Py_ssize_t i, side, entry
    for side in range(sides_of(m)):
        for i in range(count):
            parts[i] = &queries[i].coded[side]
        entry = side * m.part * s.entries.capacity + first
        dot_codes(
            parts, count, s.codes + entry * code_width(m.width), m.width, padded(size),
            s.quads, s.sums + side * CODED_PROBES * SUMS,
        )
    for i in range(count):
        if m.unit and not m.part:
            collect(s, plain, queries[i], s.sums + i * SUMS, True, first, size)
        else:
            collect(s, m, queries[i], s.sums + i * SUMS, True, first, size)


cdef inline void scan_floats(
    Search *s, Query *query, Py_ssize_t first, Py_ssize_t size
) noexcept nogil:
    """As `scan_codes` for one probe, but the bounds are the distances themselves."""
    cdef Metric m = s.entries.metric
    cdef int side
    cdef float *dots
    for side in range(sides_of(m)):
        dots = <float *>s.sums + side * CODED_PROBES * SUMS
        dot_rows(&m, &query.probe, 1, side, s.entries.rows + first * m.dim, size, dots, SUMS)
        memset(dots + size, 0, (padded(size) - size) * sizeof(float))  # no stale sum may be NaN
    collect(s, m, query, s.sums, False, first, size)


cdef inline void collect(
    const Search *s, Metric m, Query *query, int *sums, bint coded,
    Py_ssize_t first, Py_ssize_t size,
) noexcept nogil:
    """Turn a chunk's sums into bounds, in place, and let those below the threshold wait.

    One that only equals it would lose the tie, since the k best so far all came earlier.
    """
    cdef Query q = query[0]  # a copy, which the compiler knows that no store below can change
    cdef Py_ssize_t other = m.part * s.entries.capacity, at, i, j
    cdef const float *scales = s.scales + first
    cdef const float *squares = s.entries.squares + first
    cdef const float *bias = s.entries.bias + first
    cdef const int *other_sums = sums + CODED_PROBES * SUMS * (m.part > 0)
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


cdef inline void enlist(
    const Search *s, Shortlist *found, const float *bounds, Py_ssize_t first, unsigned int strides
) noexcept nogil:
    """Add the entries with a bound below the threshold, in these strides of a chunk."""
    cdef int *entries = found.entries + found.waiting
    cdef float *waiting = found.bounds + found.waiting
    cdef f32v threshold = splat_f32(found.threshold)
    cdef Py_ssize_t i, j, count = 0
    cdef unsigned int below
    cdef uint64_t real  # a bit for each entry of the stride that is not padding
    cdef int at
    while strides:
        at = lowest_bit(strides) * STRIDE
        strides &= strides - 1
        real = ~<uint64_t>0 >> max(64 - (s.entries.count - first - at), 0)
        for j from 0 <= j < STRIDE by LANES:
            below = greater_bits(threshold, load_f32(bounds + at + j))
            count += store_places(entries + count, below & real >> j, first + at + j)
    if count and entries[count - 1] == first + count - 1:
        memcpy(waiting, bounds, count * sizeof(float))
    else:
        for i in range(count):
            waiting[i] = bounds[entries[i] - first]
    found.waiting += count

# One probe's k best keys so far, and the entries that could still join them.
#
# An entry waits with a lower bound on its distance. Its exact distance is taken as late as
# possible and most promising first, by when the k-th best has ruled most of the others out.

cdef enum:
    STRIDE = 32  # bounds compared for each branch; arrays are padded to a multiple of this
    SHORT_RUN = 128
    CACHED_FLOATS = 1 << 18  # in a larger gallery, rows are fetched ahead of their turn

# The distance's bits, made to sort as integers, above the entry: ties go to the earlier entry.
ctypedef unsigned long long Rank

# The entries as a search sees them. `bias` is -inf for one that is removed or filtered out.
cdef struct Entries:
    Metric metric
    Py_ssize_t count
    Py_ssize_t capacity
    const float *rows
    const float *squares  # [part * capacity + entry]
    const float *bias
    const int *owners  # equal for entries of one key; NULL if no key has two

cdef struct Shortlist:
    Rank *best  # ascending, one for each key
    Py_ssize_t kept
    float threshold  # the k-th best distance; FLT_MAX until there are k
    float *bounds
    int *entries
    Py_ssize_t waiting

# Working memory that the probes of one search share. All but `seen` hold k plus a waiting list.
cdef struct Bench:
    Py_ssize_t k
    Py_ssize_t wanted  # a guess at how many of the nearest entries it takes to find k keys
    int *chosen
    Rank *ranks
    Rank *spare
    int *seen  # a hash set of owners, of `slots` >= 2 k
    Py_ssize_t slots


cdef inline Rank rank_of(float distance, int entry) noexcept nogil:
    cdef unsigned int bits
    memcpy(&bits, &distance, 4)
    bits ^= <unsigned int>(<int>bits >> 31) | 0x80000000u
    return <Rank>bits << 32 | <unsigned int>entry


cdef inline float distance_of(Rank rank) noexcept nogil:
    cdef unsigned int bits = rank >> 32
    cdef float distance
    bits ^= <unsigned int>(<int>~bits >> 31) | 0x80000000u
    memcpy(&distance, &bits, 4)
    return distance


cdef inline void merge(
    const Rank *a, const Rank *a_end, const Rank *b, const Rank *b_end, Rank *out
) noexcept nogil:
    cdef Rank x, y
    while a < a_end and b < b_end:  # no branch on the comparison, which is a coin toss
        x, y = a[0], b[0]
        out[0] = min(x, y)
        out += 1
        a += x <= y
        b += x > y
    if a == a_end:
        a, a_end = b, b_end
    memcpy(out, a, (a_end - a) * sizeof(Rank))


cdef Rank *sort_ranks(Rank *ranks, Rank *spare, Py_ssize_t count) noexcept nogil:
    """Sort ranks whose entries ascend, and return whichever of the two arrays holds the result."""
    cdef Py_ssize_t first, middle, stop, run = SHORT_RUN
    for first from 0 <= first < count by SHORT_RUN:
        sort_short_run(ranks + first, min(run, count - first), spare + first)
    while run < count:
        first = 0
        while first < count:
            middle, stop = min(first + run, count), min(first + 2 * run, count)
            merge(spare + first, spare + middle, spare + middle, spare + stop, ranks + first)
            first = stop
        ranks, spare = spare, ranks
        run *= 2
    return spare


cdef inline void sort_short_run(const Rank *ranks, Py_ssize_t count, Rank *out) noexcept nogil:
    """A rank's place is the number of smaller distances: quadratic, but with no branch to miss."""
    cdef int distances[SHORT_RUN]
    cdef int places[SHORT_RUN]
    cdef unsigned char ties[SHORT_RUN]
    cdef i32v low, high, other, low_places, high_places
    cdef Py_ssize_t i, first
    memset(ties, 0, SHORT_RUN)
    for i in range(count):
        distances[i] = <int>(ranks[i] >> 32 ^ 0x80000000u)
    for first from 0 <= first < count by 2 * LANES:
        low, high = load_i32(distances + first), load_i32(distances + first + LANES)
        low_places = high_places = splat_i32(0)
        for i in range(count):
            other = splat_i32(distances[i])
            low_places -= greater_i32(low, other)
            high_places -= greater_i32(high, other)
        store_i32(places + first, low_places)
        store_i32(places + first + LANES, high_places)
    for i in range(count):
        out[places[i] + ties[places[i]]] = ranks[i]
        ties[places[i]] += 1


cdef Py_ssize_t best_of_each_run(Rank *ranks, Py_ssize_t count, const int *owners) noexcept nogil:
    """Keep one of each run of a key's entries, such as a track's frames, to save sorting them."""
    cdef Py_ssize_t i, last = 0
    for i in range(1, count):
        if owners[<unsigned int>ranks[i]] == owners[<unsigned int>ranks[last]]:
            ranks[last] = min(ranks[last], ranks[i])
        else:
            last += 1
            ranks[last] = ranks[i]
    return last + 1


cdef Py_ssize_t first_of_each_key(
    const Rank *ranks, Py_ssize_t count, const int *owners, Bench *bench, Rank *out
) noexcept nogil:
    cdef Py_ssize_t i, slot, kept = 0
    cdef int owner
    memset(bench.seen, -1, bench.slots * sizeof(int))
    for i in range(count):
        owner = owners[<unsigned int>ranks[i]]
        slot = slot_of(owner, bench.slots)
        while bench.seen[slot] != -1 and bench.seen[slot] != owner:
            slot = next_slot(slot, bench.slots)
        if bench.seen[slot] == -1:
            bench.seen[slot] = owner
            out[kept] = ranks[i]
            kept += 1
            if kept == bench.k:
                break
    return kept


cdef void admit(
    const Entries *entries, const Probe *probe, const int *chosen, Py_ssize_t count,
    Shortlist *found, Bench *bench,
) noexcept nogil:
    """Take the exact distances to the `chosen` entries, which ascend, and keep the k best keys."""
    cdef Metric m = entries.metric
    cdef const float *items[ITEMS]
    cdef float dots[2][LANES]
    cdef float squares[2][LANES]
    cdef float bias[LANES]
    cdef float distances[LANES]
    cdef int group[LANES]
    cdef Py_ssize_t first, side, part, i, j, fresh = 0, sides = 1 + (m.categories > 0)
    for first from 0 <= first < count by LANES:
        for j in range(LANES):
            group[j] = chosen[min(first + j, count - 1)]
            bias[j] = entries.bias[group[j]]
        if entries.count * m.dim > CACHED_FLOATS:
            for j in range(first + LANES if first else 0, min(first + 2 * LANES, count)):
                for side in range(sides):
                    items[0] = entries.rows + chosen[j] * m.dim + side * probe.part * m.width
                    for i in range(0, min(m.width, 128), 16):
                        prefetch(items[0] + i)
        for side in range(sides):
            part = side * probe.part
            if not m.unit:
                for j in range(LANES):
                    squares[side][j] = entries.squares[part * entries.capacity + group[j]]
            for i from 0 <= i < LANES by ITEMS:
                for j in range(ITEMS):
                    items[j] = entries.rows + group[i + j] * m.dim + part * m.width
                dot_tile(&probe.parts[side], 1, items, m.width, &dots[side][i], 0)
        store_f32(distances, finish(
            m, probe, load_f32(dots[0]), load_f32(dots[sides - 1]), squares[0], squares[1], bias
        ))
        for j in range(min(<Py_ssize_t>LANES, count - first)):
            bench.ranks[fresh] = rank_of(distances[j], group[j])
            fresh += distances[j] <= found.threshold
    if not fresh:
        return
    if entries.owners:
        fresh = best_of_each_run(bench.ranks, fresh, entries.owners)
    cdef Rank *ranks = sort_ranks(bench.ranks, bench.spare, fresh)
    cdef Rank *merged = bench.spare if ranks == bench.ranks else bench.ranks
    merge(found.best, found.best + found.kept, ranks, ranks + fresh, merged)
    count = found.kept + fresh
    if entries.owners:
        found.kept = first_of_each_key(merged, count, entries.owners, bench, found.best)
    else:
        found.kept = min(count, bench.k)
        memcpy(found.best, merged, found.kept * sizeof(Rank))
    if found.kept == bench.k:
        found.threshold = distance_of(found.best[bench.k - 1])


cdef inline Py_ssize_t list_bits(unsigned int bits, int first, int *out) noexcept nogil:
    """Write `first` plus the place of each set bit, and up to three more numbers. Returns how many.

    They are written four at a time, since a loop that ends after a random count is mispredicted.
    """
    cdef Py_ssize_t count = count_bits(bits)
    cdef int j
    if count == STRIDE:
        for j in range(STRIDE):
            out[j] = first + j
        return count
    while True:
        for j in range(4):
            out[j] = first + lowest_bit(bits | 1ULL << 32)
            bits &= bits - 1
        if not bits:
            return count
        out += 4


cdef inline Py_ssize_t places_within(const Shortlist *found, float limit, int *out) noexcept nogil:
    """Where on the padded waiting list the bounds of at most `limit` are."""
    cdef const float *bounds = found.bounds
    cdef f32v limits = splat_f32(limit)
    cdef Py_ssize_t first, j, count = 0, waiting = found.waiting
    cdef unsigned int over
    for first from 0 <= first < waiting by STRIDE:
        over = 0
        for j from 0 <= j < STRIDE by LANES:
            over |= <unsigned int>greater_bits(load_f32(bounds + first + j), limits) << j
        count += list_bits(~over, first, out + count)
    return count


cdef float cut_for(const Shortlist *found, Py_ssize_t quota, float *minima) noexcept nogil:
    """A limit that somewhat more than `quota` bounds are within. Only speed depends on how near.

    It is found by bisection, among the minima of a few times `quota` interleaved groups.
    """
    cdef Py_ssize_t groups = padded(min(3 * quota, found.waiting)), first, i, within
    cdef float lanes[2][LANES]
    cdef float middle, low = FLT_MAX, high = -FLT_MAX
    cdef f32v least, lows = splat_f32(low), highs = splat_f32(high)
    cdef int count
    for first from 0 <= first < groups by LANES:
        least, i = load_f32(found.bounds + first), first + groups
        while i < found.waiting:
            least = min_f32(least, load_f32(found.bounds + i))
            i += groups
        store_f32(minima + first, least)
        lows = min_f32(lows, least)
        if first + LANES <= found.waiting:  # past that is padding
            highs = max_f32(highs, least)
    store_f32(lanes[0], lows)
    store_f32(lanes[1], highs)
    for i in range(LANES):
        low, high = min(low, lanes[0][i]), max(high, lanes[1][i])
    for _ in range(20):
        middle = (low + high) / 2
        count = 0
        for i in range(groups):
            count += minima[i] <= middle
        if count < quota:
            low = middle
        else:
            high = middle
            if count <= quota + quota // 4:
                break
    return high


cdef Py_ssize_t settle(
    const Entries *entries, const Probe *probe, Shortlist *found, Bench *bench, Py_ssize_t leave
) noexcept nogil:
    """Shorten the waiting list to at most `leave`. Returns how many exact distances that took."""
    cdef Py_ssize_t i, place, count, taken = 0, quota = bench.wanted
    cdef float cut
    while found.waiting > leave:
        for i in range(found.waiting, padded(found.waiting)):
            found.bounds[i] = INFINITY
        cut = found.threshold
        if found.waiting > 2 * quota + LANES:
            cut = min(cut, cut_for(found, quota, <float *>bench.chosen))
        count = places_within(found, cut, bench.chosen)
        for i in range(count):
            place = bench.chosen[i]
            bench.chosen[i] = found.entries[place]
            found.bounds[place] = INFINITY
        admit(entries, probe, bench.chosen, count, found, bench)
        taken += count
        found.waiting = places_within(found, found.threshold, bench.chosen)
        for i in range(found.waiting):
            found.bounds[i] = found.bounds[bench.chosen[i]]
            found.entries[i] = found.entries[bench.chosen[i]]
        quota = min(4 * quota, found.waiting)
    return taken

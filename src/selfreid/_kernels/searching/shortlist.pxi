# One probe's k best keys so far, and the entries that could still join them.
#
# An entry waits with a lower bound on its distance. Its exact distance is taken as late as
# possible and most promising first, by when the k-th best has ruled most of the others out.

cdef enum:
    STRIDE = 32  # bounds compared for each branch; arrays are padded to a multiple of this
    ALL_LANES = (1 << LANES) - 1
    CACHED_FLOATS = 1 << 18  # in a larger gallery, rows are fetched ahead of their turn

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
    bint crowded  # keys have so many entries that most can be ruled out by others of their own
    int *chosen
    Rank *ranks
    Rank *spare
    int *seen  # a hash set of owners, of `slots` >= 2 k
    float *limits  # by slot, for `best_of_their_keys`
    Py_ssize_t slots


# For each set of lanes, as bits: their numbers, and how many they are.
cdef short LANE_PLACES[ALL_LANES + 1][LANES]
cdef unsigned char LANE_COUNTS[ALL_LANES + 1]


cdef void tabulate_lanes() noexcept:
    cdef int lanes, lane
    for lanes in range(ALL_LANES + 1):
        for lane in range(LANES):
            if lanes >> lane & 1:
                LANE_PLACES[lanes][LANE_COUNTS[lanes]] = lane
                LANE_COUNTS[lanes] += 1


tabulate_lanes()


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
    """Take the exact distances to the `chosen` entries, and keep the k best keys."""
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


cdef inline Py_ssize_t list_lanes(unsigned int lanes, int first, int *out) noexcept nogil:
    """Write `first` plus the place of each of LANES bits that is set. Returns how many.

    A whole vector is written, since a loop that ends after a random count is mispredicted.
    """
    store_i32(out, widen_i16(LANE_PLACES[lanes]) + splat_i32(first))
    return LANE_COUNTS[lanes]


cdef inline Py_ssize_t places_within(const Shortlist *found, float limit, int *out) noexcept nogil:
    """Where on the padded waiting list the bounds of at most `limit` are."""
    cdef const float *bounds = found.bounds
    cdef f32v limits = splat_f32(limit)
    cdef Py_ssize_t first, j, count = 0, waiting = found.waiting
    cdef unsigned int over
    for first from 0 <= first < waiting by STRIDE:
        for j from 0 <= j < STRIDE by LANES:
            over = greater_bits(load_f32(bounds + first + j), limits)
            count += list_lanes(over ^ ALL_LANES, first + j, out + count)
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


cdef inline void note_key(Bench *bench, int owner, float distance) noexcept nogil:
    cdef Py_ssize_t slot = slot_of(owner, bench.slots)
    if bench.seen[slot] == NONE:
        bench.seen[slot], bench.limits[slot] = owner, distance
    elif bench.seen[slot] == owner:
        bench.limits[slot] = min(bench.limits[slot], distance)


cdef Py_ssize_t best_of_their_keys(
    const Shortlist *found, const int *owners, Bench *bench, Py_ssize_t count, bint by_bounds
) noexcept nogil:
    """Keep those of the `count` chosen places whose bounds are within their own key's limit.

    That is the key's best distance so far or, `by_bounds`, its least bound among the chosen. A key
    whose slot is taken has no limit, which only costs time.
    """
    cdef Py_ssize_t i, slot, kept = 0
    cdef int place, owner
    memset(bench.seen, NONE, bench.slots * sizeof(int))
    for i in range(count if by_bounds else 0):
        place = bench.chosen[i]
        note_key(bench, owners[found.entries[place]], found.bounds[place])
    for i in range(0 if by_bounds else found.kept):
        note_key(bench, owners[<unsigned int>found.best[i]], distance_of(found.best[i]))
    for i in range(count):
        place = bench.chosen[kept] = bench.chosen[i]
        owner = owners[found.entries[place]]
        slot = slot_of(owner, bench.slots)
        kept += bench.seen[slot] != owner or found.bounds[place] <= bench.limits[slot]
    return kept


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
        if bench.crowded and not taken:  # one entry of each key sets the limits for the others
            count = best_of_their_keys(found, entries.owners, bench, count, True)
        for i in range(count):
            place = bench.chosen[i]
            bench.chosen[i] = found.entries[place]
            found.bounds[place] = INFINITY
        admit(entries, probe, bench.chosen, count, found, bench)
        taken += count
        found.waiting = places_within(found, found.threshold, bench.chosen)
        if bench.crowded:
            found.waiting = best_of_their_keys(found, entries.owners, bench, found.waiting, False)
        for i in range(found.waiting):
            found.bounds[i] = found.bounds[bench.chosen[i]]
            found.entries[i] = found.entries[bench.chosen[i]]
        quota = min(4 * quota, found.waiting)
    return taken

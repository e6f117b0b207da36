# One probe's k best keys so far, and the entries that could still join them.
#
# An entry waits with a lower bound on its distance. Its exact distance is taken as late as
# possible and most promising first, by when the k-th best has ruled most of the others out.

from libc.float cimport FLT_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from selfreid._kernels.searching.metric cimport ITEMS, Metric, Probe, dot_tile, finish, sides_of
from selfreid._kernels.simd cimport (
    LANES, f32v, greater_bits, load_f32, max_f32, min_f32, prefetch, splat_f32, store_f32,
    store_places,
)
from selfreid._kernels.sorting cimport merge, sort

# The distance's bits, made to sort as integers, above the entry: ties go to the earlier entry.
ctypedef int64_t Rank

cdef enum:
    NONE = -1
    STRIDE = 32 + 32 * (LANES // 16)  # bounds compared for each branch, to which arrays are padded
    ALL_LANES = (1 << LANES) - 1
    CACHED_FLOATS = 1 << 18  # in a larger gallery, rows are fetched ahead of their turn

# The entries as a search sees them. `bias` is -inf for one that is removed.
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
cdef struct Scratch:
    Py_ssize_t k
    Py_ssize_t wanted  # a guess at how many of the nearest entries it takes to find k keys
    bint crowded  # keys have so many entries that most can be ruled out by others of their own
    int *chosen
    Rank *ranks
    Rank *spare
    int *seen  # a hash set of owners, of `slots` >= 2 k
    float *limits  # by slot, for `best_of_their_keys`
    Py_ssize_t slots


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return (count + STRIDE - 1) & -STRIDE


cdef inline Rank rank_of(float distance, int entry) noexcept nogil:
    cdef int bits
    memcpy(&bits, &distance, 4)
    return <Rank>(bits ^ (bits >> 31 & 0x7FFFFFFF)) * (1LL << 32) + entry


cdef inline float distance_of(Rank rank) noexcept nogil:
    cdef int bits = rank >> 32
    cdef float distance
    bits ^= bits >> 31 & 0x7FFFFFFF
    memcpy(&distance, &bits, 4)
    return distance


cdef inline Py_ssize_t slot_of(unsigned int owner, Py_ssize_t slots) noexcept nogil:
    # The multiplier is 2^32 over the golden ratio, which spreads consecutive integers evenly.
    return <unsigned long long><unsigned int>(owner * 0x9E3779B9U) * slots >> 32


cdef inline Py_ssize_t first_of_each_key(
    const Rank *ranks, Py_ssize_t count, const int *owners, Scratch *scratch, Rank *out
) noexcept nogil:
    cdef Py_ssize_t i, slot, kept = 0
    cdef int owner
    memset(scratch.seen, NONE, scratch.slots * sizeof(int))
    for i in range(count):
        owner = owners[<unsigned int>ranks[i]]
        slot = slot_of(owner, scratch.slots)
        while scratch.seen[slot] != NONE and scratch.seen[slot] != owner:
            slot = slot + 1 if slot + 1 < scratch.slots else 0
        if scratch.seen[slot] == NONE:
            scratch.seen[slot] = owner
            out[kept] = ranks[i]
            kept += 1
            if kept == scratch.k:
                break
    return kept


cdef inline void admit(
    const Entries *entries, const Probe *probe, const int *chosen, Py_ssize_t count,
    Shortlist *found, Scratch *scratch,
) noexcept nogil:
    """Take the exact distances to the `chosen` entries, and keep the k best keys."""
    cdef Metric m = entries.metric
    cdef const float *items[ITEMS]
    cdef float dots[2][LANES]
    cdef float squares[2][LANES]
    cdef float bias[LANES]
    cdef float distances[LANES]
    cdef int group[LANES]
    cdef Py_ssize_t first, side, part, i, j, fresh = 0, sides = sides_of(m)
    for first from 0 <= first < count by LANES:
        for j in range(LANES):
            group[j] = chosen[min(first + j, count - 1)]
            bias[j] = entries.bias[group[j]]
        if entries.count * m.dim > CACHED_FLOATS:
            for j in range(first + LANES if first else 0, min(first + 2 * LANES, count)):
                for side in range(sides):
                    items[0] = entries.rows + chosen[j] * m.dim + side * m.part * m.width
                    for i in range(0, min(m.width, 128), 16):
                        prefetch(items[0] + i)
        for side in range(sides):
            part = side * m.part
            if not m.unit:
                for j in range(LANES):
                    squares[side][j] = entries.squares[part * entries.capacity + group[j]]
            for i from 0 <= i < LANES by ITEMS:
                for j in range(ITEMS):
                    items[j] = entries.rows + group[i + j] * m.dim + part * m.width
                dot_tile(&probe.sides[side], 1, items, m.width, &dots[side][i], 0)
        store_f32(distances, finish(
            m, probe, load_f32(dots[0]), load_f32(dots[sides - 1]), squares[0], squares[1], bias
        ))
        for j in range(min(<Py_ssize_t>LANES, count - first)):
            scratch.ranks[fresh] = rank_of(distances[j], group[j])
            fresh += distances[j] <= found.threshold
    if not fresh:
        return
    cdef Rank *merged = scratch.spare
    sort(scratch.ranks, fresh, merged)
    merge(found.best, found.best + found.kept, scratch.ranks, scratch.ranks + fresh, merged)
    count = found.kept + fresh
    if entries.owners:
        found.kept = first_of_each_key(merged, count, entries.owners, scratch, found.best)
    else:
        found.kept = min(count, scratch.k)
        memcpy(found.best, merged, found.kept * sizeof(Rank))
    if found.kept == scratch.k:
        found.threshold = distance_of(found.best[scratch.k - 1])


cdef inline Py_ssize_t places_within(const Shortlist *found, float limit, int *out) noexcept nogil:
    """Where on the padded waiting list the bounds of at most `limit` are."""
    cdef const float *bounds = found.bounds
    cdef f32v limits = splat_f32(limit)
    cdef Py_ssize_t first, j, count = 0, waiting = found.waiting
    cdef unsigned int over
    for first from 0 <= first < waiting by STRIDE:
        for j from 0 <= j < STRIDE by LANES:
            over = greater_bits(load_f32(bounds + first + j), limits)
            count += store_places(out + count, over ^ ALL_LANES, first + j)
    return count


cdef inline float cut_for(const Shortlist *found, Py_ssize_t quota, float *minima) noexcept nogil:
    """A limit that somewhat more than `quota` bounds are within. Only speed depends on how near.

    It is found by bisection, among the minima of a few times `quota` interleaved groups.
    """
    cdef Py_ssize_t groups = padded(min(3 * quota, found.waiting)), first, i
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


cdef inline void note_key(Scratch *scratch, int owner, float distance) noexcept nogil:
    cdef Py_ssize_t slot = slot_of(owner, scratch.slots)
    if scratch.seen[slot] == NONE:
        scratch.seen[slot], scratch.limits[slot] = owner, distance
    elif scratch.seen[slot] == owner:
        scratch.limits[slot] = min(scratch.limits[slot], distance)


cdef inline Py_ssize_t best_of_their_keys(
    const Shortlist *found, const int *owners, Scratch *scratch, Py_ssize_t count, bint by_bounds
) noexcept nogil:
    """Keep those of the `count` chosen places whose bounds are within their own key's limit.

    That is the key's best distance so far or, `by_bounds`, its least bound among the chosen. A key
    whose slot is taken has no limit, which only costs time.
    """
    cdef Py_ssize_t i, slot, kept = 0
    cdef int place, owner
    memset(scratch.seen, NONE, scratch.slots * sizeof(int))
    for i in range(count if by_bounds else 0):
        place = scratch.chosen[i]
        note_key(scratch, owners[found.entries[place]], found.bounds[place])
    for i in range(0 if by_bounds else found.kept):
        note_key(scratch, owners[<unsigned int>found.best[i]], distance_of(found.best[i]))
    for i in range(count):
        place = scratch.chosen[kept] = scratch.chosen[i]
        owner = owners[found.entries[place]]
        slot = slot_of(owner, scratch.slots)
        kept += scratch.seen[slot] != owner or found.bounds[place] <= scratch.limits[slot]
    return kept


cdef inline Py_ssize_t settle(
    const Entries *entries, const Probe *probe, Shortlist *found, Scratch *scratch,
    Py_ssize_t leave
) noexcept nogil:
    """Shorten the waiting list to at most `leave`. Returns how many exact distances that took."""
    cdef Py_ssize_t i, place, count, taken = 0, quota = scratch.wanted
    cdef float cut
    while found.waiting > leave:
        for i in range(found.waiting, padded(found.waiting)):
            found.bounds[i] = INFINITY
        cut = found.threshold
        if found.waiting > 2 * quota + LANES:
            cut = min(cut, cut_for(found, quota, <float *>scratch.chosen))
        count = places_within(found, cut, scratch.chosen)
        if scratch.crowded and not taken:  # one entry of each key sets the limits for the others
            count = best_of_their_keys(found, entries.owners, scratch, count, True)
        for i in range(count):
            place = scratch.chosen[i]
            scratch.chosen[i] = found.entries[place]
            found.bounds[place] = INFINITY
        admit(entries, probe, scratch.chosen, count, found, scratch)
        taken += count
        found.waiting = places_within(found, found.threshold, scratch.chosen)
        if scratch.crowded:
            found.waiting = best_of_their_keys(found, entries.owners, scratch, found.waiting, False)
        for i in range(found.waiting):
            found.bounds[i] = found.bounds[scratch.chosen[i]]
            found.entries[i] = found.entries[scratch.chosen[i]]
        quota = min(4 * quota, found.waiting)
    return taken

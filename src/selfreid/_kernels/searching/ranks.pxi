# Sorting entries by distance.

cdef enum:
    SHORT_RUN = 128

# The distance's bits, made to sort as integers, above the entry: ties go to the earlier entry.
ctypedef unsigned long long Rank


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
    """Sort ranks, and return whichever of the two arrays holds the result."""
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
    cdef Py_ssize_t i, first, place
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
        place = places[i] + ties[places[i]]
        ties[places[i]] += 1
        while place > places[i] and out[place - 1] > ranks[i]:
            out[place] = out[place - 1]
            place -= 1
        out[place] = ranks[i]

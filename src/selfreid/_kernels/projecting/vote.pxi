# The category that a row's best scores vote for.

cdef enum:
    VOTERS = 5

MOST_VOTERS = VOTERS


cdef int64_t majority(
    const float *scores, const float *bonuses, const int64_t *categories, Py_ssize_t count, int k
) noexcept nogil:
    cdef float[VOTERS] best  # falling
    cdef int64_t[VOTERS] votes
    cdef int64_t winner = 0
    cdef float score
    cdef Py_ssize_t j
    cdef int i, place, agree, most = 0
    for j in range(count):
        score = scores[j] + bonuses[j]
        if j < k or score > best[k - 1]:
            place = min(j, k - 1)
            while place and score > best[place - 1]:
                best[place], votes[place] = best[place - 1], votes[place - 1]
                place -= 1
            best[place], votes[place] = score, categories[j]
    for place in range(k):
        agree = 0
        for i in range(k):
            agree += votes[i] == votes[place]
        if agree > most or (agree == most and votes[place] < winner):
            winner, most = votes[place], agree
    return winner


def vote(scores, bonuses, categories, int k, usable, out):
    """Set `out[i]` to the commonest of `categories` among the k highest of `scores[i] + bonuses`.

    Ties go to the earlier score, and to the lower category. A row that is not `usable` gets 0.
    """
    cdef View x = view(scores, "f", 2, 0), added = view(bonuses, "f", 1, 0)
    cdef View labels = view(categories, "lq", 1, 0), kept = view(usable, "?", 1, 0)
    cdef View y = view(out, "f", 1, STRIDED | WRITTEN)
    cdef Py_ssize_t count = x.shape[1], i
    if not (
        0 < k <= min(VOTERS, count) and added.shape[0] == count == labels.shape[0]
        and x.shape[0] == kept.shape[0] == y.shape[0]
    ):
        raise ValueError("k is out of range, or the shapes do not agree")
    with nogil:
        for i in range(x.shape[0]):
            (<float *>row(&y, i))[0] = majority(
                <float *>row(&x, i), <float *>added.data, <int64_t *>labels.data, count, k
            ) if kept.data[i] else 0

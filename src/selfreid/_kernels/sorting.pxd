# The one sort, of 64-bit integers. Neither step branches on the values, which is a coin toss and
# where qsort spends its time.

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

cdef enum:
    SHORT_RUN = 64


cdef inline void merge(
    const int64_t *a, const int64_t *a_end, const int64_t *b, const int64_t *b_end, int64_t *out
) noexcept nogil:
    cdef int64_t x, y
    while a < a_end and b < b_end:
        x, y = a[0], b[0]
        out[0] = min(x, y)
        out += 1
        a += x <= y
        b += x > y
    if a == a_end:
        a, a_end = b, b_end
    memcpy(out, a, (a_end - a) * sizeof(int64_t))


cdef inline void sort(int64_t *values, Py_ssize_t count, int64_t *spare) noexcept nogil:
    """Sort in place. In a short run, a value's place is the number of smaller ones."""
    cdef Py_ssize_t i, j, place, half = count // 2
    cdef unsigned char[SHORT_RUN] ties
    if count > SHORT_RUN:
        sort(values, half, spare)
        sort(values + half, count - half, spare)
        merge(values, values + half, values + half, values + count, spare)
    else:
        memset(ties, 0, SHORT_RUN)
        for i in range(count):
            place = 0
            for j in range(count):
                place += values[j] < values[i]
            spare[place + ties[place]] = values[i]
            ties[place] += 1
    memcpy(values, spare, count * sizeof(int64_t))

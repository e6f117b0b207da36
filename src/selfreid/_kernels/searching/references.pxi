# The reverse term: a search of the training references, of which only the mean is kept.


@cython.final
cdef class References:
    """Gives a row's bias: `weight` times the mean distance to its k nearest of these unit rows."""

    cdef Index index
    cdef Py_ssize_t k
    cdef double weight

    def __cinit__(self, rows, Py_ssize_t k, double weight):
        cdef View given = view(rows, "f", 2, 0)
        count, width = given.shape[0], given.shape[1]
        self.index, self.k, self.weight = Index((width, 0, True, 1.0), count), min(k, count), weight
        if not self.index.write(rows, None, 0):
            raise ValueError("a reference is not a usable row")
        self.index.keys.extend(np.arange(count))

    def bias(self, rows, out):
        """Fill `out` from the first columns of `rows`. One invalid row makes it all zeros."""
        cdef View given = view(rows, "f", 2, 0)
        cdef Py_ssize_t count = given.shape[0]
        self.fill(<float *>given.data, count, given.shape[1], floats(out, count, WRITTEN), False)

    cdef void fill(
        self, const float *rows, Py_ssize_t count, Py_ssize_t dim, float *out, bint brief
    ) except *:
        cdef Search search = self.index.plan(min(dim, self.index.metric.dim), self.k, None)
        cdef Py_ssize_t i, j
        cdef double total
        cdef char *memory = carry_out(&search, rows, count, dim, brief)
        for i in range(count):
            total = 0 if memory else INFINITY
            for j in range(self.k if memory else 0):
                total += search.distances[i * self.k + j]
            out[i] = self.weight * total / self.k if total < INFINITY else 0
        free(memory)

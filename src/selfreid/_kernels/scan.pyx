"""Exact top-k search that reads a quarter of the bytes.

Byte codes give a lower bound on the distance to every entry (codes.pxd), and the exact distance
(metric.pxd) is taken only where that bound leaves the entry a chance (shortlist.pxd). Where the
bounds rule out too little, as among near-duplicates, a probe scans the floats for a while instead.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memmove, memset

from selfreid._kernels.arrays cimport (
    ROWS_APART, WRITTEN, View, allocate, floats, new_matrix, view,
)
from selfreid._kernels.searching.codes cimport BLOCK, ROW_ZERO, Code, code_width, encode, scale_of
from selfreid._kernels.searching.metric cimport ITEMS, Metric, blending, measure, metric_of
from selfreid._kernels.searching.shortlist cimport Entries, padded
from selfreid._kernels.searching.sweep cimport Search, lay_out, run

import mmap
from contextlib import suppress
from math import prod

import numpy as np

cnp.import_array()

MAX_ENTRIES = 1 << 30


cdef aligned_zeros(tuple shape, dtype):
    """Zeros that start on a cache line. Pages take no memory until they are written to."""
    size = prod(shape) * np.dtype(dtype).itemsize
    if size < 1 << 20:
        memory = np.zeros(size + 64, np.uint8)
    else:  # malloc would hold on to the arrays that a growing gallery leaves behind
        pages = mmap.mmap(-1, size + 64, mmap.MAP_PRIVATE)
        if size >= 1 << 22:
            with suppress(AttributeError, OSError):  # where there are no huge pages
                pages.madvise(mmap.MADV_HUGEPAGE)
        memory = np.frombuffer(pages, np.uint8)
    start = -<size_t>cnp.PyArray_DATA(memory) % 64
    return memory[start:start + size].view(dtype).reshape(shape)


@cython.final
cdef class Index:
    """Room for `capacity` entries. No array ever moves or grows.

    If `rows` is given, that array itself holds the entries, which spares a copy when they are
    written. The caller fills `owners` with a number that is the same for the entries of one key.
    """

    cdef readonly Py_ssize_t capacity, dim
    cdef readonly object rows, bias, owners
    cdef Metric metric
    cdef list arrays  # which the pointers below are into
    cdef Py_ssize_t room  # `capacity`, padded
    cdef float *_rows
    cdef float *_bias
    cdef int *_owners
    cdef unsigned char *codes  # these three are (parts, room)
    cdef float *scales
    cdef float *squares  # never written in a unit space
    cdef Code *worst  # by part, the largest length and error

    def __cinit__(self, tuple form, Py_ssize_t capacity, rows=None):
        self.metric = metric_of(form)
        self.capacity, self.dim, self.arrays = capacity, self.metric.dim, []
        if not 0 < capacity <= MAX_ENTRIES:
            raise ValueError(f"a gallery holds at most {MAX_ENTRIES} entries")
        self.rows = aligned_zeros((capacity, self.dim), np.float32) if rows is None else rows
        cdef View given = view(self.rows, "f", 2, WRITTEN)
        if given.shape[0] != capacity or given.shape[1] != self.dim:
            raise ValueError("shapes do not match")
        parts, self.room, self._rows = self.metric.parts, padded(capacity), <float *>given.data
        self._bias = <float *>self.zeros((self.room,), np.float32)
        self._owners = <int *>self.zeros((self.room,), np.int32)
        self.bias, self.owners = self.arrays
        shape = parts, self.room
        self.codes = <unsigned char *>self.zeros((*shape, code_width(self.metric.width)), np.uint8)
        self.scales = <float *>self.zeros(shape, np.float32)
        self.squares = <float *>self.zeros(shape, np.float32)
        self.worst = <Code *>self.zeros((parts, 3), np.float32)

    cdef void *zeros(self, tuple shape, dtype) except NULL:
        self.arrays.append(array := aligned_zeros(shape, dtype))
        return cnp.PyArray_DATA(array)

    def write(self, rows, bias, Py_ssize_t at):
        """Store rows from entry `at` on. Returns False, at once, on a row that is not usable."""
        cdef View given = view(rows, "f", 2, 0)
        cdef Py_ssize_t i, count = given.shape[0]
        cdef const float *biases = NULL if bias is None else floats(bias, count, 0)
        cdef bint usable = True
        if given.shape[1] != self.dim or not 0 <= at <= self.capacity - count:
            raise ValueError("the rows have the wrong width, or do not fit")
        with nogil:
            for i in range(count):
                self._bias[at + i] = biases[i] if biases else 0
            for i from 0 <= i < count by ITEMS:
                usable = usable and self.store_tile(
                    <float *>given.data + i * self.dim, min(<Py_ssize_t>ITEMS, count - i), at + i
                )
        return usable

    cdef bint store_tile(self, const float *rows, Py_ssize_t count, Py_ssize_t at) noexcept nogil:
        cdef Metric m = self.metric
        cdef unsigned char states[ITEMS]
        cdef Py_ssize_t i, part
        cdef Code code
        cdef Code *worst
        cdef float *scales
        cdef float *squares = NULL if m.unit else self.squares + at
        if measure(&m, rows, count, squares, self.room, states):
            return False
        if rows != self._rows + at * m.dim:
            memmove(self._rows + at * m.dim, rows, count * m.dim * sizeof(float))
        for part in range(m.parts):
            worst, scales = self.worst + part, self.scales + part * self.room + at
            for i in range(count):  # apart, since each scale is a long wait for few operations
                scales[i] = scale_of(rows + i * m.dim, m.width, True)
            for i in range(count):
                code = encode(rows + i * m.dim, m.width, scales[i], True, self.code(at + i, part))
                worst.length = max(worst.length, code.length)
                worst.error = max(worst.error, code.error)
            rows += m.width
        return True

    cdef inline unsigned char *code(self, Py_ssize_t entry, Py_ssize_t part) noexcept nogil:
        cdef Py_ssize_t lane = entry % BLOCK, block = part * self.room + entry - lane
        return self.codes + block * code_width(self.metric.width) + 4 * lane

    def erase(self, Py_ssize_t entry):
        """Overwrite an entry, and give it a bias of -inf so that no search finds it."""
        cdef Py_ssize_t part, at
        if not 0 <= entry < self.capacity:
            raise ValueError("there is no such entry")
        self._bias[entry] = -INFINITY
        memset(self._rows + entry * self.dim, 0, self.dim * sizeof(float))
        for part in range(self.metric.parts):
            for at from 0 <= at < self.metric.width by 4:
                memset(self.code(entry, part) + at * BLOCK, ROW_ZERO, 4)

    def search(
        self, probes, Py_ssize_t k, Py_ssize_t used, Py_ssize_t part=0, double per_key=1, among=None
    ):
        """Each probe's k nearest entries and their distances, or None if a probe is invalid.

        It searches the first `used` entries, or those of them in the int32 array `among`. If keys
        have over one entry on average, `per_key`, only each owner's nearest counts. -1 and inf fill
        the places that no entry does. `part` is blended with the first part, unless it is 0.
        """
        cdef View given = view(probes, "f", 2, ROWS_APART), listed
        cdef Py_ssize_t i, count = given.shape[0]
        cdef Search s
        cdef bint valid
        if given.shape[1] != self.dim or not 0 < k <= used <= self.capacity:
            raise ValueError("the probes' width, k or the number of entries is out of range")
        cdef Metric m = blending(self.metric, part)
        s.entries = Entries(m, used, self.room, self._rows, self.squares, self._bias, NULL)
        if per_key > 1:
            s.entries.owners = self._owners
        s.codes, s.scales, s.worst = self.codes, self.scales, self.worst
        s.listed, s.listed_count = NULL, 0
        s.scratch.k, s.scratch.crowded = k, per_key >= 4
        s.scratch.wanted = k * (<Py_ssize_t>min(per_key, 64) if per_key > 1 else 1)
        if among is not None:
            listed = view(among, "i", 1, 0)
            s.listed, s.listed_count = <int *>listed.data, listed.shape[0]
            for i in range(s.listed_count):
                if not 0 <= s.listed[i] < used:
                    raise ValueError("there is no such entry")
        nearest = new_matrix(count, k, cnp.NPY_INT64)
        distances = new_matrix(count, k, cnp.NPY_FLOAT32)
        s.nearest = <int64_t *>cnp.PyArray_DATA(nearest)
        s.distances = <float *>cnp.PyArray_DATA(distances)
        cdef char *memory = allocate(lay_out(&s, count, NULL))
        with nogil:
            lay_out(&s, count, memory)
            valid = run(&s, &given)
        free(memory)
        return (nearest, distances) if valid else None

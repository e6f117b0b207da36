"""Exact top-k search that reads a quarter of the bytes.

Byte codes give a lower bound on the distance to every entry (codes.pxi), and the exact distance
(metric.pxi) is taken only where that bound leaves the entry a chance (shortlist.pxi). Where the
bounds rule out too little, as among near-duplicates, a probe scans the floats for a while instead.
"""

cimport cython
from cpython.buffer cimport (
    PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_GetBuffer,
)
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from libc.float cimport FLT_MAX
from libc.math cimport sqrtf
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from selfreid._kernels.simd cimport (
    VECTOR_BYTES, greater_bits, i32v, load_i32, load_u8, min_f32, splat_i32, splat_quad, splat_u8,
    store_i32, to_f32, u8v,
)
from selfreid._kernels.simd_scan cimport dot_narrow, lowest_bit, narrowv, round_i32, widen_dot

import numpy as np

include "metric.pxi"
include "codes.pxi"
include "keys.pxi"
include "shortlist.pxi"
include "sweep.pxi"

cdef enum:
    BRIEF = 1 << 22  # products of codes: some tens of microseconds

cdef object ndarray = np.ndarray, empty = np.empty
cdef object FLOAT = np.dtype(np.float32), OBJECT = np.dtype(object)


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return (count + STRIDE - 1) & -STRIDE


cdef void *data_of(array) except? NULL:
    """The memory of an array made here. It is several times quicker than a memoryview."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef void *data = view.buf
    PyBuffer_Release(&view)
    return data


cdef aligned_zeros(tuple shape, dtype):
    """Zeros that start on a cache line. Pages take no memory until they are written to."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -<size_t>data_of(memory) % 64
    return memory[start:start + size].view(dtype).reshape(shape)


@cython.final
cdef class Index:
    """Up to `capacity` entries, in the order they came. No array ever moves or grows.

    An entry is added by `write`, and counts once `keys.extend` has given it a key.
    """

    cdef readonly Keys keys
    cdef Metric metric
    cdef float[:, ::1] _rows
    cdef float[::1] _bias
    cdef unsigned char[:, ::1] codes  # these three by part
    cdef float[:, ::1] scales
    cdef float[:, ::1] squares  # never written in a unit space
    cdef float[:, ::1] worst  # by part, a Code of the largest length and error

    def __cinit__(self, tuple form, Py_ssize_t capacity):
        self.metric = metric_of(form)
        self.keys = Keys(capacity)
        parts, capacity = 1 + self.metric.categories, padded(capacity)
        self._rows = aligned_zeros((capacity, self.metric.dim), FLOAT)
        self._bias = aligned_zeros((capacity,), FLOAT)
        self.codes = aligned_zeros((parts, capacity * code_width(self.metric)), np.uint8)
        self.scales = aligned_zeros((parts, capacity), FLOAT)
        self.squares = aligned_zeros((parts, capacity), FLOAT)
        self.worst = np.zeros((parts, 3), FLOAT)

    @property
    def dim(self):
        return self.metric.dim

    @property
    def rows(self):
        """Every entry's row; zeros once it is removed."""
        return np.asarray(self._rows)[:self.keys.used]

    @property
    def bias(self):
        """Every entry's bias; -inf once it is removed."""
        return np.asarray(self._bias)[:self.keys.used]

    def write(
        self, const float[:, ::1] rows not None, const float[::1] bias not None, Py_ssize_t at
    ):
        """Store rows from entry `at` on. Returns False, at once, on a row that is not usable."""
        cdef Py_ssize_t i, count = rows.shape[0]
        cdef bint usable = True
        if rows.shape[1] != self.metric.dim or bias.shape[0] != count:
            raise ValueError("shapes do not match")
        if not self.keys.used <= at <= self.keys.capacity - count:
            raise ValueError("these entries are in use or past the end")
        with nogil:
            for i from 0 <= i < count by ITEMS:
                usable = usable and self.write_tile(
                    &rows[i, 0], &bias[i], min(<Py_ssize_t>ITEMS, count - i), at + i
                )
        return usable

    cdef bint write_tile(
        self, const float *rows, const float *bias, Py_ssize_t count, Py_ssize_t at
    ) noexcept nogil:
        cdef Metric m = self.metric
        cdef unsigned char states[ITEMS]
        cdef float *squares = NULL if m.unit else &self.squares[0, at]
        cdef Py_ssize_t entry, part
        cdef Code code
        cdef Code *worst
        memcpy(&self._rows[at, 0], rows, count * m.dim * sizeof(float))
        memcpy(&self._bias[at], bias, count * sizeof(float))
        if measure(&m, &self._rows[at, 0], count, squares, self.squares.shape[1], states):
            return False
        for entry in range(at, at + count):
            for part in range(1 + m.categories):
                code = encode(
                    &self._rows[entry, part * m.width], m.width, True, self.code(entry, part)
                )
                self.scales[part, entry] = code.scale
                worst = <Code *>&self.worst[part, 0]
                worst.length = max(worst.length, code.length)
                worst.error = max(worst.error, code.error)
        return True

    cdef inline unsigned char *code(self, Py_ssize_t entry, Py_ssize_t part) noexcept nogil:
        cdef Py_ssize_t lane = entry % BLOCK
        return &self.codes[part, (entry - lane) * code_width(self.metric) + 4 * lane]

    def remove(self, list keys not None):
        """Remove these keys and overwrite their entries. An absent key raises before any change."""
        cdef Py_ssize_t entry, part, at, width = self.metric.width
        for key in keys:
            if self.keys.owner_of(key) == NONE:
                raise KeyError(f"{key!r} is not in the gallery, so nothing was removed")
        for key in keys:
            for entry in self.keys.discard(key):
                self._bias[entry] = -INFINITY
                memset(&self._rows[entry, 0], 0, self.metric.dim * sizeof(float))
                for part in range(1 + self.metric.categories):
                    for at from 0 <= at < width by 4:
                        memset(self.code(entry, part) + at * BLOCK, ROW_ZERO, 4)

    def search(
        self,
        const float[:, ::1] probes not None,
        Py_ssize_t k,
        const float[::1] bias=None,
        const int[::1] only=None,
    ):
        """Each probe's k nearest keys and their distances, or None if a probe is invalid.

        `bias` replaces the entries' own, and is 32 longer; -inf hides an entry. With `only`, in
        ascending order, just those entries are looked at. None and inf fill empty places.
        """
        cdef Py_ssize_t i, used = self.keys.used
        cdef Search search = self.plan(k)
        if probes.shape[1] != self.metric.dim or not 0 < k <= used:
            raise ValueError("the probes' width or k is out of range")
        if bias is not None:
            if bias.shape[0] < used + STRIDE:
                raise ValueError("bias is too short")
            search.entries.bias = &bias[0]
        if only is not None:
            for i in range(only.shape[0]):
                if not (only[i - 1] if i else -1) < only[i] < used:
                    raise ValueError("entries must ascend, and be in range")
            search.sweeps, search.only_count = False, only.shape[0]
            search.only = &only[0] if only.shape[0] else NULL
        return self.find(&search, &probes[0, 0] if probes.shape[0] else NULL, probes.shape[0], False)

    def search_briefly(self, probes, k):
        """`search` for min(k, keys), in one step under the GIL, so that it needs no lock.

        Returns None unless the work is brief and the arguments are plain and valid.
        """
        cdef Py_buffer view
        cdef Search search
        cdef Py_ssize_t live = self.keys.live
        if type(probes) is not ndarray or type(k) is not int or k < 1 or not live:
            return None
        if probes.dtype is not FLOAT:
            return None
        PyObject_GetBuffer(probes, &view, PyBUF_STRIDES)
        try:
            if not (
                0 < view.ndim < 3 and view.shape[view.ndim - 1] == self.metric.dim
                and PyBuffer_IsContiguous(&view, b"C") and <size_t>view.buf % 4 == 0
                and view.len // 4 < BRIEF // (self.keys.used + 256)
            ):
                return None
            search = self.plan(min(k, self.keys.distinct))
            found = self.find(&search, <float *>view.buf, view.len // 4 // self.metric.dim, True)
        finally:
            PyBuffer_Release(&view)
        # Making the results' arrays can let another thread in.
        return found if self.keys.live == live and self.keys.used == search.entries.count else None

    cdef Search plan(self, Py_ssize_t k) noexcept:
        cdef Search search
        cdef const int *owners = NULL
        if self.keys.live > self.keys.distinct:
            owners = &self.keys.owners[0]
        search.entries = Entries(
            self.metric, self.keys.used, self._bias.shape[0], &self._rows[0, 0],
            &self.squares[0, 0], &self._bias[0], owners,
        )
        search.codes, search.scales = &self.codes[0, 0], &self.scales[0, 0]
        search.worst = <const Code *>&self.worst[0, 0]
        search.bench.k, search.sweeps, search.only_count = k, True, 0
        return search

    cdef find(self, Search *search, const float *probes, Py_ssize_t count, bint brief):
        cdef Py_ssize_t i
        shape = (count, search.bench.k)
        keys, distances = empty(shape, OBJECT), empty(shape, FLOAT)
        cdef PyObject **names = <PyObject **>data_of(keys)
        search.distances = <float *>data_of(distances)
        cdef char *memory = <char *>malloc(lay_out(search, count, NULL))
        if not memory:
            raise MemoryError
        try:
            lay_out(search, count, memory)
            if brief:
                valid = run(search, probes, count)
            else:
                with nogil:
                    valid = run(search, probes, count)
            if not valid:
                return None
            for i in range(count * search.bench.k):
                if search.nearest[i] != NONE:
                    name = self.keys.names[self.keys.owners[search.nearest[i]]]
                    Py_INCREF(name)
                    Py_XDECREF(names[i])
                    names[i] = <PyObject *>name
        finally:
            free(memory)
        return keys, distances

"""Exact top-k search that reads a quarter of the bytes.

Byte codes give a lower bound on the distance to every entry (codes.pxi), and the exact distance
(metric.pxi) is taken only where that bound leaves the entry a chance (shortlist.pxi). Where the
bounds rule out too little, as among near-duplicates, a probe scans the floats for a while instead.
"""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.ref cimport Py_INCREF, PyObject
from libc.float cimport FLT_MAX
from libc.math cimport sqrtf
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memmove, memset

from selfreid._kernels.simd cimport (
    VECTOR_BYTES, dot_narrow, greater_bits, greater_i32, i32v, load_i32, load_u8, lowest_bit,
    min_f32, narrowv, round_i32, splat_i32, splat_quad, splat_u8, store_i32, to_f32, u8v, widen_dot,
    widen_i16,
)

import mmap
from contextlib import suppress
from math import prod

import numpy as np

include "view.pxi"
include "searching/pages.pxi"
include "searching/metric.pxi"
include "searching/codes.pxi"
include "searching/keys.pxi"
include "searching/ranks.pxi"
include "searching/shortlist.pxi"
include "searching/sweep.pxi"
include "searching/references.pxi"

cdef enum:
    BRIEF = 1 << 22  # products of codes: some tens of microseconds
    BRIEF_ROWS = 32  # to add, each of which may take a search of the references


cdef inline Py_ssize_t plain_rows(array, Py_ssize_t dim) noexcept:
    """How many rows of `dim` a plain matrix or vector has; 0 for anything else."""
    if is_plain(array, 2) and (<ndarray>array).shape[1] == dim:
        return (<ndarray>array).shape[0]
    return is_plain(array, 1) and (<ndarray>array).shape[0] == dim


@cython.final
cdef class Index:
    """Up to `capacity` entries, in the order they came. No array ever moves or grows.

    An entry is added by `write`, and counts once `keys.extend` has given it a key. If `rows`
    is given, that array itself holds the entries, which spares a copy when they are written.
    """

    cdef readonly Keys keys
    cdef Metric metric
    cdef float[:, ::1] _rows
    cdef float[::1] _bias
    cdef unsigned char[:, ::1] codes  # these three by part
    cdef float[:, ::1] scales
    cdef float[:, ::1] squares  # never written in a unit space
    cdef float[:, ::1] worst  # by part, a Code of the largest length and error

    def __cinit__(self, tuple form, Py_ssize_t capacity, rows=None):
        self.metric = metric_of(form)
        self.keys = Keys(capacity)
        if rows is None:
            rows = aligned_zeros((capacity, self.metric.dim), np.float32)
        self._rows = rows
        if self._rows.shape[0] != capacity or self._rows.shape[1] != self.metric.dim:
            raise ValueError("shapes do not match")
        parts, capacity = 1 + self.metric.categories, padded(capacity)
        self._bias = aligned_zeros((capacity,), np.float32)
        self.codes = aligned_zeros((parts, capacity * code_width(self.metric)), np.uint8)
        self.scales = aligned_zeros((parts, capacity), np.float32)
        self.squares = aligned_zeros((parts, capacity), np.float32)
        self.worst = np.zeros((parts, 3), np.float32)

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

    def write(self, rows, bias, Py_ssize_t at):
        """Store rows from entry `at` on. Returns False, at once, on a row that is not usable."""
        cdef View given = view(rows, "f", 2, 0)
        cdef Py_ssize_t count = given.shape[0]
        cdef const float *biases = NULL
        cdef bint usable
        if bias is not None:
            biases = floats(bias, count)
        if given.shape[1] != self.metric.dim:
            raise ValueError("shapes do not match")
        if not self.keys.used <= at <= self.keys.capacity - count:
            raise ValueError("these entries are in use or past the end")
        with nogil:
            usable = self.store(<float *>given.data, biases, count, at)
        return usable

    def add_briefly(self, rows, keys, References references, set users not None):
        """`write` and `keys.extend` in one step under the GIL. Returns True for each row.

        Returns None, and adds nothing, unless the rows are few, plain and usable, there is room
        for them, the keys are plain too, and the index has no other `users`.
        """
        cdef float biases[BRIEF_ROWS]
        cdef Py_ssize_t dim = self.metric.dim, count = plain_rows(rows, dim)
        if not 0 < count <= BRIEF_ROWS:
            return None
        if is_key(keys):
            keys = [keys] * count
        cdef Batch batch = Batch(keys) if are_plain(keys) else None
        if batch is None or batch.count != count:
            return None
        enrolled = new_array(1, count, 0, cnp.NPY_BOOL)
        memset(cnp.PyArray_DATA(enrolled), 1, count)
        # Making an object can let another thread in, and none is made after this.
        if users or count > self.keys.capacity - self.keys.used:
            return None
        cdef const float *given = <float *>cnp.PyArray_DATA(rows)
        if references is not None:
            references.fill(given, count, dim, biases, True)
        if not self.store(given, NULL if references is None else biases, count, self.keys.used):
            return None
        self.keys.append(batch)
        return enrolled

    cdef bint store(
        self, const float *rows, const float *biases, Py_ssize_t count, Py_ssize_t at
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            self._bias[at + i] = biases[i] if biases else 0
        for i from 0 <= i < count by ITEMS:
            if not self.store_tile(
                rows + i * self.metric.dim, min(<Py_ssize_t>ITEMS, count - i), at + i
            ):
                return False
        return True

    cdef bint store_tile(self, const float *rows, Py_ssize_t count, Py_ssize_t at) noexcept nogil:
        cdef Metric m = self.metric
        cdef unsigned char states[ITEMS]
        cdef Py_ssize_t i, part
        cdef Code code
        cdef Code *worst
        if measure(&m, rows, count, NULL, 0, states):
            return False
        if rows != &self._rows[at, 0]:
            memmove(&self._rows[at, 0], rows, count * m.dim * sizeof(float))
        if not m.unit:
            measure(&m, rows, count, &self.squares[0, at], self.squares.shape[1], states)
        for part in range(1 + m.categories):
            worst = <Code *>&self.worst[part, 0]
            for i in range(count):  # apart, since each scale is a long wait for few operations
                self.scales[part, at + i] = scale_of(rows + i * m.dim, m.width, True)
            for i in range(count):
                code = encode(
                    rows + i * m.dim, m.width, self.scales[part, at + i], True,
                    self.code(at + i, part),
                )
                worst.length = max(worst.length, code.length)
                worst.error = max(worst.error, code.error)
            rows += m.width
        return True

    cdef inline unsigned char *code(self, Py_ssize_t entry, Py_ssize_t part) noexcept nogil:
        cdef Py_ssize_t lane = entry % BLOCK
        return &self.codes[part, (entry - lane) * code_width(self.metric) + 4 * lane]

    def remove(self, keys):
        """Remove these keys and overwrite their entries. An absent key raises before any change."""
        cdef Batch batch = Batch(keys)
        cdef Py_ssize_t i
        cdef int entry
        for i in range(batch.count):
            if self.keys.owner_at(self.keys.place(batch, i)) == NONE:
                key = batch.objects[i] if batch.objects else batch.tags[i]
                raise KeyError(f"{key!r} is not in the gallery, so nothing was removed")
        for i in range(batch.count):
            entry = self.keys.owner_at(self.keys.place(batch, i))
            if entry != NONE:  # unless it was named twice
                self.keys.discard(entry)
            while entry != NONE:
                self.erase(entry)
                entry = self.keys.links[entry]

    cdef void erase(self, Py_ssize_t entry) noexcept:
        cdef Py_ssize_t part, at
        self._bias[entry] = -INFINITY
        memset(&self._rows[entry, 0], 0, self.metric.dim * sizeof(float))
        for part in range(1 + self.metric.categories):
            for at from 0 <= at < self.metric.width by 4:
                memset(self.code(entry, part) + at * BLOCK, ROW_ZERO, 4)

    def search(self, probes, Py_ssize_t k, Selection among=None):
        """Each probe's k nearest keys and their distances, or None if a probe is invalid.

        None and inf fill the places that no key does.
        """
        cdef View given = view(probes, "f", 2, 0)
        cdef Search search = self.plan(given.shape[1], k, among)
        return self.find(&search, <float *>given.data, given.shape[0], False)

    def search_briefly(self, probes, k, among):
        """`search` for min(k, keys), in one step under the GIL, so that it needs no lock.

        `among` is None or some keys. Returns None unless the work is brief and the arguments are
        plain and valid.
        """
        cdef Selection chosen = None
        cdef Py_ssize_t used = self.keys.used, live = self.keys.live, distinct = self.keys.distinct
        cdef Py_ssize_t work = used + 256, dim = self.metric.dim
        cdef Py_ssize_t count = plain_rows(probes, dim)
        if not count or type(k) is not int:
            return None
        if among is not None:
            if not are_plain(among) or len(among) > 1000:
                return None
            chosen = self.keys.select(among)
            distinct, work = chosen.distinct, min(work, FEW * chosen.live + 256)
        if not (count * dim < BRIEF // work and distinct and k > 0):
            return None
        cdef Search search = self.plan(dim, min(k, distinct), chosen)
        found = self.find(&search, <float *>cnp.PyArray_DATA(probes), count, True)
        # Making an object can let another thread in.
        return found if self.keys.used == used and self.keys.live == live else None

    cdef Search plan(self, Py_ssize_t dim, Py_ssize_t k, Selection among) except *:
        cdef Search search
        cdef const int *owners = NULL
        cdef Py_ssize_t per_key = self.keys.live // max(self.keys.distinct, 1)
        if dim != self.metric.dim or not 0 < k <= self.keys.used:
            raise ValueError("the probes' width or k is out of range")
        if self.keys.live > self.keys.distinct:
            owners = &self.keys.owners[0]
        search.entries = Entries(
            self.metric, self.keys.used, self._bias.shape[0], &self._rows[0, 0],
            &self.squares[0, 0], &self._bias[0], owners,
        )
        search.codes, search.scales = &self.codes[0, 0], &self.scales[0, 0]
        search.worst = <const Code *>&self.worst[0, 0]
        search.among, search.listed, search.listed_count = NULL, NULL, 0
        search.bench.k, search.bench.crowded = k, per_key >= 4
        search.bench.wanted = k * min(max(per_key, 1), 64)
        if among is not None:
            if not among.bits or among.used != self.keys.used:
                raise ValueError("a selection must come fresh from `Keys.select`")
            search.among = among.bits
            if among.listed:
                search.listed, search.listed_count = among.listed, among.live
        return search

    cdef find(self, Search *search, const float *probes, Py_ssize_t count, bint brief):
        cdef Py_ssize_t i, size = count * search.bench.k
        keys = new_array(2, count, search.bench.k, cnp.NPY_OBJECT)  # of NULLs
        distances = new_array(2, count, search.bench.k, cnp.NPY_FLOAT32)
        cdef PyObject **places = <PyObject **>cnp.PyArray_DATA(keys)
        cdef char *memory = carry_out(search, probes, count, self.metric.dim, brief)
        if not memory:
            return None
        try:
            memcpy(cnp.PyArray_DATA(distances), search.distances, size * sizeof(float))
            for i in range(size):
                key = None if search.nearest[i] == NONE else self.keys.key_of(search.nearest[i])
                Py_INCREF(key)
                places[i] = <PyObject *>key
        finally:
            free(memory)
        return keys, distances

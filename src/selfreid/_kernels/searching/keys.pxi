# Which entries belong to which key. A dict would take more memory than the entries' codes do.
#
# Keys arrive as a list of ints and strs, or as an int64 array. Each has a 64-bit tag. An int of
# ordinary size is its own tag and needs no object. Any other key is kept, and tagged by its hash.

cdef enum:
    NONE = -1
    MAX_ENTRIES = 1 << 30
    FEW = 16

cdef long long HASHED = 1LL << 62  # this tag and those above it are hashes
cdef long long NO_KEY = -HASHED - 1  # below the tag of any key


cdef inline Py_ssize_t slot_of(unsigned long long hashed, Py_ssize_t slots) noexcept nogil:
    # The multiplier is 2^64 over the golden ratio, which spreads consecutive integers evenly.
    return (hashed * 0x9E3779B97F4A7C15ULL >> 32) * slots >> 32


cdef inline Py_ssize_t next_slot(Py_ssize_t slot, Py_ssize_t slots) noexcept nogil:
    return slot + 1 if slot + 1 < slots else 0


cdef inline bint is_key(key) noexcept:
    # Exact types only: a subclass could run any code in the middle of a change.
    return type(key) is int or type(key) is str


cpdef bint are_plain(keys) except -1:
    """Whether these are keys as they arrive here."""
    if type(keys) is not list:
        return type(keys) is ndarray and (<ndarray>keys).ndim == 1 and holds(keys, "lq")
    for key in <list>keys:
        if not is_key(key):
            return False
    return True


cdef long long tag_of(key) except? -1:
    cdef int overflow = 0
    cdef long long value
    if not is_key(key):
        raise TypeError("a key must be exactly an int or a str")
    if type(key) is int:
        value = PyLong_AsLongLongAndOverflow(key, &overflow)
        if not overflow and -HASHED <= value < HASHED:
            return value
    return HASHED | hash(key) & HASHED - 1


@cython.final
cdef class Batch:
    """A private copy of some keys, with their tags."""

    cdef Py_ssize_t count
    cdef long long *tags
    cdef list objects  # None if no tag is a hash

    def __cinit__(self, keys):
        cdef View given
        cdef Py_ssize_t i
        if type(keys) is list:
            self.objects = keys[:]
            self.count = len(self.objects)
        else:
            given = view(keys, "lq", 1, STRIDED)
            self.count = given.shape[0]
        self.tags = <long long *>malloc(8 * self.count + 1)
        if not self.tags:
            raise MemoryError
        if self.objects is None:
            for i in range(self.count):
                self.tags[i] = (<long long *>row(&given, i))[0]
                if not -HASHED <= self.tags[i] < HASHED:
                    self.objects = [(<long long *>row(&given, i))[0] for i in range(self.count)]
                    break
        if self.objects is not None:
            for i in range(self.count):
                self.tags[i] = tag_of(self.objects[i])

    def __dealloc__(self):
        free(self.tags)


@cython.final
cdef class Selection:
    """The entries of some keys."""

    cdef readonly Py_ssize_t distinct  # keys
    cdef readonly Py_ssize_t live  # entries
    cdef Py_ssize_t used  # entries that `bits` covers
    cdef unsigned int *bits
    cdef int *listed  # the entries again, if they are at most one in FEW of all; or else NULL

    def __dealloc__(self):
        free(self.bits)
        free(self.listed)


@cython.final
cdef class Keys:
    """The keys of up to `capacity` entries, numbered as they come. No number is used twice.

    A key is known by its first entry, which is the owner of all its entries.
    """

    cdef readonly Py_ssize_t capacity
    cdef readonly Py_ssize_t used  # entries ever added
    cdef readonly Py_ssize_t live  # entries not removed
    cdef readonly Py_ssize_t distinct  # keys not removed
    cdef long long[::1] tags  # by entry: an owner's tag; NO_KEY for any other, or once removed
    cdef list objects  # by entry, as far as needed: an owner's key if its tag is a hash
    cdef int[::1] owners
    cdef int[::1] links  # by entry: another entry of the same key, or NONE at the chain's end
    cdef int[::1] table  # owners, by tag with linear probing; never more than half full

    def __cinit__(self, Py_ssize_t capacity):
        if not 0 < capacity <= MAX_ENTRIES:
            raise ValueError(f"a gallery holds at most {MAX_ENTRIES} entries")
        self.capacity = capacity
        self.tags, self.objects = aligned_zeros((capacity,), np.int64), []
        self.owners, self.links = aligned_zeros((2, capacity), np.int32)
        self.table = aligned_zeros((2 * capacity,), np.int32)
        self.table[:] = NONE

    cdef inline Py_ssize_t place(self, Batch batch, Py_ssize_t i) except -1:
        """The slot that holds a key's owner, or else a vacant one where it belongs."""
        cdef long long held, tag = batch.tags[i]
        cdef Py_ssize_t slot = slot_of(tag, self.table.shape[0]), vacant = NONE
        if i + 16 < batch.count:
            prefetch(&self.table[slot_of(batch.tags[i + 16], self.table.shape[0])])
        while self.table[slot] != NONE:
            held = self.tags[self.table[slot]]
            if held == tag and (tag < HASHED or self.objects[self.table[slot]] == batch.objects[i]):
                return slot
            if held == NO_KEY and vacant == NONE:
                vacant = slot
            slot = next_slot(slot, self.table.shape[0])
        return slot if vacant == NONE else vacant

    cdef inline int owner_at(self, Py_ssize_t slot) noexcept:
        cdef int owner = self.table[slot]
        return NONE if owner == NONE or self.tags[owner] == NO_KEY else owner

    cdef inline key_of(self, Py_ssize_t entry):
        cdef int owner = entry if self.tags[entry] != NO_KEY else self.owners[entry]
        if self.tags[owner] >= HASHED:
            return self.objects[owner]
        return None if self.tags[owner] == NO_KEY else <object>self.tags[owner]

    def __contains__(self, key):
        return self.owner_at(self.place(Batch([key]), 0)) != NONE

    def extend(self, keys):
        """Give each of the next entries its key: all of them, or none if this raises."""
        self.append(Batch(keys))

    cdef void append(self, Batch batch) except *:
        cdef Py_ssize_t i, slot, last = batch.count
        cdef int owner, entry
        while last and batch.tags[last - 1] < HASHED:
            last -= 1
        while last and len(self.objects) < self.used + last:
            self.objects.append(None)
        if batch.count > self.capacity - self.used:
            raise ValueError("there is no room for these keys")
        for i in range(batch.count):
            entry, slot = self.used, self.place(batch, i)
            owner = self.owner_at(slot)
            if owner == NONE:
                owner = self.table[slot] = entry
                self.tags[entry], self.links[entry] = batch.tags[i], NONE
                if batch.tags[i] >= HASHED:
                    self.objects[entry] = batch.objects[i]
                self.distinct += 1
            else:
                self.tags[entry], self.links[entry] = NO_KEY, self.links[owner]
                self.links[owner] = entry
            self.owners[entry] = owner
            self.used += 1
            self.live += 1

    def close(self):
        """Take no more entries."""
        self.capacity = self.used

    cdef void discard(self, int owner) noexcept:
        """Forget a key. Its chain of entries stays readable."""
        if self.tags[owner] >= HASHED:
            self.objects[owner] = None
        self.tags[owner] = NO_KEY
        self.distinct -= 1
        while owner != NONE:
            self.live -= 1
            owner = self.links[owner]

    def select(self, keys):
        """The entries of those of `keys` that are here."""
        cdef Batch batch = Batch(keys)
        cdef Selection chosen = Selection.__new__(Selection)
        cdef Py_ssize_t i, few = self.used // FEW
        cdef int entry
        chosen.bits = <unsigned int *>calloc(self.used // STRIDE + 1, 4)
        chosen.listed = <int *>malloc((few + 1) * sizeof(int))
        if not chosen.bits or not chosen.listed:
            raise MemoryError
        chosen.used = self.used
        for i in range(batch.count):
            entry = self.owner_at(self.place(batch, i))
            if entry == NONE or chosen.bits[entry // STRIDE] >> entry % STRIDE & 1:
                continue
            chosen.distinct += 1
            while entry != NONE:
                chosen.bits[entry // STRIDE] |= 1u << entry % STRIDE
                chosen.listed[min(chosen.live, few)] = entry
                chosen.live += 1
                entry = self.links[entry]
        if chosen.live > few:
            free(chosen.listed)
            chosen.listed = NULL
        return chosen

    def of(self, entries):
        """These live entries' keys: as an int64 array, unless some key has needed an object."""
        cdef long long[::1] tags = np.array(entries, np.int64, order="C")
        cdef Py_ssize_t i
        for i in range(tags.shape[0]):
            if not 0 <= tags[i] < self.used:
                raise IndexError("no such entry")
        if self.objects:
            return [self.key_of(tags[i]) for i in range(tags.shape[0])]
        for i in range(tags.shape[0]):
            tags[i] = self.tags[self.owners[tags[i]]]
        return tags.base

    def all(self):
        """Every key, in the order of their first entries."""
        cdef Py_ssize_t entry
        return [self.key_of(entry) for entry in range(self.used) if self.tags[entry] != NO_KEY]

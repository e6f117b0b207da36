# Which entries belong to which key. A dict would take more memory than the entries' codes do.

cdef enum:
    NONE = -1
    MAX_ENTRIES = 1 << 30


cdef inline Py_ssize_t slot_of(unsigned long long hashed, Py_ssize_t slots) noexcept nogil:
    # The multiplier is 2^64 over the golden ratio, which spreads consecutive integers evenly.
    return (hashed * 0x9E3779B97F4A7C15ULL >> 32) * slots >> 32


cdef inline Py_ssize_t next_slot(Py_ssize_t slot, Py_ssize_t slots) noexcept nogil:
    return slot + 1 if slot + 1 < slots else 0


@cython.final
cdef class Keys:
    """The keys of up to `capacity` entries, numbered as they come. No number is used twice.

    A key is known by its first entry, which is the owner of all its entries.
    """

    cdef readonly Py_ssize_t capacity
    cdef readonly Py_ssize_t used  # entries ever added
    cdef readonly Py_ssize_t live  # entries not removed
    cdef readonly Py_ssize_t distinct  # keys not removed
    cdef list names  # by entry: the key of an owner, and None for any other or once removed
    cdef int[::1] owners
    cdef int[::1] links  # by entry: another entry of the same key, or NONE at the chain's end
    cdef int[::1] table  # owners, by hash with linear probing; never more than two-thirds full

    def __cinit__(self, Py_ssize_t capacity):
        if not 0 < capacity <= MAX_ENTRIES:
            raise ValueError(f"a gallery holds at most {MAX_ENTRIES} entries")
        self.capacity = capacity
        self.names = []
        self.owners = np.empty(capacity, np.int32)
        self.links = np.empty(capacity, np.int32)
        self.table = np.full(capacity + capacity // 2 + 1, NONE, np.int32)

    cdef Py_ssize_t place(self, key) except -1:
        """The slot that holds the key's owner, or else a vacant one where it belongs."""
        cdef Py_ssize_t slot = slot_of(hash(key), self.table.shape[0]), vacant = NONE
        while self.table[slot] != NONE:
            name = self.names[self.table[slot]]
            if name is None:
                vacant = slot if vacant == NONE else vacant
            elif name is key or (type(name) is type(key) and name == key):
                return slot
            slot = next_slot(slot, self.table.shape[0])
        return slot if vacant == NONE else vacant

    cdef inline int owner_at(self, Py_ssize_t slot) except -2:
        cdef int owner = self.table[slot]
        return NONE if owner == NONE or self.names[owner] is None else owner

    cdef inline int owner_of(self, key) except -2:
        return self.owner_at(self.place(key)) if is_key(key) else NONE

    def __contains__(self, key):
        return self.owner_of(key) != NONE

    def extend(self, list keys not None):
        """Give each of the next entries its key: all of them, or none if this raises."""
        cdef Py_ssize_t slot
        cdef int owner, entry
        if len(keys) > self.capacity - self.used or not are_keys(keys):
            raise ValueError("too many keys, or one that is not an int or str")
        self.names += [None] * len(keys)
        for key in keys:
            entry, slot = self.used, self.place(key)
            owner = self.owner_at(slot)
            if owner == NONE:
                owner = self.table[slot] = entry
                self.names[entry] = key
                self.links[entry] = NONE
                self.distinct += 1
            else:
                self.links[entry] = self.links[owner]
                self.links[owner] = entry
            self.owners[entry] = owner
            self.used += 1
            self.live += 1

    cdef list chain(self, int entry):
        cdef list entries = []
        while entry != NONE:
            entries.append(entry)
            entry = self.links[entry]
        return entries

    def entries(self, list keys not None):
        """The entries of these keys, each once, and how many of the keys are here."""
        cdef set owners = {self.owner_of(key) for key in keys} - {NONE}
        return [entry for owner in owners for entry in self.chain(owner)], len(owners)

    def of(self, const long long[::1] entries not None):
        """The key of each of these entries."""
        cdef Py_ssize_t i
        cdef list keys = []
        for i in range(entries.shape[0]):
            if not 0 <= entries[i] < self.used:
                raise IndexError("no such entry")
            keys.append(self.names[self.owners[entries[i]]])
        return keys

    def all(self):
        """Every key, in the order of their first entries."""
        return [name for name in self.names if name is not None]

    cdef list discard(self, key):
        """Forget a key, and return its entries."""
        cdef int owner = self.owner_of(key)
        cdef list entries = self.chain(owner)
        if owner != NONE:
            self.names[owner] = None
            self.distinct -= 1
            self.live -= len(entries)
        return entries


cdef inline bint is_key(key) noexcept:
    # Exact types only: a subclass could run any code in the middle of a change.
    return type(key) is int or type(key) is str


cpdef bint are_keys(list keys) except -1:
    """Whether each item is exactly an int or a str."""
    for key in keys:
        if not is_key(key):
            return False
    return True

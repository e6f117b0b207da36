# The people who are remembered: a few views of each, and where and when they were last seen.

from libc.string cimport memcmp, memcpy, memmove, memset

import time as wall_clock

cdef extern from *:
    bint unlikely(bint condition)  # Cython's own macro

cpdef enum:
    MAX_VIEWS = 6


@cython.final
@cython.auto_pickle(True)
cdef class Memory:
    """People by id, with all their views in one matrix. `bias_of` gives directions' biases.

    The rows of the `changed` people are out of date until `refresh`.
    """

    cdef readonly dict people
    cdef dict changed
    cdef list views  # by row
    cdef readonly ndarray looks
    cdef ndarray bias
    cdef ndarray last  # no later than when each row's person was last seen
    cdef double earliest, latest  # bounds of `last`
    cdef public int64_t last_id
    cdef object bias_of

    def __init__(self, Py_ssize_t width, bias_of):
        self.people, self.changed, self.views, self.bias_of = {}, {}, [], bias_of
        self.looks = np.zeros((0, width), np.int16)
        self.bias, self.last = np.zeros(0, np.float32), np.zeros(0)
        self.earliest, self.latest = -INFINITY, INFINITY

    def latest_directions(self, numbers, camera):
        """The direction of the latest view by `camera` of each of these people who has one."""
        cdef Person person
        cdef PersonView one
        latest = {}
        for number in numbers:
            if (person := self.people.get(number)) is not None:
                for one in person.views:
                    if one.camera == camera:
                        latest[number] = one
        return self.directions(list(latest.values()))

    cdef Person enrol(self):
        """A person with no view yet.

        The id is the wall clock's microsecond, so that no restart can issue it again.
        """
        self.last_id = max(self.last_id + 1, <int64_t>(wall_clock.time_ns() // 1000))
        return self.new_person(self.last_id)

    cdef Person new_person(self, number):
        cdef Person person = Person.__new__(Person)
        person.id, person.views, person.tracks = number, [], {}
        self.people[number] = person
        return person

    cdef PersonView new_view(self, Person person, camera, int64_t group):
        cdef PersonView one = PersonView.__new__(PersonView)
        one.person, one.camera, one.group, one.row = person.id, camera, group, len(self.views)
        self.catch_up(one)
        self.views.append(one)
        person.views.append(one)
        return one

    cdef inline touch(self, Person person):
        if not person.changed:
            self.changed[person.id], person.changed = person, True

    cdef add_view(self, Person person, camera, int64_t group, total):
        """A view that follows a track's `total`. It may displace the person's least needed one."""
        cdef Py_ssize_t count = len(self.views)
        if count == len(self.looks):
            room = (0, count + 64)
            self.looks = np.pad(self.looks.reshape(count, len(total)), (room, (0, 0)))
            self.bias, self.last = np.pad(self.bias, room), np.pad(self.last, room)
        self.new_view(person, camera, group).sum = total
        self.thin(person)

    cdef merge(self, Person kept, Person gone):
        """Give the views and times of `gone` to `kept`."""
        cdef PersonView one
        for camera, last in gone.seen().items():
            kept.see(camera, max(last, kept.seen().get(camera, last)))
        for one in gone.views:
            one.person = kept.id
        kept.views, gone.views = kept.views + gone.views, []
        self.remove(gone)
        self.thin(kept)

    cdef remove(self, Person person):
        """Drop a person, and overwrite their rows."""
        del self.people[person.id]
        self.changed.pop(person.id, None)
        for one in person.views:
            self.drop(one)
        person.views = []

    cdef thin(self, Person person):
        """Drop the older of the two views that are most alike, until few enough remain."""
        cdef Py_ssize_t i, j, older, width = self.looks.shape[1]
        cdef float alike, most
        self.touch(person)
        while len(person.views) > MAX_VIEWS:
            unit, older, most = self.directions(person.views), 0, -2
            for i in range(len(unit)):
                for j in range(i + 1, len(unit)):
                    alike = dot(<float *>item(unit, i), <float *>item(unit, j), width)
                    if alike > most:
                        older, most = i, alike
            self.drop(person.views.pop(older))

    cdef drop(self, PersonView one):
        cdef PersonView moved = self.views.pop()
        cdef ndarray array
        for array in (self.looks, self.bias, self.last):
            memmove(item(array, one.row), item(array, moved.row), row_bytes(array))
            memset(item(array, moved.row), 0, row_bytes(array))
        if moved is not one:
            self.views[one.row], moved.row = moved, one.row

    cdef ndarray directions(self, list views):
        """The present direction of each view."""
        cdef Py_ssize_t i, j, width = self.looks.shape[1]
        cdef ndarray unit = new_array(2, len(views), width, cnp.NPY_FLOAT32)
        cdef PersonView one
        cdef const short *look
        cdef float *out
        for i, one in enumerate(views):
            out, look = <float *>item(unit, i), <short *>item(self.looks, one.row)
            for j in range(width if one.sum is None else 0):
                out[j] = look[j]
            write_direction(out if one.sum is None else floats(one.sum, width), out, width)
        return unit

    cdef tuple refresh(self, list people, list probes):
        """Bring these people's rows up to date. Returns the sums `probes` as looks, and biases.

        Both need the model's references, which are thus read once. A bias is most of a decision's
        cost, so none is taken again for a look that is as it was.
        """
        cdef Person person
        cdef PersonView one
        cdef Followed track
        cdef list following = [
            one for person in people for one in person.views if one.sum is not None
        ]
        cdef list stale = []
        cdef Py_ssize_t i, count = len(probes), width = self.looks.shape[1]
        cdef ndarray unit = new_array(2, count + len(following), width, cnp.NPY_FLOAT32)
        cdef ndarray fixed = new_array(2, count + len(following), width, cnp.NPY_INT16)
        for i, total in enumerate(probes):
            write_both(total, unit, fixed, i)
        for one in following:
            write_both(one.sum, unit, fixed, count)
            if memcmp(item(fixed, count), item(self.looks, one.row), width * sizeof(short)):
                stale.append(one)
                count += 1
        bias = self.bias_of(unit if count == len(unit) else unit[:count]) if count else None
        cdef const float *biases = floats(bias, count) if count else NULL
        for i, one in enumerate(stale, len(probes)):
            memcpy(item(self.looks, one.row), item(fixed, i), width * sizeof(short))
            (<float *>item(self.bias, one.row))[0] = biases[i]
        for one in following:
            track = (<Person>self.people[one.person]).tracks.get(one.camera)
            if track is None or track.whole is not one.sum:
                one.sum = None
        for person in people:
            del self.changed[person.id]
            person.changed = False
        return fixed, bias

    cdef ndarray distances(self, ndarray probes, ndarray bias, Py_ssize_t first, Py_ssize_t count):
        """To each of `views`, from `count` of the looks and biases that `refresh` gave."""
        cdef ndarray looks = self.looks, theirs = self.bias  # held while the GIL is not
        return look_distances(
            Looks(<short *>item(probes, first), <float *>item(bias, first), count),
            Looks(<short *>item(looks, 0), <float *>item(theirs, 0), len(self.views)),
            looks.shape[1],
        )

    cdef list unseen(self, double now, double seconds):
        """Those last seen more than `seconds` from `now`, either way: a clock can be set back."""
        if now - seconds <= self.earliest and self.latest <= now + seconds:
            return []
        cdef PersonView one
        cdef double last, earliest = now, latest = now
        cdef Py_ssize_t i
        gone = {}
        for i in range(len(self.views)):
            last = (<double *>item(self.last, i))[0]
            if fabs(last - now) > seconds:
                one = self.views[i]
                last = self.catch_up(one)
                if fabs(last - now) > seconds:
                    gone[one.person] = self.people[one.person]
            earliest, latest = min(earliest, last), max(latest, last)
        self.earliest, self.latest = earliest, latest
        return list(gone.values())

    cdef Person longest_unseen(self, dict watches):
        """The person who has been away the longest, or None if these `watches` see everyone."""
        cdef Py_ssize_t i, count = len(self.views)
        cdef ndarray copy = new_array(1, count, 0, cnp.NPY_FLOAT64)
        cdef double *last = <double *>item(copy, 0)
        cdef PersonView one
        cdef Person person
        cdef double seen
        memcpy(last, item(self.last, 0), count * sizeof(double))
        while last[(i := lowest(last, count))] < INFINITY:
            one = self.views[i]
            person, seen = self.people[one.person], self.catch_up(one)
            if last[i] != seen:
                last[i] = seen
            elif person.in_view(watches):
                last[i] = INFINITY
            else:
                return person
        return None

    cdef double catch_up(self, PersonView one) except? -1:
        cdef double last = (<Person>self.people[one.person]).latest()
        (<double *>item(self.last, one.row))[0] = last
        self.earliest, self.latest = min(self.earliest, last), max(self.latest, last)
        return last


cdef write_both(total, ndarray unit, ndarray fixed, Py_ssize_t i):
    """Put a sum's direction in row `i` of `unit`, and its look in that of `fixed`."""
    cdef Py_ssize_t width = unit.shape[1]
    write_direction(floats(total, width), <float *>item(unit, i), width)
    write_look(<float *>item(unit, i), <short *>item(fixed, i), width)


cdef inline Py_ssize_t lowest(const double *values, Py_ssize_t count) noexcept:
    """The place of the first of the least values."""
    cdef double least = INFINITY
    cdef Py_ssize_t i, place = 0
    for i in range(count):
        if unlikely(values[i] < least):  # a branch, so that no step waits for the one before
            least, place = values[i], i
    return place


cdef inline void *item(ndarray array, Py_ssize_t i) except NULL:
    """Row `i` of a C-ordered vector or matrix."""
    if not 0 <= i < array.shape[0]:
        raise ValueError("a row is out of range")
    return <char *>cnp.PyArray_DATA(array) + i * row_bytes(array)


cdef inline Py_ssize_t row_bytes(ndarray array) noexcept:
    return cnp.PyArray_ITEMSIZE(array) * (array.shape[1] if array.ndim == 2 else 1)

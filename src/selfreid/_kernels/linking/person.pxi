# One person who is remembered, and their views.


@cython.final
@cython.no_gc
@cython.auto_pickle(True)
cdef class PersonView:
    """A person as one track showed them, in a `row` of the memory.

    `sum` is the track's own, until the track has ended and the row is up to date.
    People who were merged may look nothing alike, so their views stay in separate groups.
    """

    cdef object person  # the id: with no cycle here, the garbage collector has nothing to walk
    cdef object camera, sum
    cdef int64_t group
    cdef Py_ssize_t row


@cython.final
@cython.auto_pickle(True)
cdef class Person:
    cdef object id
    cdef list views
    cdef dict tracks  # by camera, those that have not ended
    cdef bint changed  # whether they are in the memory's `changed`
    # The last time in each camera. The one that was set last, and so will be with every frame,
    # stands apart: it is put among the `others` only when they are all needed.
    cdef object camera
    cdef double time
    cdef dict others

    cdef inline see(self, camera, double time):
        if camera is not self.camera and self.camera is not None:
            self.seen()
        self.camera, self.time = camera, time

    cdef dict seen(self):
        """The last time in each camera. Only `see` may change it."""
        if self.others is None:
            self.others = {}
        self.others[self.camera] = self.time
        return self.others

    cdef double latest(self) except? -1:
        return self.time if self.others is None else latest_of(self.seen())

    cdef bint in_view(self, dict watches) except -1:
        """Whether they are in the latest frame of any camera's watch."""
        cdef Followed track
        for track in self.tracks.values():
            if track.last >= (<Watch>watches[track.camera]).clock:
                return True
        return False

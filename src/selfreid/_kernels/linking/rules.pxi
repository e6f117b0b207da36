# What a join must obey: how near two tracks are, and where a person can be.

cdef double SKEW = 1.0  # seconds by which two cameras' clocks may differ


@cython.final
@cython.auto_pickle(True)
cdef class Limits:
    """The greatest distance within one camera and between two, and each pair's own shift."""

    cdef double within, between
    cdef dict shifts
    cdef readonly double loosest

    def __init__(self, double within, double between, dict shifts not None, double loosest):
        self.within, self.between, self.shifts, self.loosest = within, between, shifts, loosest

    cdef double of(self, a, b) except? -1:
        """The limit for a track of camera `a` and one of camera `b`."""
        cdef double shift = self.shifts.get((a, b) if a < b else (b, a), 0.0) if self.shifts else 0
        return shift + (self.within if a == b else self.between)


@cython.auto_pickle(True)
cdef class Routes:
    """`transit` has the least and most seconds from leaving one camera to entering another.

    Cameras can see one person at once if they share one of their `groups`, or if `all_overlap`.
    """

    cdef readonly dict transit
    cdef dict groups
    cdef readonly bint all_overlap

    def __init__(self, dict transit not None, dict groups not None, bint all_overlap):
        self.transit, self.groups, self.all_overlap = transit, groups, all_overlap

    cdef bint overlap(self, a, b) except -1:
        """Whether two tracks of these cameras can show one person at once."""
        if a == b:
            return False
        return self.all_overlap or (
            a in self.groups and not self.groups[a].isdisjoint(self.groups.get(b, ()))
        )

    cdef bint allows(self, dict seen, camera, double start, double slack) except -1:
        """Whether someone last `seen` at these times by these cameras can enter at `start`.

        Another camera may still see them for `slack` seconds, since clocks differ.
        """
        cdef double time, least, most
        for other, time in seen.items():
            if time >= start and other == camera:
                return False
            if self.overlap(other, camera):
                continue
            if time > start + slack:
                return False
            if self.transit and (times := self.transit.get((other, camera))):
                least, most = times
                if least > 0 and start - time < least:
                    return False
                if start - time > most and time == latest_of(seen):
                    return False
        return True


cdef inline double slack_of(double length) noexcept:
    """For how much of a track's `length` in seconds another camera may seem to see its person."""
    return min(SKEW, length / 2) if length > 0 else -1e-6


cdef double latest_of(dict seen) except? -1:
    cdef double time, latest = -INFINITY
    for time in seen.values():
        latest = max(latest, time)
    return latest

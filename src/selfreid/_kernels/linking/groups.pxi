# Average linkage of a whole recording's tracks, the surest joins first. Only each track's nearest
# few propose joins, so memory grows with the number of tracks and not with its square.

from heapq import heappop, heappush

cdef enum:
    NEIGHBOURS = 24


@cython.final
cdef class Group:
    """Tracks that have been joined. Once it has joined another, `into` leads to the result."""

    cdef Py_ssize_t row  # of the sum of its tracks' directions
    cdef double bias  # the sum of theirs
    cdef list visits  # in order
    cdef dict cameras  # how many tracks each saw
    cdef Group into


@cython.final
cdef class Groups:
    """Tracks, by their float32 directions and biases and their (start, end, camera, number)."""

    cdef ndarray sums
    cdef list groups  # each track's first
    cdef list pairs  # (distance, later track, earlier track)
    cdef Routes routes
    cdef readonly Py_ssize_t count

    def __init__(self, directions, bias, list visits not None, Routes routes not None):
        cdef Py_ssize_t i, count = view(directions, "f", 2, 0).shape[0]
        cdef const float *biases = floats(bias, count)
        cdef Group group
        if len(visits) != count:
            raise ValueError("shapes do not match")
        self.sums, self.routes, self.count = np.array(directions), routes, count
        self.groups, self.pairs = [], []
        for i in range(count):
            group = Group.__new__(Group)
            group.row, group.bias, group.visits = i, biases[i], [visits[i]]
            group.cameras = {visits[i][2]: 1}
            self.groups.append(group)

    def propose(self, distances, Py_ssize_t start, float limit):
        """Pair tracks `start`... with their nearest earlier ones, given distances to tracks 0..."""
        cdef View given = view(distances, "f", 2, 0)
        cdef Py_ssize_t i, j
        cdef const float *found
        if not 0 <= start <= min(given.shape[1], len(self.groups)) - given.shape[0]:
            raise ValueError("shapes do not match")
        for i in range(given.shape[0]):
            found = <float *>row(&given, i)
            near = within(found, start + i, limit)
            if len(near) > NEIGHBOURS:
                near = np.sort(near[gathered(found, near).argpartition(NEIGHBOURS)[:NEIGHBOURS]])
            for j in near.tolist():
                self.pairs.append((found[j], start + i, j))

    def join(self, Limits limits not None):
        """Join the groups of the proposed pairs, while they are within `limits`."""
        cdef list queue = []
        cdef set offered = set()
        cdef float distance
        cdef Group a, b
        for distance, i, j in self.pairs:
            if distance <= <float>limits.loosest:
                self.offer(i, j, limits, queue, offered)
        while queue:
            _, i, j, size = heappop(queue)
            a, b = self.root(i), self.root(j)
            if a is b or size != len(a.visits) + len(b.visits):
                self.offer(i, j, limits, queue, offered)
            elif len(a.visits) >= len(b.visits):
                self.absorb(a, b)
            else:
                self.absorb(b, a)

    def visits(self):
        """Each group's visits."""
        cdef Group group
        return [group.visits[:] for group in self.groups if group.into is None]

    cdef Group root(self, i):
        cdef Group group = self.groups[i]
        while group.into is not None:
            group = group.into
        return group

    cdef offer(self, i, j, Limits limits, list queue, set offered):
        """Queue the join of two tracks' groups, if it is within the limits and is not there yet."""
        cdef Group a = self.root(i), b = self.root(j)
        cdef double excess
        if a is b:
            return
        PyErr_CheckSignals()
        size = len(a.visits) + len(b.visits)  # which changes whenever either group does
        if (join := (min(a.row, b.row), max(a.row, b.row), size)) not in offered:
            offered.add(join)
            if (excess := self.excess(a, b, limits)) <= 0:
                heappush(queue, (excess, i, j, size))

    cdef double excess(self, Group a, Group b, Limits limits) except? -1:
        """The mean, over pairs of their tracks, of the distance less its limit."""
        cdef double m, n, limit = 0, ours = len(a.visits), theirs = len(b.visits)
        for one, m in a.cameras.items():
            for other, n in b.cameras.items():
                limit += m * n * limits.of(one, other)
        cdef double alike = dot(self.sum(a), self.sum(b), self.sums.shape[1])
        return 2 - (2 * alike + limit) / (ours * theirs) - a.bias / ours - b.bias / theirs

    cdef absorb(self, Group kept, Group gone):
        """Join two groups, unless no one person could have made all their visits."""
        cdef list visits = kept.visits + gone.visits
        cdef dict seen = {}
        cdef double start, end
        cdef float *total = self.sum(kept)
        cdef const float *added = self.sum(gone)
        cdef Py_ssize_t j
        PyErr_CheckSignals()
        visits.sort()
        for start, end, camera, _ in visits:
            if not self.routes.allows(seen, camera, start, slack_of(end - start)):
                return
            seen[camera] = end
        for j in range(self.sums.shape[1]):
            total[j] += added[j]
        for camera, count in gone.cameras.items():
            kept.cameras[camera] = kept.cameras.get(camera, 0) + count
        kept.bias, kept.visits = kept.bias + gone.bias, visits
        gone.into, gone.visits = kept, None
        self.count -= 1

    cdef inline float *sum(self, Group group) except NULL:
        return <float *>item(self.sums, group.row)

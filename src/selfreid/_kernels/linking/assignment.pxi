# Deciding together who the pending tracks of one frame are.

from operator import attrgetter

cdef enum:
    SHORTLIST = 3  # people with the nearest views, and one more for each rival track
    MAX_SHORTLIST = 64
    CHUNK = 64  # tracks whose distances to everyone are held at once

cdef double RIVAL = 0.55  # the cosine under which two tracks are not expected to match one person
cdef object BY_EXCESS = attrgetter("excess")


@cython.final
cdef class Match:
    """A track's distance to one group of a person's views, and that less its limit."""

    cdef readonly double excess
    cdef double distance
    cdef Followed track
    cdef Person person
    cdef int64_t group


cdef dict assign(list ready, list others, Memory memory, Routes routes, among):
    """The match of each track that has one. The surest claim is met first.

    The `others` are not yet ready, but one that resembles a `ready` track may have a better claim.
    `among` gives the limits for a track that is compared with so many people.
    """
    cdef dict matches = {}
    if not memory.people:
        return matches
    cdef Followed track
    cdef list tracks = ready + rivals_of(ready, others)
    free = free_people(tracks, memory, routes)
    probes, bias = memory.refresh(free, [track.whole for track in tracks])
    cdef Py_ssize_t i, count = len(memory.people) - len(memory.changed)
    cdef Py_ssize_t most = min(SHORTLIST + len(tracks) - 1, <Py_ssize_t>MAX_SHORTLIST)
    cdef Limits limits = among(count)
    cdef const float *found
    cdef list claims = []
    for i, track in enumerate(tracks):
        if i % CHUNK == 0:
            PyErr_CheckSignals()
            distances = memory.distances(probes, bias, i, min(<Py_ssize_t>CHUNK, len(tracks) - i))
        found = <float *>item(distances, i % CHUNK)
        for person in near_people(track, found, limits.loosest, most, memory, routes):
            claims += claims_on(person, track, found, among, count)

    cdef Match match
    taken = set()
    if len(claims) > 1:
        claims.sort(key=BY_EXCESS)
    for match in claims:
        if match.track not in matches and match.person not in taken:
            matches[match.track] = match
            taken.add(match.person)
    return matches


cdef list rivals_of(list ready, list others):
    cdef Followed track, other
    cdef float scale
    rivals = {}
    for track in ready[:MAX_SHORTLIST]:
        scale = inverse_length(data_of(track.whole), track.width)
        for other in others:
            if other.cosine(data_of(track.whole), scale) > RIVAL:
                rivals[other] = None
    return list(rivals)


cdef list free_people(list tracks, Memory memory, Routes routes):
    """The changed people whom one of these tracks may show.

    Someone in plain view elsewhere is no candidate: they need no fresh row and use no rate.
    """
    cdef Followed track
    cdef Person person
    cdef double start = -INFINITY
    cdef bint here
    for track in tracks:
        start = max(start, track.start)
    camera, free = track.camera, []
    for person in memory.changed.values():
        # Most are in this camera's view, which `allows` would take far longer to find.
        here = person.camera is camera and person.time >= start
        if not person.tracks or (not here and routes.allows(person.seen(), camera, start, SKEW)):
            free.append(person)
    return free


cdef list near_people(
    Followed track, const float *distances, float limit, Py_ssize_t most, Memory memory,
    Routes routes,
):
    """The nearest `most` of those with a view within `limit` who could be where the track is."""
    cdef ndarray rows = within(distances, len(memory.views), limit)
    cdef Person person
    cdef Py_ssize_t i
    cdef list near = []
    if len(rows) > 1:
        rows = rows[gathered(distances, rows).argsort()]
    for i in range(len(rows)):
        person = memory.people[(<PersonView>memory.views[(<int64_t *>item(rows, i))[0]]).person]
        if not person.changed and person not in near:
            if routes.allows(person.seen(), track.camera, track.start, SKEW):
                near.append(person)
                if len(near) == most:
                    break
    return near


cdef list claims_on(
    Person person, Followed track, const float *distances, among, Py_ssize_t people
):
    """Each camera that saw the person offers its nearest view, and the mean of those is judged.

    The nearest of all would let one odd view draw in a stranger, and then that stranger's like.
    """
    cdef dict groups = {}, nearest
    cdef PersonView one
    cdef Limits limits
    cdef Match match
    cdef double distance, total, limit
    for one in person.views:
        nearest = groups.setdefault(one.group, {})
        distance = nearest.get(one.camera, INFINITY)
        nearest[one.camera] = min(distance, distances[one.row])
    claims = []
    for group, nearest in groups.items():
        limits = among(people * sqrt(<double>len(person.views) / len(nearest)))
        total = limit = 0
        for camera, distance in nearest.items():
            total += distance
            limit += limits.of(track.camera, camera)
        match = Match.__new__(Match)
        match.track, match.person, match.group = track, person, group
        match.distance = total / len(nearest)
        match.excess = match.distance - limit / len(nearest)
        if match.excess <= 0:
            claims.append(match)
    return claims


cdef ndarray within(const float *distances, Py_ssize_t count, float limit):
    """The int64 places of those of `count` distances that are within `limit`."""
    cdef Py_ssize_t i, found = 0
    for i in range(count):
        found += distances[i] <= limit
    cdef ndarray places = new_array(1, found, 0, cnp.NPY_INT64)
    cdef int64_t *out = <int64_t *>cnp.PyArray_DATA(places)
    i = count
    while found and i:
        i -= 1
        if distances[i] <= limit:
            found -= 1
            out[found] = i
    return places


cdef ndarray gathered(const float *distances, ndarray places):
    cdef ndarray values = new_array(1, len(places), 0, cnp.NPY_FLOAT32)
    cdef Py_ssize_t i
    for i in range(len(places)):
        (<float *>item(values, i))[0] = distances[(<int64_t *>item(places, i))[0]]
    return values

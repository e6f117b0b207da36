# Gathering each live track's evidence, and noticing when it has jumped to someone else. This runs
# for every box of every frame; what is done once for a track is in identities/.

cimport cython

cdef object zeros
from numpy import zeros

cdef object UNCONFIRMED
from selfreid.arrays import UNCONFIRMED

cdef enum:
    FEWEST_CROPS = 3
    ENOUGH_CROPS = 8
    SETTLED_CROPS = 10  # over which a track's usual likeness is averaged
    MOST_CROPS = 64

cdef double ENOUGH_SECONDS = 0.8
# Shares of a track's usual likeness: under which a crop is someone else's, before and after that
# has settled, and over which the mean of several such crops is the same person's after all.
cdef double ALIKE_AT_FIRST = 0.6, ALIKE = 0.7, REJOINING = 0.8
cdef float RECENT_FADE = 0.7, WHOLE_FADE = 0.998  # with each crop, of a track's two sums


@cython.final
@cython.auto_pickle(True)
cdef class Followed:
    """A track that has not ended. `recent` and `whole` are fading sums of its crops' directions.

    While its crops look like someone else, they go to a `successor`. That is dropped if they look
    like the track again. If instead it gathers enough evidence, it takes over.
    """

    cdef readonly object camera, name, recent, whole
    cdef readonly double start, last
    cdef readonly Py_ssize_t crops  # those of its frames that count as evidence
    cdef readonly Followed successor
    cdef public object person, view, sighting  # once it has been decided
    cdef Py_ssize_t frames
    cdef double step  # seconds between its last two frames
    cdef double likeness  # the usual cosine between a crop and the recent sum

    def __init__(self, camera, name, double time, Py_ssize_t width):
        self.camera, self.name, self.start, self.last = camera, name, time, time
        self.recent, self.whole = zeros(width, "f"), zeros(width, "f")

    cpdef double cosine(self, Followed other) except? -2:
        """Between this track's recent crops and all of `other`'s."""
        if other is None:
            raise TypeError("a track is needed")
        cdef View whole = view(other.whole, "f", 1, 0)
        cdef Py_ssize_t width = whole.shape[0]
        return cosine_of(floats(self.recent, width), <float *>whole.data, width)

    cpdef bint overdue(self, double patience) noexcept:
        """Whether its next frame would come after `patience` has run out."""
        return self.last + self.step - self.start >= patience

    cdef bint ready(self, double patience) noexcept:
        """Whether it is time to say who this is."""
        if self.crops >= (ENOUGH_CROPS if self.last - self.start >= ENOUGH_SECONDS else MOST_CROPS):
            return True
        return self.crops >= min(<Py_ssize_t>FEWEST_CROPS, self.frames) and self.overdue(patience)

    cdef void tick(self, double time) noexcept:
        """Count a frame, whatever its crop is worth."""
        self.frames += 1
        if time > self.last:
            self.step, self.last = time - self.last, time

    cdef int take(self, const float *crop, Py_ssize_t width, double too_far) except -1:
        """Take in a crop, or pass it to the successor if it is someone else's.

        That of a steady track is also someone else's under the cosine `too_far`.
        """
        cdef double least = -2
        cdef Followed successor = self.successor
        if self.crops >= FEWEST_CROPS:
            least = self.likeness * (ALIKE if self.crops >= SETTLED_CROPS else ALIKE_AT_FIRST)
            least = max(least, min(too_far, 1 - 4 * (1.01 - self.likeness)))
        if successor is not None:
            least = max(least, cosine_of(floats(successor.recent, width), crop, width))
        if self.add(crop, width, least):
            self.successor = None
            return 0
        if successor is None:
            successor = self.successor = Followed(self.camera, self.name, self.last, width)
            successor.frames = 1
        successor.add(crop, width, -2)
        least = max(REJOINING * self.likeness, too_far)
        if successor.crops >= FEWEST_CROPS and successor.cosine(self) > least:
            self.recent, self.successor = successor.recent, None
            self.whole += successor.whole
        return 0

    cdef bint add(self, const float *crop, Py_ssize_t width, double least) except -1:
        """Take in a crop, unless its cosine with the recent ones is under `least`."""
        cdef float *recent = floats(self.recent, width)
        cdef float *whole = floats(self.whole, width)
        cdef float scale = inverse_length(crop, width)
        cdef double cosine = dot(recent, crop, width) * scale * inverse_length(recent, width)
        cdef Py_ssize_t j
        if cosine < least:
            return False
        for j in range(width):
            recent[j] = RECENT_FADE * recent[j] + scale * crop[j]
            whole[j] = WHOLE_FADE * whole[j] + scale * crop[j]
        if self.crops:
            self.likeness += (cosine - self.likeness) / min(self.crops, <Py_ssize_t>SETTLED_CROPS)
        self.crops += 1
        return True


@cython.final
@cython.auto_pickle(True)
cdef class Watch:
    """One camera's `tracks` by name, and the time of its latest frame.

    A decided track keeps its person's `seen` up to date, and puts them in `changed`.
    """

    cdef readonly dict tracks
    cdef readonly double clock
    cdef object camera
    cdef dict changed
    cdef double patience, too_far

    def __init__(self, camera, dict changed not None, double patience, double too_far):
        self.tracks, self.camera, self.changed = {}, camera, changed
        self.patience, self.too_far = patience, too_far

    def advance(self, list names not None, rows, Py_ssize_t width, clean, double time):
        """Add a frame: the first `width` columns of those of float32 `rows` that are `clean`.

        Returns each row's track or None, the tracks that are ready, and the other pending ones.
        """
        cdef View crops = view(rows, "f", 2, 0), good = view(clean, "?", 1, 0)
        cdef Followed track
        cdef Py_ssize_t i
        if not (len(names) == crops.shape[0] == good.shape[0] and 0 < width <= crops.shape[1]):
            raise ValueError("shapes do not match")
        self.clock = time
        tracks, ready, others = [], [], []
        for i, name in enumerate(names[:]):
            if (track := self.tracks.get(name)) is None:
                if name == UNCONFIRMED:
                    tracks.append(None)
                    continue
                track = self.tracks[name] = Followed(self.camera, name, time, width)
            track.tick(time)
            if track.successor is not None:
                track.successor.tick(time)
            if good.data[i]:
                track.take(<float *>row(&crops, i), width, self.too_far)
            if track.successor is not None:
                if track.successor.frames > 1 and track.successor.ready(self.patience):
                    self.end(track)
                    track = self.tracks[name] = track.successor
                    ready.append(track)
            elif (person := track.person) is not None:
                person.seen[self.camera] = track.last
                self.changed[person.id] = person
            elif track.crops:
                (ready if track.ready(self.patience) else others).append(track)
            tracks.append(track)
        return tracks, ready, others

    def end(self, Followed track not None):
        del self.tracks[track.name]
        if (person := track.person) is not None:
            del person.tracks[self.camera]
            self.changed[person.id] = person

    def end_stale(self, double time, double seconds):
        """End the tracks last seen more than `seconds` from `time`, either way."""
        cdef Followed track
        for track in list(self.tracks.values()):
            if track is not None and fabs(time - track.last) > seconds:
                self.end(track)


cdef inline double cosine_of(const float *a, const float *b, Py_ssize_t width) noexcept:
    return dot(a, b, width) * inverse_length(a, width) * inverse_length(b, width)

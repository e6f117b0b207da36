# Gathering each live track's evidence, and noticing when it has jumped to someone else. This runs
# for every box of every frame.

from libc.math cimport fabs

from selfreid import arrays

cdef object UNCONFIRMED = int(arrays.UNCONFIRMED)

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

    cdef object camera, name
    cdef readonly ndarray recent, whole
    cdef Py_ssize_t width
    cdef float recent_scale  # the inverse of that sum's length
    cdef double start, last
    cdef readonly Py_ssize_t crops  # those of its frames that count as evidence
    cdef Followed successor
    cdef Person person  # once it has been decided
    cdef object sighting
    cdef Py_ssize_t frames
    cdef double step  # seconds between its last two frames
    cdef double likeness  # the usual cosine between a crop and the recent sum

    def __init__(self, camera, name, double time, Py_ssize_t width):
        self.camera, self.name, self.start, self.last = camera, name, time, time
        self.recent, self.whole, self.width = zero_vector(width), zero_vector(width), width

    cdef inline double cosine(self, const float *vector, float scale) noexcept:
        """Between its recent crops and a vector whose `inverse_length` is `scale`."""
        return dot(data_of(self.recent), vector, self.width) * self.recent_scale * scale

    cdef bint overdue(self, double patience) noexcept:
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

    cdef int take(self, const float *crop, double too_far) except -1:
        """Take in a crop, or pass it to the successor if it is someone else's.

        That of a steady track is also someone else's under the cosine `too_far`.
        """
        cdef double least = -2
        cdef float scale = inverse_length(crop, self.width)
        cdef Followed successor = self.successor
        if self.crops >= FEWEST_CROPS:
            least = self.likeness * (ALIKE if self.crops >= SETTLED_CROPS else ALIKE_AT_FIRST)
            least = max(least, min(too_far, 1 - 4 * (1.01 - self.likeness)))
        if successor is not None:
            least = max(least, successor.cosine(crop, scale))
        if self.add(crop, scale, least):
            self.successor = None
            return 0
        if successor is None:
            successor = self.successor = Followed(self.camera, self.name, self.last, self.width)
            successor.frames = 1
        successor.add(crop, scale, -2)
        least = max(REJOINING * self.likeness, too_far)
        scale = inverse_length(data_of(self.whole), self.width)
        if successor.crops >= FEWEST_CROPS and successor.cosine(data_of(self.whole), scale) > least:
            self.recent, self.recent_scale = successor.recent, successor.recent_scale
            self.successor = None
            self.whole += successor.whole
        return 0

    cdef bint add(self, const float *crop, float scale, double least) noexcept:
        """Take in a crop, unless its cosine with the recent ones is under `least`."""
        cdef float *recent = data_of(self.recent)
        cdef float *whole = data_of(self.whole)
        cdef Py_ssize_t j, width = self.width
        cdef double cosine = dot(recent, crop, width) * scale * self.recent_scale
        if cosine < least:
            return False
        for j in range(width):
            recent[j] = RECENT_FADE * recent[j] + scale * crop[j]
            whole[j] = WHOLE_FADE * whole[j] + scale * crop[j]
        self.recent_scale = inverse_length(recent, width)
        if self.crops:
            self.likeness += (cosine - self.likeness) / min(self.crops, <Py_ssize_t>SETTLED_CROPS)
        self.crops += 1
        return True


@cython.final
@cython.auto_pickle(True)
cdef class Watch:
    """One camera's `tracks` by name, and the time of its latest frame.

    A decided track keeps its person's `seen` up to date, and tells the memory of the change.
    """

    cdef dict tracks
    cdef double clock
    cdef object camera
    cdef Memory memory
    cdef double patience, too_far

    def __init__(self, camera, Memory memory not None, double patience, double too_far):
        self.tracks, self.camera, self.memory = {}, camera, memory
        self.patience, self.too_far = patience, too_far

    cpdef tuple advance(self, list names, rows, Py_ssize_t width, clean, double time):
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
        for i in range(crops.shape[0]):
            name = names[i]
            if (track := self.tracks.get(name)) is None:
                if name == UNCONFIRMED:
                    tracks.append(None)
                    continue
                track = self.tracks[name] = Followed(self.camera, name, time, width)
            if track.width != width:
                raise ValueError("shapes do not match")
            track.tick(time)
            if track.successor is not None:
                track.successor.tick(time)
            if good.data[i]:
                track.take(<float *>row(&crops, i), self.too_far)
            if track.successor is not None:
                if track.successor.frames > 1 and track.successor.ready(self.patience):
                    self.end(track)
                    track = self.tracks[name] = track.successor
                    ready.append(track)
            elif track.person is not None:
                track.person.see(self.camera, track.last)
                self.memory.touch(track.person)
            elif track.crops:
                (ready if track.ready(self.patience) else others).append(track)
            tracks.append(track)
        return tracks, ready, others

    cdef end(self, Followed track):
        del self.tracks[track.name]
        if track.person is not None:
            del track.person.tracks[self.camera]
            self.memory.touch(track.person)

    cdef end_stale(self, double time, double seconds):
        """End the tracks last seen more than `seconds` from `time`, either way."""
        cdef Py_ssize_t at = 0
        cdef PyObject *track
        stale = []
        while PyDict_Next(self.tracks, &at, NULL, &track):  # borrowed, for a quarter of the time
            if fabs(time - (<Followed>track).last) > seconds:
                stale.append(<object>track)
        for each in stale:
            self.end(each)


cdef inline float *data_of(ndarray vector) noexcept:
    return <float *>cnp.PyArray_DATA(vector)

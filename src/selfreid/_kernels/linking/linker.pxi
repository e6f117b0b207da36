# Who each live track is: deciding it, and keeping tracks and people in step.


@cython.final
@cython.auto_pickle(True)
cdef class Linker:
    """The state of `Identities`.

    `among` gives the `Limits` for so many people, and `sighting` makes a result. `drifts`, unless
    it is None, has for each camera something to `note` who enters.
    """

    cdef Memory memory
    cdef Routes routes
    cdef object among, sighting, pending, unusable, drifts
    cdef dict watches  # by camera
    cdef double ttl, timeout, patience, max_people, too_far

    def __init__(
        self, Memory memory not None, Routes routes not None, among, spans, double too_far,
        sighting, drifts,
    ):
        self.memory, self.routes, self.among, self.watches = memory, routes, among, {}
        self.ttl, self.timeout, self.patience, max_people = spans
        self.max_people, self.too_far, self.drifts = min(max_people, INFINITY), too_far, drifts
        self.sighting = sighting
        self.pending, self.unusable = sighting(None, "pending"), sighting(None, "unusable")

    def frame(self, camera, list names not None, rows, Py_ssize_t width, usable, clean, time):
        """Add a frame as `Watch.advance` does, decide those who are ready, and say who each is."""
        cdef View good = view(usable, "?", 1, 0)
        cdef Followed track
        cdef Watch watch
        cdef Py_ssize_t i
        if good.shape[0] != len(names):
            raise ValueError("shapes do not match")
        self.expire(time, camera)
        if (watch := self.watches.get(camera)) is None:
            watch = self.watches[camera] = Watch(camera, self.memory, self.patience, self.too_far)
        tracks, ready, others = watch.advance(names, rows, width, clean, time)
        if ready:
            self.decide(ready, others, False)
        sightings = []
        for i, track in enumerate(<list>tracks):
            if not good.data[i]:
                sightings.append(self.unusable)
            elif track is None or track.person is None or track.successor is not None:
                sightings.append(self.pending)
            else:
                sightings.append(track.sighting)
        return sightings

    def end_track(self, camera, name):
        cdef Watch watch = self.watches.get(camera)
        cdef Followed track = None if watch is None else watch.tracks.get(name)
        if track is None:
            return self.unusable
        if track.crops and track.person is None:
            self.decide([track], [], True)
        watch.end(track)
        return track.sighting or self.unusable

    def merge(self, keep, other):
        cdef Person kept = self.person(keep), gone = self.person(other)
        cdef Followed track, rival
        if kept is gone:
            return
        rivals = [(kept.tracks[c], gone.tracks[c]) for c in kept.tracks if c in gone.tracks]
        for track, rival in rivals:
            if track.last == rival.last:
                raise ValueError(
                    f"{kept.id} and {gone.id} are in one frame now, so they are two people"
                )
        for track, rival in rivals:
            self.end(track if track.last < rival.last else rival)
        for camera, track in gone.tracks.items():
            kept.tracks[camera], track.person = track, kept
            track.sighting = self.sighting(kept.id, "matched", track.sighting.distance)
        self.memory.merge(kept, gone)

    def forget(self, number):
        self.erase(self.person(number))

    cpdef make_room(self, int extra):
        """Erase those away the longest, but nobody who is in view."""
        while self.memory.people and len(self.memory.people) + extra > self.max_people:
            if (person := self.memory.longest_unseen(self.watches)) is None:
                return
            self.erase(person)

    cpdef expire(self, double time, camera):
        """End tracks by their own camera's clock, and erase people by anyone's."""
        cdef Watch watch
        cdef Person person
        cdef Followed track
        for watch in list(self.watches.values()):
            if camera is None or camera == watch.camera:
                watch.end_stale(time, self.timeout)
            elif fabs(time - watch.clock) > self.ttl + self.timeout:
                watch.end_stale(time, self.ttl + self.timeout)
            if not watch.tracks:
                del self.watches[watch.camera]
        for person in self.memory.unseen(time, self.ttl):
            for track in person.tracks.values():
                if fabs(time - track.last) <= self.timeout:
                    break
            else:
                self.erase(person)

    cdef decide(self, list ready, list others, bint forced):
        """Say who the `ready` tracks are. Pending `others` may have a better claim."""
        cdef dict matches = assign(ready, others, self.memory, self.routes, self.among)
        cdef Followed track
        cdef Person person
        cdef Match match
        new = []
        for track in ready:
            match = matches.get(track)
            if match is not None and self.routes.allows(
                match.person.seen(), track.camera, track.start, slack_of(track.last - track.start)
            ):
                track.sighting = self.sighting(match.person.id, "matched", match.distance)
                self.attach(track, match.person, match.group)
            elif match is None or forced or track.overdue(self.patience):
                new.append(track)
            # Otherwise it is too early to tell a clock that is out of step from two people.
        for track in new:
            self.make_room(1)
            person = self.memory.enrol()
            track.sighting = self.sighting(person.id, "new")
            self.attach(track, person, person.id)

    cdef attach(self, Followed track, Person person, int64_t group):
        cdef Followed other
        for other in list(person.tracks.values()):
            if not self.routes.overlap(other.camera, track.camera):
                self.end(other)  # if it comes back it is decided again, so no id is in two places
        person.tracks[track.camera], track.person = track, person
        person.see(track.camera, track.last)
        self.memory.add_view(person, track.camera, group, track.whole)
        if self.drifts is not None:
            self.drifts[track.camera].note(person.id)

    cdef erase(self, Person person):
        for track in list(person.tracks.values()):
            self.end(track)
        self.memory.remove(person)

    cdef end(self, Followed track):
        (<Watch>self.watches[track.camera]).end(track)

    cdef Person person(self, number):
        if number not in self.memory.people:
            raise KeyError(f"person {number!r} is not remembered")
        return self.memory.people[number]

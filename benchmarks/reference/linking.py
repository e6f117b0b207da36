"""Linking tracks as trackers do, in NumPy and SciPy. These are peers to time, and not oracles.

They have one view of each person and one fixed threshold, and know nothing of cameras.
"""

import os

import numpy as np
from scipy.optimize import linear_sum_assignment

ALIKE, ENOUGH, TIMEOUT, MOST_TRACKS = 0.5, 8, 5, 1024


def unit(rows):
    return rows / np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]


class People:
    """A look and an id in each slot. A newcomer takes the slot of whoever was seen longest ago."""

    def __init__(self, looks):
        self.looks, self.ids, self.seen = looks.copy(), np.arange(len(looks)), np.zeros(len(looks))
        self.next_id = len(looks)

    def assign(self, probes, time):
        """The slot of each probe, whose look it then refreshes."""
        alike = probes @ self.looks.T
        rows, slots = linear_sum_assignment(alike, maximize=True)
        known = alike[rows, slots] > ALIKE
        self.seen[slots[known]] = time
        for row in np.flatnonzero(~known):
            slot = slots[row] = self.seen.argmin()
            self.looks[slot], self.ids[slot], self.seen[slot] = 0, self.next_id, time
            self.next_id += 1
        self.looks[slots] = unit(0.9 * self.looks[slots] + 0.1 * probes)
        return slots

    def update(self, rows, track_ids, time):
        """Assign every row of every frame afresh."""
        return self.ids[self.assign(rows, time)].tolist()

    def merge(self, keep, other):
        self.looks[self.ids == keep] = unit(
            self.looks[self.ids == keep] + self.looks[self.ids == other]
        )
        self.forget(other)

    def forget(self, person):
        slot = self.ids == person
        self.looks[slot], self.ids[slot], self.seen[slot] = 0, -1, -np.inf

    def save(self, path):
        with open(f"{path}.tmp", "wb") as file:
            np.savez(file, looks=self.looks, ids=self.ids, seen=self.seen)
            file.flush()
            os.fsync(file.fileno())
        os.replace(f"{path}.tmp", path)

    @staticmethod
    def load(path):
        with np.load(path) as file:
            return dict(file)


class Tracks(People):
    """Sums each track's rows, starts again when it jumps, and assigns it only once."""

    def __init__(self, looks):
        super().__init__(looks)
        self.places, self.free = {}, list(range(MOST_TRACKS))
        self.sums = np.zeros((MOST_TRACKS, looks.shape[1]), np.float32)
        self.counts, self.person = np.zeros((2, MOST_TRACKS), int)
        self.last, self.swept = np.zeros(MOST_TRACKS), 0

    def update(self, rows, track_ids, time):
        if time - self.swept > 1:
            self.swept = time
            for track in [t for t, at in self.places.items() if time - self.last[at] > TIMEOUT]:
                self.free.append(self.places.pop(track))
        places = np.array([self.places.get(t) or self._begin(t) for t in track_ids.tolist()])
        sums = self.sums[places]
        lengths = np.sqrt(np.einsum("ij,ij->i", sums, sums))
        if (jumped := np.einsum("ij,ij->i", sums, rows) < ALIKE * lengths).any():
            sums[jumped], self.counts[places[jumped]], self.person[places[jumped]] = 0, 0, -1
        sums += rows
        counts = self.counts[places] + 1
        self.sums[places], self.counts[places], self.last[places] = sums, counts, time
        if len(ready := places[counts == ENOUGH]):
            self.person[ready] = self.ids[self.assign(unit(self.sums[ready]), time)]
        return self.person[places].tolist()

    def end_track(self, track):
        self.free.append(place := self.places.pop(track))
        if self.person[place] < 0:
            return self.ids[self.assign(unit(self.sums[place, None]), self.last[place])[0]]
        return self.person[place]

    def _begin(self, track):
        place = self.places[track] = self.free.pop()
        self.sums[place], self.counts[place], self.person[place] = 0, 0, -1
        return place

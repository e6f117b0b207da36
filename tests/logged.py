"""A site file of made-up visits, whose model takes vectors."""

import numpy as np

from selfreid import Model
from selfreid.embedding.linkage import directions
from selfreid.identities.tracklets import Tracklets
from selfreid.site.file import Entries, SiteFile


class Log:
    WIDTH = 256

    def __init__(self, path):
        self.path, self.model = path, Model(descriptor=None)
        self.file = SiteFile(path, self.model)
        self.close = self.file.close

    def look(self, person):
        return directions(np.random.default_rng(person).normal(size=(1, self.WIDTH)))

    def add(self, visits, counted=True, first=None):
        """Each is a person, camera, track, start and end. Their ids count from `first`."""
        person, cameras, tracks, *times = map(np.array, zip(*visits, strict=True))
        names, camera = np.unique(cameras, return_inverse=True)
        ids, zeros = np.arange(len(visits)) + (first or self.file.last_visit() + 1), 0 * person
        who = ids, person, zeros < counted, zeros, names.tolist(), tracks.astype(str).tolist()
        tracklets = Tracklets.of(camera, ids, np.column_stack(times).astype(float))
        with self.file.transaction():
            self.file.put(
                Entries(*who, tracklets, zeros, np.vstack([self.look(p) for p in person]))
            )

"""Synthetic people walking past a `Site`."""

from functools import cache

import numpy as np

import selfreid
from selfreid import synthetic

FPS, POSES = 8, 6


@cache
def model():
    """Fitted on other people than those who walk."""
    crops, ids, cameras = synthetic.people(80, images=2)
    names = np.array(["door", "hall"])[cameras]
    return selfreid.Model(dim=48).fit(crops, ids, names, color="rgb", progress=False)


@cache
def figures():
    return synthetic.people(40, cameras=1, images=POSES, seed=7)[0].reshape(40, POSES, 128, 64, 3)


def shot(people, step):
    """A frame with each person in a lane of their own, and their boxes."""
    frame, boxes = np.zeros((160, 140 * max(len(people), 1), 3), np.uint8), []
    for lane, person in enumerate(people):
        left = 140 * lane + abs(step % 140 - 70)
        frame[16:144, left : left + 64] = figures()[person, step % POSES]
        boxes.append([left, 16, left + 64, 144])
    return frame, boxes


def walk(site, who, start, seconds=3, camera="door"):
    """Play the tracks ``{track id: person}``, and give each frame's sightings."""
    return [
        site.update(
            *shot(list(who.values()), step),
            track_ids=list(who),
            camera=camera,
            time=start + step / FPS,
            color="rgb",
        )
        for step in range(int(seconds * FPS))
    ]


def ids(site, who, start, seconds=3, camera="door"):
    """The person whom each track ends as."""
    return [sighting.person for sighting in walk(site, who, start, seconds, camera)[-1]]


def on_disk(path):
    """The bytes of a site file and of all that lies beside it."""
    return b"".join(file.read_bytes() for file in path.parent.iterdir())

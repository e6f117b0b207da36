import numpy as np
import pytest

import selfreid

WIDTH = 64


class Crowd:
    """Synthetic people: each is a direction, which their crops scatter about."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.looks = self.rng.normal(size=(3000, WIDTH))

    def __call__(self, people):
        rows = self.looks[list(people)]
        return (rows + 0.3 * self.rng.normal(size=rows.shape)).astype(np.float32)


@pytest.fixture
def crowd():
    return Crowd()


@pytest.fixture(scope="session")
def model():
    """Fitted on other people than `crowd`'s, in two cameras."""
    ids, cameras, _ = np.indices((80, 2, 3)).reshape(3, -1)
    return selfreid.Model(descriptor=None).fit(Crowd(1)(ids), ids, np.array(["a", "b"])[cameras])


@pytest.fixture
def walk(crowd):
    """`walk(people, {track: person}, camera, start)` plays frames, and gives each one's result."""

    def play(people, who, camera, start, frames=10, **keywords):
        return [
            people.update(
                people.model.embed(crowd(who.values()), camera=None),
                list(who),
                camera=camera,
                time=start + frame / 5,
                **keywords,
            )
            for frame in range(frames)
        ]

    return play


@pytest.fixture
def visit(walk):
    """One person's track, and its last sighting."""
    return lambda people, person, camera, start, track=None: walk(
        people, {f"{person}@{start}" if track is None else track: person}, camera, start
    )[-1][0]

"""Drawn people who pass a row of cameras, and a tracker that breaks, swaps and hallucinates."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import combinations, count
from typing import NamedTuple

import numpy as np

from selfreid.arrays import Array, Bytes, whole_number
from selfreid.pairs import runs
from selfreid.synthetic.figures import HEIGHT, WIDTH, cutouts

FPS = 8
SIZE = 480, 200  # width and height
TRANSIT = 8.0  # seconds from the first camera to the second. Each further leg takes 3 more
_POSES = 5
_BREAKS, _SWAPS, _DUPLICATES, _GHOSTS = 0.4, 0.5, 0.1, 0.2  # for each walk, or each meeting


class Camera(NamedTuple):
    """`truth` and `tracks` are MOT rows of frame, id, left, top, width and height, from 1.

    `figures` (people, poses, h, w, 4) are RGBA, under this camera's light.
    """

    truth: Array
    tracks: Array
    figures: Bytes
    background: Bytes

    def frames(self, positions: Iterable[int] | None = None) -> Iterator[Bytes]:
        """The RGB frames at these positions from 0, or all up to the last box."""
        last = max(self.truth[:, 0].max(initial=0), self.tracks[:, 0].max(initial=0))
        for position in range(last) if positions is None else positions:
            frame, here = self.background.copy(), self.truth[self.truth[:, 0] == position + 1]
            for _, person, left, top, *_ in here[np.argsort(here[:, 3])] - 1:  # the nearest last
                figure = self.figures[person, position % _POSES]
                place = frame[top : top + HEIGHT, left : left + WIDTH]
                np.copyto(place, figure[..., :3], where=figure[..., 3:] > 0)
            yield frame


def site(people: int = 24, cameras: int = 3, seed: int = 0, faults: bool = True) -> list[Camera]:
    """Each person walks one way past up to three neighbouring cameras, filmed at `FPS`.

    With `faults`, the tracker loses people and finds them under new ids, swaps two who meet, puts
    a second box on some, and follows bits of the wall.
    """
    people, cameras = whole_number(people, "people"), whole_number(cameras, "cameras")
    rng = np.random.default_rng(whole_number(seed, "seed", 0))
    rows: list[list[tuple[int, ...]]] = [[] for _ in range(cameras)]
    for person in range(people):
        way, time = rng.choice((-1, 1)), (person + rng.random()) * 8 / min(cameras + 1, 6)
        passed = range(first := rng.integers(max(cameras - 2, 1)), min(first + 3, cameras))
        for camera in passed[::way]:
            steps, top = int(FPS * rng.uniform(4, 6)), rng.integers(1, SIZE[1] - HEIGHT)
            lefts = np.linspace(1, SIZE[0] - WIDTH, steps).astype(int)[::way]
            rows[camera] += [
                (int(time * FPS) + step, person + 1, left, int(top), WIDTH, HEIGHT)
                for step, left in enumerate(lefts, 1)
            ]
            time += steps / FPS + TRANSIT + 3 * (camera - (way < 0)) + rng.normal(0, 0.7)

    filmed = []
    for own, figures in zip(rows, cutouts(rng, people, cameras, _POSES), strict=True):
        truth = np.array(sorted(own), np.int64).reshape(-1, 6)
        wall = rng.uniform(90, 170, (SIZE[1] // 100, SIZE[0] // 80, 1)).repeat(100, 0).repeat(80, 1)
        background = (wall + rng.normal(0, 4, (*SIZE[::-1], 3))).astype(np.uint8)
        filmed.append(Camera(truth, _tracked(rng, truth, faults), figures, background))
    return filmed


def _tracked(rng: np.random.Generator, truth: Array, faults: bool) -> Array:
    """A tracker's rows. Its ids say nothing of who is who."""
    fresh, rows = count(1), []
    ids: dict[int, int] = {}
    lost: dict[int, range] = {}
    met: set[tuple[int, int]] = set()
    for here in (truth[run].tolist() for run in runs(truth[:, 0])):
        frame = here[0][0]
        for _, person, *_ in here:
            if person not in ids:
                start = frame + rng.integers(FPS, 3 * FPS)
                lost[person] = range(start, start + rng.integers(2, FPS))
                lost[person] = lost[person][: FPS * (faults and rng.random() < _BREAKS)]
            if person not in ids or frame - 1 in lost[person][-1:]:
                ids[person] = next(fresh)
        for (_, a, left, *_), (_, b, other, *_) in combinations(here if faults else (), 2):
            if abs(left - other) < WIDTH / 4 and (a, b) not in met:
                met.add((a, b))
                if rng.random() < _SWAPS:
                    ids[a], ids[b] = ids[b], ids[a]
        for _, person, left, top, width, height in here:
            if frame not in lost[person]:
                box = np.add((left, top, width, height), rng.integers(-2, 3, 4))
                rows.append((frame, ids[person], *box))
            if faults and rng.random() < _DUPLICATES / (5 * FPS):
                twin = next(fresh)
                rows += [(frame + i, twin, left + 4, top, width, height - 20) for i in range(3)]
            if faults and rng.random() < _GHOSTS / (5 * FPS):
                ghost, left = next(fresh), rng.integers(1, SIZE[0] - WIDTH)
                rows += [(frame + i, ghost, left, 1, width // 2, height // 2) for i in range(2)]
    return np.array(sorted(rows), np.int64).reshape(-1, 6)

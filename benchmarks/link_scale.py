"""How the time and memory of `calibrate` and `cluster` grow with tracks. People are synthetic."""

import argparse
import resource
import time

import numpy as np

import selfreid
from selfreid.identities import Track, cluster

WIDTH, CROPS, CAMERAS = 128, 3, 6


def site(tracks, people, rng):
    """Vectors of visitors who pass three cameras, or of a few `people` who keep returning."""
    walk, leg = np.divmod(np.arange(tracks), 3)
    person = walk % people if people else walk
    camera = (rng.integers(CAMERAS - 2, size=walk.max() + 1)[walk] + leg).repeat(CROPS)
    start = 10.0 * walk + 25 * leg + rng.normal(0, 2, tracks)
    rows = rng.normal(size=(person.max() + 1, WIDTH))[person] + 0.6 * rng.normal(
        size=(tracks, WIDTH)
    )
    rows = rows.repeat(CROPS, 0) + 0.6 * rng.normal(size=(tracks * CROPS, WIDTH))
    times = (start[:, None] + np.arange(CROPS)).ravel()
    return np.float32(rows), rng.permutation(tracks).repeat(CROPS), camera, times


def run(count, people):
    rows, ids, cameras, times = site(count, people, np.random.default_rng(0))
    start = time.perf_counter()
    blank = selfreid.Model(descriptor=None)
    model = selfreid.calibrate(rows, ids, cameras, times, model=blank, progress=False)
    middle, embedded = time.perf_counter(), model.embed(rows, camera=cameras)
    tracks = [
        Track(cameras[i], embedded[i : i + CROPS], times[i], times[i + CROPS - 1])
        for i in range(0, len(rows), CROPS)
    ]
    found = len(set(cluster(model, tracks)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"{count:,} tracks of {people or -(-count // 3):,} people: {found:,} found; calibrate "
        f"{middle - start:.1f} s, cluster {time.perf_counter() - middle:.2f} s; {peak:.2f} GB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracks", type=int, nargs="+", default=[5000, 50_000])
    for count in parser.parse_args().tracks:
        for people in (0, 20):
            run(count, people)

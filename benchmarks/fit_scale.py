"""Time and peak memory of `fit` from JPEG files of synthetic people.

    python benchmarks/fit_scale.py FOLDER --people 750 --cameras 6 --images 3

The files are drawn into FOLDER once. The fit runs in a fresh process, on one core.
"""

import argparse
import multiprocessing
import resource
import time
from pathlib import Path

from PIL import Image

import selfreid
from selfreid import synthetic


def draw(folder, people, cameras, images):
    for first in range(0, people, 50):
        crops, ids, seen_by = synthetic.people(min(50, people - first), cameras, images, seed=first)
        for i, (crop, person, camera) in enumerate(zip(crops, ids, seen_by, strict=True)):
            Image.fromarray(crop).save(folder / f"{first + person}_{camera}_{i}.jpg", quality=90)


def fit(folder):
    paths = sorted(folder.glob("*.jpg"))
    ids, cameras, _ = zip(*(path.stem.split("_") for path in paths), strict=True)
    start = time.perf_counter()
    model = selfreid.Model().fit(paths, ids, cameras)
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
    model.save(folder / "model.npz")
    size = (folder / "model.npz").stat().st_size
    print(
        f"{len(paths)} synthetic crops: {seconds:.0f} s ({time.process_time():.0f} s of CPU), "
        f"peak {usage.ru_maxrss / 1e6:.2f} GB, file {size / 1e6:.1f} MB\n{model.report}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, default in (("people", 750), ("cameras", 6), ("images", 3)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    if not options.folder.exists():
        options.folder.mkdir(parents=True)
        draw(options.folder, options.people, options.cameras, options.images)
    child = multiprocessing.get_context("spawn").Process(target=fit, args=(options.folder,))
    child.start()
    child.join()
    raise SystemExit(child.exitcode)

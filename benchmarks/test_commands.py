"""Each command from a cold start, on synthetic people, beside Python starting with NumPy."""

import subprocess
import sys
import timeit

import numpy as np
import pytest
from PIL import Image

from selfreid import Model, synthetic

CAMERAS = ["door", "door/gt.txt"]
COMMANDS = {
    "python -c 'import numpy'": None,
    "info": ["info"],
    "search, 1 probe, saved gallery of 100": [
        *("search", "people/0/0.jpg", "--gallery", "people.npz", "--model", "site.npz"),
    ],
    "search, 200 probes, folder of 200": ["search", "probes", "--gallery", "people"],
    "fit, 200 files": ["fit", "people", "-o", "other.npz"],
    "evaluate, 200 files, 1 trial": ["evaluate", "people", "--trials", "1"],
    "demo": ["demo"],
    "calibrate, 100 frames of 5 people": ["calibrate", "--camera", "door", *CAMERAS, "-o", "c.npz"],
    "link, 100 frames of 5 people": ["link", "--camera", "door", *CAMERAS, "-o", "linked"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    crops, ids, cameras = synthetic.people(100)
    (folder / "probes").mkdir()
    for crop, person, camera in zip(crops, ids, cameras, strict=True):
        Image.fromarray(crop).save(folder / "probes" / f"{person}_{camera}.jpg")
        (folder / "people" / str(person)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(crop).save(folder / "people" / str(person) / f"{camera}.jpg")
    Model().fit(crops, ids, color="rgb").save(folder / "site.npz")
    enrol = ["people/0/0.jpg", "--gallery", "people", "--model", "site.npz"]
    run(["search", *enrol, "--save-gallery", "people.npz"], folder)

    (folder / "door").mkdir()
    walkers, lines = synthetic.people(25, 1, 20)[0].reshape(5, 5, 20, 128, 64, 3), []
    for frame in range(100):
        group, step = divmod(frame, 20)
        Image.fromarray(np.hstack(walkers[group, :, step])).save(
            folder / "door" / f"{frame + 1}.jpg"
        )
        lines += [f"{frame + 1},{5 * group + i},{64 * i + 1},1,64,128,1\n" for i in range(5)]
    (folder / "door" / "gt.txt").write_text("".join(lines))
    return folder


def run(arguments, folder):
    program = ["-m", "selfreid", *arguments] if arguments else ["-c", "import numpy"]
    subprocess.run([sys.executable, *program], cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize("command", COMMANDS)
def test_cold_start(benchmark, folder, command):
    def call():
        run(COMMANDS[command], folder)

    benchmark.pedantic(call)
    benchmark.extra_info.update(command=command, took=min(timeit.repeat(call, number=1, repeat=2)))

"""Each command from a cold start, on synthetic people, beside a short script for the same job.

Time a plain install: an editable one looks for changed sources at every start.
"""

import os
import subprocess
import sys
import timeit
from pathlib import Path

import av
import faiss
import numpy as np
import pytest
from embeddings import random_rows
from PIL import Image

from selfreid import Gallery, Model, synthetic
from selfreid.state import state

NETWORK = os.environ.get("SELFREID_ONNX") and os.path.abspath(os.environ["SELFREID_ONNX"])
NUMPY, ONNX, FAISS, SKLEARN = (
    f"OpenCV + {name}" for name in ("NumPy", "ONNX Runtime", "FAISS", "scikit-learn")
)
FRAMES, VIDEO = "door door.txt", "hall.mp4 hall.txt"
# The command, and each peer's arguments for reference/commands.py.
RACES = {
    "search, 1 probe, saved gallery of 100": (
        "search few/0/0.jpg --gallery 100.npz --model site.npz",
        {
            NUMPY: "search few/0/0.jpg 100.npy site.npy",
            ONNX: "search few/0/0.jpg 100x512.npy {network}",
        },
    ),
    "search, 200 probes, saved gallery of 100,000": (
        "search probes --gallery 100000.npz --model site.npz",
        {NUMPY: "search probes 100000.npy site.npy", FAISS: "search probes 100000.faiss site.npy"},
    ),
    "search, 1 probe, folder of 200": (
        "search few/0/0.jpg --gallery few",
        {NUMPY: "search few/0/0.jpg few none", ONNX: "search few/0/0.jpg few {network}"},
    ),
    "search, 200 probes, folder of 1,200": (
        "search probes --gallery many --model site.npz",
        {NUMPY: "search probes many site.npy"},
    ),
    "fit, 200 files": ("fit few -o new.npz", {SKLEARN: "fit few new.npy"}),
    "fit, 1,200 files": ("fit many -o new.npz", {SKLEARN: "fit many new.npy"}),
    "evaluate, 200 files, 1 trial": ("evaluate few --trials 1", {SKLEARN: "evaluate few 1"}),
    "evaluate, 1,200 files, 3 trials": ("evaluate many --trials 3", {SKLEARN: "evaluate many 3"}),
    "calibrate, 100 images of 5 people": (
        f"calibrate --camera door {FRAMES} -o new.npz",
        {SKLEARN: f"calibrate {FRAMES} new.npy"},
    ),
    "calibrate, 600 frames of 720p video, 10 people in each": (
        f"calibrate --camera hall {VIDEO} -o new.npz",
        {SKLEARN: f"calibrate {VIDEO} new.npy"},
    ),
    "link with no model, 100 images of 5 people": (
        f"link --camera door {FRAMES} -o linked",
        {SKLEARN: f"link {FRAMES} new.txt", ONNX: f"link {FRAMES} new.txt {{network}}"},
    ),
    "link, 600 frames of 720p video, 10 people in each": (
        f"link --camera hall {VIDEO} -o linked --model site.npz",
        {NUMPY: f"link {VIDEO} new.txt site.npy"},
    ),
}
ALONE = {
    "python -c 'import numpy'": ["-c", "import numpy"],
    "The same with Pillow's JPEG reader": ["-c", "import numpy, PIL.JpegImagePlugin"],
    "info": ["-m", "selfreid", "info"],
    "demo": ["-m", "selfreid", "demo"],
}


def write_people(folder, count, images):
    crops, ids, _ = synthetic.people(count, images=images // 2)
    for number, (crop, person) in enumerate(zip(crops, ids, strict=True)):
        (folder / str(person)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(crop).save(folder / str(person) / f"{number % images}.jpg")
    return crops, ids


def film(tracks, size, frames, abreast, life):
    """Frames in which groups of people cross, one after another. Writes their MOT file."""
    walkers = synthetic.people(frames // life * abreast, 1, 20)[0].reshape(-1, 20, 128, 64, 3)
    scenery = np.asarray(Image.fromarray(walkers[0, 0]).resize(size[::-1]))
    with open(tracks, "w") as file:
        for frame in range(frames):
            pixels, (group, step) = scenery.copy(), divmod(frame, life)
            for lane in range(abreast):
                left, top = lane * size[1] // abreast, step * (size[0] - 128) // life
                track = group * abreast + lane
                pixels[top : top + 128, left : left + 64] = walkers[track, step * 20 // life]
                file.write(f"{frame + 1},{track},{left + 1},{top + 1},64,128,1\n")
            yield pixels


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    write_people(folder / "many", 300, 4)
    crops, ids = write_people(folder / "few", 100, 2)
    (folder / "probes").mkdir()
    for number, crop in enumerate(crops):
        Image.fromarray(crop).save(folder / "probes" / f"{number}.jpg")

    model = Model().fit(crops, ids, color="rgb")
    model.save(folder / "site.npz")
    np.save(folder / "site.npy", random_rows(state(model).settings.describer.width + 1, model.dim))
    np.save(folder / "100x512.npy", random_rows(100, 512))
    for count in (100, 100_000):
        gallery, index = Gallery(model), faiss.IndexFlatIP(model.dim)
        gallery.add(rows := random_rows(count, model.dim), np.arange(count))
        gallery.save(folder / f"{count}.npz")
        np.save(folder / f"{count}.npy", rows)
        index.add(rows)
        faiss.write_index(index, str(folder / f"{count}.faiss"))

    (folder / "door").mkdir()
    for number, pixels in enumerate(film(folder / "door.txt", (128, 320), 100, 5, 20), 1):
        Image.fromarray(pixels).save(folder / "door" / f"{number}.jpg")
    with av.open(folder / "hall.mp4", "w") as file:
        stream = file.add_stream("mpeg4", 25, bit_rate=2_000_000, height=720, width=1280)
        for pixels in film(folder / "hall.txt", (720, 1280), 600, 10, 100):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        file.mux(stream.encode())
    return folder


def starter(folder, *arguments):
    settings = {"PYTHONPATH": str(Path(__file__).parent), "OMP_NUM_THREADS": "1"}
    environment = {**os.environ, **settings, "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, *arguments]
    return lambda: subprocess.check_output(command, cwd=folder, env=environment)


@pytest.mark.parametrize("work", RACES)
def test_against_a_script(race, folder, work):
    ours, scripts = RACES[work]
    peers = {
        name: starter(
            folder, "-m", "reference.commands", *(w.format(network=NETWORK) for w in line.split())
        )
        for name, line in scripts.items()
        if NETWORK or name != ONNX
    }
    race(work, starter(folder, "-m", "selfreid", *ours.split()), peers)


@pytest.mark.parametrize("command", ALONE)
def test_alone(benchmark, folder, command):
    benchmark.pedantic(call := starter(folder, *ALONE[command]))
    benchmark.extra_info.update(command=command, took=min(timeit.repeat(call, number=1, repeat=2)))

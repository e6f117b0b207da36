"""Each command from a cold start, on synthetic people, beside a short script for the same job.

Time a plain install: an editable one looks for changed sources at every start.
"""

import os
import subprocess
import sys
from pathlib import Path

import faiss
import numpy as np
import pytest
from embeddings import random_rows
from PIL import Image

from selfreid import Gallery, Model, synthetic
from selfreid.state import state

NETWORK = os.environ.get("SELFREID_ONNX") and os.path.abspath(os.environ["SELFREID_ONNX"])
# The command, and each peer's arguments for reference/commands.py.
RACES = {
    "`search`, one probe, saved gallery of 100": (
        "search few/0/0.jpg --gallery 100.npz --model site.npz",
        {
            "NumPy": "search few/0/0.jpg 100.npy site.npy",
            "OSNet": "search few/0/0.jpg 100x512.npy {network}",
        },
    ),
    "`search`, 200 probes, saved gallery of 100,000": (
        "search probes --gallery 100000.npz --model site.npz",
        {
            "NumPy": "search probes 100000.npy site.npy",
            "FAISS": "search probes 100000.faiss site.npy",
        },
    ),
    "`fit`, 200 files": ("fit few -o new.npz", {"NumPy": "fit few new.npy"}),
    "`fit`, 1,200 files": ("fit many -o new.npz", {"NumPy": "fit many new.npy"}),
    "`evaluate`, 1,200 files, 3 trials": ("evaluate many --trials 3", {"NumPy": "evaluate many 3"}),
}


def write_people(folder, count, images):
    crops, ids, _ = synthetic.people(count, images=images // 2)
    for number, (crop, person) in enumerate(zip(crops, ids, strict=True)):
        (folder / str(person)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(crop).save(folder / str(person) / f"{number % images}.jpg")
    return crops, ids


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
        if NETWORK or name != "OSNet"
    }
    race(work, starter(folder, "-m", "selfreid", *ours.split()), peers)

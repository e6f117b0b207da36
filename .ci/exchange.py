"""Show that models and galleries saved on one CPU give the same matches on another.

Usage: exchange.py save FOLDER, then elsewhere exchange.py check FOLDER.
"""

import sys
from pathlib import Path

import numpy as np

from selfreid import Gallery, Model, _kernels, synthetic

MODELS = {"default": Model, "paper": lambda: Model.preset("paper")}
TOLERANCE = 1e-3  # of the largest distance


def matches(folder, name):
    model = Model.load(folder / f"{name}.npz")
    gallery = Gallery.load(folder / f"{name}-gallery.npz", model)
    return gallery.search(model.embed(np.load(folder / "probes.npy"), color="rgb", camera=0), k=3)


def save(folder):
    folder.mkdir(exist_ok=True)
    crops, ids, cameras = synthetic.people(40)
    train, entries = ids < 24, (ids >= 24) & (cameras == 1)
    np.save(folder / "probes.npy", crops[(ids >= 24) & (cameras == 0)])
    for name, new in MODELS.items():
        model = new().fit(crops[train], ids[train], cameras[train], color="rgb", thresholds=False)
        model.save(folder / f"{name}.npz")
        gallery = Gallery(model)
        gallery.add(model.embed(crops[entries], color="rgb", camera=1), ids[entries])
        gallery.save(folder / f"{name}-gallery.npz")
        hits = matches(folder, name)
        np.savez(folder / f"{name}-hits.npz", keys=hits.keys.astype(int), distances=hits.distances)


def check(folder):
    for name in MODELS:
        hits, expected = matches(folder, name), np.load(folder / f"{name}-hits.npz")
        np.testing.assert_array_equal(hits.keys.astype(int), expected["keys"])
        error = abs(hits.distances - expected["distances"]).max() / abs(hits.distances).max()
        print(
            f"{folder.name}, {name} model, at level {_kernels.LEVEL}: same keys, error {error:.0e}"
        )
        assert error <= TOLERANCE


{"save": save, "check": check}[sys.argv[1]](Path(sys.argv[2]))

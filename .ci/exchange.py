"""Show that models and galleries saved on one CPU give the same matches on another.

Usage: exchange.py save FOLDER, then elsewhere exchange.py check FOLDER.
"""

import sys
from pathlib import Path

import numpy as np

from selfreid import Gallery, Model, _kernels, synthetic

MODELS = {"default": Model, "paper": lambda: Model.preset("paper")}
TOLERANCE = 2e-3  # of the largest distance


def matches(folder, name):
    """Each probe's nearest key, and its distance to every key in the keys' order."""
    model = Model.load(folder / f"{name}.npz")
    gallery = Gallery.load(folder / f"{name}-gallery.npz", model)
    probes = model.embed(np.load(folder / "probes.npy"), color="rgb", camera=0)
    hits = gallery.search(probes, k=len(gallery))
    keys = hits.keys.astype(int)
    return {"keys": keys[:, 0], "distances": np.take_along_axis(hits.distances, keys.argsort(), 1)}


def save(folder):
    folder.mkdir(exist_ok=True)
    crops, ids, cameras = synthetic.people(24)
    train, entries = ids < 8, (ids >= 8) & (cameras == 1)
    np.save(folder / "probes.npy", crops[(ids >= 8) & (cameras == 0)])
    for name, new in MODELS.items():
        model = new().fit(crops[train], ids[train], cameras[train], color="rgb", thresholds=False)
        model.save(folder / f"{name}.npz")
        gallery = Gallery(model)
        gallery.add(model.embed(crops[entries], color="rgb", camera=1), ids[entries])
        gallery.save(folder / f"{name}-gallery.npz")
        np.savez(folder / f"{name}-hits.npz", **matches(folder, name))


def check(folder):
    for name in MODELS:
        found, expected = matches(folder, name), np.load(folder / f"{name}-hits.npz")
        np.testing.assert_array_equal(found["keys"], expected["keys"])
        error = abs(found["distances"] - expected["distances"]).max() / found["distances"].max()
        print(f"{folder.name}, {name} model, at {_kernels.LEVEL}: same keys, error {error:.0e}")
        assert error <= TOLERANCE


{"save": save, "check": check}[sys.argv[1]](Path(sys.argv[2]))

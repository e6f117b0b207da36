"""Write this release's model, gallery and identity files, and what they compute, to a new folder.

    python tests/stored/make.py tests/stored/0.2

Run it when a release changes a format. The folders of earlier releases are never made again: they
stand for the files on users' disks. The people in them are synthetic.
"""

import sys
from pathlib import Path

import numpy as np

from selfreid import Gallery, Identities, Model, synthetic
from selfreid.state import state

PEOPLE, KNOWN = 24, 4


def results(model, gallery, people, probes):
    """What the three compute for `probes`, which are of camera 1."""
    rows = model.embed(probes, color="rgb", camera=1)
    hits = gallery.search(rows, k=2)
    found = {"embeddings": rows, "keys": hits.keys.astype(str), "distances": hits.distances}
    if state(model).strangers:
        found["identified"] = np.array(gallery.identify(rows, false_accept=0.2)).astype(str)
    known, persons = list(people), []
    for track, row in enumerate(rows):
        people.update([row], [track], camera=1, time=100 + 10 * track)
        person = people.end_track(track, camera=1).person
        persons.append(person if person in known else -1)  # a new id depends on the clock
    return {**found, "known": np.array(known), "persons": np.array(persons)}


def load(folder):
    model = Model.load(folder / "model.npz")
    gallery = Gallery.load(folder / "gallery.npz", model)
    return model, gallery, Identities.load(folder / "identities.npz", model)


def store(folder, model, given, cameras, ids):
    """Store `model`, and the first few people as camera 0 saw them. One more is a stranger."""
    folder.mkdir(parents=True)
    rows = model.embed(given[(cameras == 0) & (ids < KNOWN)], color="rgb", camera=0)
    gallery = Gallery(model)
    gallery.add(rows, [0, 1, "two", "three"])
    limit = {"false_accept": 0.2} if state(model).strangers else {"max_distance": 0.7}
    people = Identities(model, transit={(0, 1): (1, 600)}, **limit)
    for track, row in enumerate(rows):
        people.update([row], [track], camera=0, time=0)
    for track in range(len(rows)):
        people.end_track(track, camera=0)
    for name, thing in {"model": model, "gallery": gallery, "identities": people}.items():
        thing.save(folder / f"{name}.npz")
    probes = given[(cameras == 1) & (ids <= KNOWN)]
    np.savez_compressed(folder / "expected.npz", probes=probes, **results(*load(folder), probes))


def main(folder):
    crops, ids, cameras = synthetic.people(PEOPLE)
    crops = crops[:, ::4, ::4]
    vectors = crops[:, 8::8, 8].reshape(len(crops), -1).astype(np.float32)
    few = ids < KNOWN  # the paper's model grows with every training crop
    paper = Model.preset("paper", dim=4).fit(crops[few], ids[few], cameras[few], color="rgb")
    times = 200.0 * ids + 110 * cameras
    cases = {
        "unfitted": (Model(), crops),
        "default": (Model(dim=32).fit(crops, ids, cameras, color="rgb", times=times), crops),
        "paper": (paper, crops),
        "vectors": (
            Model(descriptor=None, dim=4, categories=2).fit(vectors, ids, cameras),
            vectors,
        ),
    }
    for name, (model, given) in cases.items():
        store(Path(folder, name), model, given, cameras, ids)


if __name__ == "__main__":
    main(*sys.argv[1:])

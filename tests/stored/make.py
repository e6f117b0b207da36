"""Write this release's model, gallery and identities, or site, and their results, to a new folder.

    python tests/stored/make.py tests/stored/0.2
    python tests/stored/make.py tests/stored/site-1

Run it when a release changes a format. The folders of earlier releases are never made again: they
stand for the files on users' disks. The people in them are synthetic.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

from selfreid import Gallery, Identities, Model, Site, synthetic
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


def visit(site, crops, track, camera, start):
    """Whom the site takes a track of these crops for."""
    for step, crop in enumerate(crops):
        site.update(crop, track_ids=[track], camera=camera, time=start + step, color="rgb")
    return site.end_track(track, camera=camera).person


def site_results(path, probes):
    """What a copy of a site file answers, and whom it takes each person's `probes` for."""
    with Site(path, learn="never") as site:
        visits, former = site.visits(), np.load(Path(path).with_name("former.npy"))
        known = {visit.person for visit in visits}
        found = [site.find(crops, color="rgb", camera=0, always=True)[0].person for crops in probes]
        again = [visit(site, crops, 99 - i, 0, 9000 + 99 * i) for i, crops in enumerate(probes)]
        return {
            "visits": [list(visit) for visit in visits],
            "resolved": [site.resolve(person) for person in former.tolist()],
            "found": found,
            "again": [person if person in known else None for person in again],
        }


def store_site(folder):
    """It has vectors of two models, a merge and a split."""
    folder.mkdir(parents=True)
    crops = synthetic.people(PEOPLE, cameras=1, images=9, seed=1)[0][:, ::2, ::2]
    crops, path = crops.reshape(PEOPLE, 9, *crops.shape[1:]), folder / "site.db"
    with Site(path, Model(dim=48), learn="never") as site:
        given = [visit(site, own[:4], i, 0, 100 * i) for i, own in enumerate(crops)]
        site.count()
        with mock.patch("selfreid.site.constants.RECENT", 8):  # so that the rest stay as stored
            site.learn()
        given += [visit(site, crops[-i, 4:], f"={i}", "b", 5000 + 99 * i) for i in range(1, 5)]
        site.merge(given[-1], given[-2])
        site.split(site.visits()[-3])
    np.save(folder / "former.npy", given)
    np.save(folder / "probes.npy", crops[:KNOWN, 4:])
    with tempfile.TemporaryDirectory() as scratch:
        copied = shutil.copytree(folder, Path(scratch, "copy"))
        results = site_results(copied / "site.db", crops[:KNOWN, 4:])
    (folder / "expected.json").write_text(json.dumps(results))


def main(folder):
    if Path(folder).name.startswith("site"):
        return store_site(Path(folder))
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

"""False accepts and recall under simulated changes of light, with and without `Model.adapt`.

python benchmarks/dusk.py DATA [--trials 10]

DATA holds ward/manifest.csv, and pets2009/ with video.mp4 and gt/gt.txt.
"""

import argparse
import copy
import json
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
from lights import LIGHTS, relit
from unseen import print_table

from selfreid import Dataset, Gallery, Identities, Model, calibrate
from selfreid.embedding import linkage
from selfreid.identities import DriftWarning, Track, cluster
from selfreid.io import images
from selfreid.state import state

DUSKS = ("blue dusk", "street lamp")
RATES = (0.1, 0.01)
# Model-labelled, from clothing and timing: the first track of the person that a track shows.
PETS_PERSON = {19: 1, 13: 2, 11: 3, 12: 4, 9: 5, 10: 6, 14: 8, 15: 8, 18: 8}


def embedded_tracks(model, crops, ids, camera):
    embedded = model.embed(crops, color="rgb", camera=camera)
    return linkage.track_means(state(model).space, embedded, np.unique(ids, return_inverse=True)[1])


def adapted(model, crops, ids, camera):
    """The model after each way of adapting to these crops, by name."""
    ways = {name: copy.copy(model) for name in ("one call", "no track ids", "frame by frame")}
    ways["one call"].adapt(crops, color="rgb", camera=camera, track_ids=ids)
    ways["no track ids"].adapt(crops, color="rgb", camera=camera)
    for crop, track in zip(crops, ids, strict=True):
        ways["frame by frame"].adapt([crop], color="rgb", camera=camera, track_ids=[track])
    return {"not adapted": model, **ways}


def ward(manifest, trials):
    """Rank-1 of each camera's tracks of 35 unseen people against each other camera's by day."""
    data = Dataset.open(manifest)
    pixels = [images.read(path) for path in data.paths]
    cameras = np.unique(data.cameras).tolist()
    hits = defaultdict(list)
    for trial in range(trials):
        rng = np.random.default_rng(trial)
        train = np.isin(data.ids, rng.permutation(np.unique(data.ids))[:35])
        crops = [pixels[row] for row in np.flatnonzero(train)]
        model = Model().fit(
            crops, data.ids[train], data.cameras[train], color="rgb", thresholds=False
        )
        rows = {camera: np.flatnonzero(~train & (data.cameras == camera)) for camera in cameras}
        seen = {c: ([pixels[row] for row in rows[c]], data.ids[rows[c]]) for c in cameras}
        galleries = {camera: embedded_tracks(model, *seen[camera], camera) for camera in cameras}
        for camera, (day, ids) in seen.items():
            lights = {name: relit(day, name, rng) for name in DUSKS}
            for light, crops in {"day": day, **lights}.items():
                for way, after in adapted(model, crops, ids, camera).items():
                    probes = embedded_tracks(after, crops, ids, camera)
                    for other in set(cameras) - {camera}:
                        nearest = model.distances(probes, galleries[other]).argmin(axis=1)
                        hits[light, way].append(nearest == np.arange(len(nearest)))
    return {case: float(np.mean(found)) for case, found in hits.items()}


def passing(model, tracks, camera, adapt):
    """Each track's embeddings, as its person passes. The model follows them if `adapt`."""
    for number, crops in enumerate(tracks):
        if adapt:
            model.adapt(crops, color="rgb", camera=camera, track_ids=number, time=20.0 * number)
        yield model.embed(crops, color="rgb", camera=camera)


def mean(rows):
    return rows.sum(axis=0) / np.linalg.norm(rows.sum(axis=0))


def accepted(model, strangers, camera):
    """The share of strangers who are taken for an earlier one, by each way of asking."""
    gallery, people, wrong = (
        Gallery(model),
        Identities(model, false_accept=0.1),
        np.zeros(len(RATES) + 2),
    )
    for number, rows in enumerate(strangers):
        wrong[:-2] += [gallery.identify(mean(rows), rate) != [None] for rate in RATES]
        gallery.add(mean(rows), number)
        for frame, row in enumerate(rows):
            people.update([row], [number], camera=camera, time=20 * number + frame / 5)
        wrong[-2] += people.end_track(number, camera=camera).status == "matched"
    tracks = [Track(camera, rows, 20 * n, 20 * n + 2) for n, rows in enumerate(strangers)]
    wrong[-1] = len(tracks) - len(set(cluster(model, tracks, false_accept=0.1)))
    return wrong / (len(strangers) - 1)


def found_again(model, earlier, later):
    """The shares of `later` that `identify` accepts without their own key, and finds with it.

    The first frames of `earlier` are enrolled, and the last of `later` are asked for.
    """
    gallery, keys = Gallery(model), set(range(len(earlier)))
    gallery.add([mean(rows[: len(rows) // 2]) for rows in earlier], sorted(keys))
    probes = list(enumerate(mean(rows[len(rows) // 2 :]) for rows in later))
    wrong = [gallery.identify(e, RATES[0], among=list(keys - {k})) != [None] for k, e in probes]
    return np.mean(wrong), np.mean([gallery.identify(e, RATES[0]) == [k] for k, e in probes])


def strangers(manifest, trials, lights=tuple(LIGHTS), calibrated="day"):
    """For each (light, adapt): `accepted` and `found_again`, for 35 unseen people."""
    data, results = Dataset.open(manifest), defaultdict(list)
    pixels = [images.read(path) for path in data.paths]
    for trial in range(100, 100 + trials):
        rng = np.random.default_rng(trial)

        def lit(rows, light, rng=rng):
            return relit([pixels[row] for row in np.flatnonzero(rows)], light, rng)

        people = rng.permutation(np.unique(data.ids))
        train = np.isin(data.ids, people[:35])
        site = calibrate(lit(train, calibrated), data.ids[train], data.cameras[train], color="rgb")
        for camera in site.cameras:
            rows = [(data.ids == p) & (data.cameras.astype(str) == camera) for p in people[35:]]
            known = list(passing(site, [lit(r, calibrated) for r in rows], camera, False))
            for light in lights:
                tracks = [lit(r, light) for r in rows]
                for adapt in (False, True):
                    model = copy.copy(site)
                    seen = list(passing(model, tracks, camera, adapt))
                    later = list(passing(model, tracks, camera, False))
                    with warnings.catch_warnings():
                        warnings.simplefilter("ignore", DriftWarning)
                        wrong, found = accepted(site, seen, camera), found_again(site, known, later)
                    results[light, adapt].append([*wrong, *found])
    return {case: np.mean(values, axis=0) for case, values in results.items()}


def pets(folder, *options):
    """The right and the wrong pairs of tracks that `selfreid link` gives one id."""
    with tempfile.TemporaryDirectory() as output:
        camera = ["--camera", "view", folder / "video.mp4", folder / "gt" / "gt.txt"]
        command = [sys.executable, "-m", "selfreid", "link", *camera, "-o", output, "--json"]
        tracks = json.loads(subprocess.check_output([*command, *options]))["tracks"]
    pairs = [
        {a["track"], b["track"]} for a, b in combinations(tracks, 2) if a["person"] == b["person"]
    ]
    right = sum(len({PETS_PERSON.get(track, track) for track in pair}) == 1 for pair in pairs)
    return right, len(pairs) - right


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trials", type=int, default=10)
    args = parser.parse_args()
    manifest, rows = args.data / "ward" / "manifest.csv", []
    for calibrated, lights in (("day", LIGHTS), ("blue dusk", ["day"])):
        for (light, adapt), values in strangers(manifest, args.trials, lights, calibrated).items():
            rows.append([f"{calibrated} to {light}", adapt, *(f"{v:.3f}" for v in values)])
    rates = [f"identify at {rate}" for rate in RATES]
    print_table(["Light", "adapt", *rates, "Identities", "cluster", "Across", "Found"], rows)
    for (light, way), rank in ward(manifest, args.trials).items():
        print(f"WARD, {light}, {way}: rank-1 {100 * rank:.1f}")
    for way, options in (("not adapted", ["--no-adapt"]), ("adapted", [])):
        right, wrong = pets(args.data / "pets2009", *options)
        print(f"PETS2009, {way}: {right} of 12 pairs of tracks linked, and {wrong} wrong")


if __name__ == "__main__":
    main()

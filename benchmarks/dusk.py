"""What `Model.adapt` gains at a simulated dusk, and what it costs in steady light.

python benchmarks/dusk.py DATA [--trials 10]

DATA holds ward/manifest.csv, and pets2009/ with video.mp4 and gt/gt.txt.
"""

import argparse
import copy
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np

from selfreid import Dataset, Model
from selfreid.embedding import linkage
from selfreid.io import images
from selfreid.state import state

# Each channel's gain. Both leave about 40% of the brightness, and then add noise.
LIGHTS = {"blue dusk": (0.32, 0.38, 0.52), "street lamp": (0.55, 0.38, 0.24)}
NOISE = 4
# Model-labelled, from clothing and timing: the first track of the person that a track shows.
PETS_PERSON = {19: 1, 13: 2, 11: 3, 12: 4, 9: 5, 10: 6, 14: 8, 15: 8, 18: 8}


def relit(crops, gains, rng):
    lit = (crop * gains + rng.normal(0, NOISE, crop.shape) for crop in crops)
    return [crop.round().clip(0, 255).astype(np.uint8) for crop in lit]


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
            lights = {name: relit(day, gains, rng) for name, gains in LIGHTS.items()}
            for light, crops in {"day": day, **lights}.items():
                for way, after in adapted(model, crops, ids, camera).items():
                    probes = embedded_tracks(after, crops, ids, camera)
                    for other in set(cameras) - {camera}:
                        nearest = model.distances(probes, galleries[other]).argmin(axis=1)
                        hits[light, way].append(nearest == np.arange(len(nearest)))
    return {case: float(np.mean(found)) for case, found in hits.items()}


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
    for (light, way), rank in ward(args.data / "ward" / "manifest.csv", args.trials).items():
        print(f"WARD, {light}, {way}: rank-1 {100 * rank:.1f}")
    for way, options in (("not adapted", ["--no-adapt"]), ("adapted", [])):
        right, wrong = pets(args.data / "pets2009", *options)
        print(f"PETS2009, {way}: {right} of 12 pairs of tracks linked, and {wrong} wrong")


if __name__ == "__main__":
    main()

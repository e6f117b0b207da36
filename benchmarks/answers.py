"""How often `find` is right, and how quickly a file of a million synthetic visits answers.

python benchmarks/answers.py find [--market Market-1501-v15.09.15]
python benchmarks/answers.py speed [--looks 100000]
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import closing
from pathlib import Path

import numpy as np
import real_tracks
import sites
from PIL import Image
from unseen import DATA, print_table

import selfreid
from selfreid import synthetic
from selfreid.embedding.linkage import directions
from selfreid.evaluation.linking import shuffled
from selfreid.identities.tracklets import Tracklets
from selfreid.io.images.overlap import iou
from selfreid.io.recordings import Recording, mot
from selfreid.learning.groups import averaging, numbered
from selfreid.site import Answers
from selfreid.site.file import Entries, SiteFile

BANDS = 0, 0.5, 0.8, 0.95, 1
FIRST, DAY = 1_767_225_600, 86_400


def put(file, first, person, camera, times, looks):
    """Visits with the ids from `first`, in cameras that are named by their numbers."""
    count, names = len(person), [str(number) for number in range(camera.max() + 1)]
    ids, zeros = np.arange(first, first + count), np.zeros(count, int)
    tracklets = Tracklets.of(camera, ids, times)
    with file.transaction():
        tracks = ids.astype(str).tolist()
        file.put(Entries(ids, person, zeros == 0, zeros, names, tracks, tracklets, zeros, looks))


def true_people(tracks, truth, least):
    """Whom each of a tracker's boxes overlaps most, or 0 if nobody by so much."""
    own, true = (
        np.hstack([t.boxes[:, :2], t.boxes[:, :2] + t.boxes[:, 2:]]) for t in (tracks, truth)
    )
    found = np.zeros(len(own), int)
    for row, frame in enumerate(tracks.frames):
        there = np.flatnonzero(truth.frames == frame)
        overlap = iou(np.broadcast_to(own[row], (len(there), 4)), true[there])
        if overlap.max(initial=0) >= least:
            found[row] = truth.ids[there[overlap.argmax()]]
    return found


def asked(site, pictures, who):
    """For each (true person, keywords): whether they came, the first is right, its confidence,
    and whether anyone is named."""
    rows = []
    for person, keywords in pictures:
        named = site.find(**keywords, k=1)
        (first,) = named or site.find(**keywords, k=1, always=True)
        right = who[first.person] == person
        rows.append((person in who.values(), right, first.confidence, bool(named)))
    return np.array(rows)


def recording(name, folder, absent=()):
    """Every true box, of a site linked without the boxes of those who are `absent`.

    A linked person is the true one that most of their boxes overlap by half or more.
    """
    tracks = DATA / name
    video, truth = tracks.parents[1] / "video.mp4", tracks.parents[1] / "gt" / "people.txt"
    truth, boxes = mot.read(truth, truth=True), mot.read(tracks)
    kept = ~np.isin(true_people(boxes, truth, 0.2), absent)
    np.savetxt(folder / "tracks.txt", boxes.rows[kept], "%.10g", ",")
    words = ["link", "--camera", "c", video, folder / "tracks.txt", "-o", folder]
    command(*words, "--site", folder / "site.db")
    linked = mot.read(folder / "c.txt")
    true = true_people(linked, truth, 0.5)
    people = np.unique(linked.ids[linked.ids > 0])
    who = {
        p: np.bincount(true[(linked.ids == p) & (true > 0)], minlength=1).argmax() for p in people
    }
    positions = np.unique(truth.frames)
    pictures = (
        (
            truth.ids[row],
            {
                "crops": frame,
                "boxes": truth.boxes[[row]],
                "box_format": "xywh",
                "color": "rgb",
                "camera": "c",
            },
        )
        for at, frame in zip(
            positions, Recording("c", str(video), truth).frames(positions), strict=True
        )
        for row in np.flatnonzero(truth.frames == at)
        if not absent or truth.ids[row] in absent
    )
    with Answers(folder / "site.db") as site:
        return asked(site, pictures, who)


def came(ids):
    return numbered(ids) % 10 >= 3


def labelled(folder, model, paths, ids, cameras, tracks, asking):
    """A site of true people, less the crops that are `asking` and three people in ten."""
    seen = ~asking & came(ids)
    visit = numbered(tracks[seen])
    first = np.unique(visit, return_index=True)[1]
    looks = averaging(visit) @ directions(model.embed(list(paths[seen]), camera=cameras[seen]))
    person, path = numbered(ids) + 1, folder / "labelled.db"
    path.unlink(missing_ok=True)
    with closing(SiteFile(path, model)) as file:
        put(file, 1, person[seen][first], 0 * first, 0.0 * first, directions(looks))
    pictures = (
        (person[i], {"crops": str(paths[i]), "camera": cameras[i]}) for i in np.flatnonzero(asking)
    )
    with Answers(path) as site:
        return asked(site, pictures, {one: one for one in person[seen]})


def find(args, folder):
    results = {
        name: recording(name, folder)
        for name in real_tracks.FILES
        if "frcnn" in name or "mog2" in name
    }
    thirds = [1, 4, 7], [2, 5, 16], [3, 6, 8, 17]
    strangers = [recording(real_tracks.FILES[0], folder, absent) for absent in thirds]
    results["The first, with a third of its people left out in turn"] = np.vstack(strangers)

    ward = selfreid.Dataset.open(DATA / "ward")
    paths, tracks = np.array(ward.paths), shuffled(numbered(ward.ids, ward.cameras))
    for name, asking in {
        "WARD, each person asked from a camera that missed them": numbered(ward.cameras)
        == numbered(ward.ids) % 3,
        "WARD, asked from a camera that is not the site's": ward.cameras == ward.cameras[0],
    }.items():
        known = ~asking & came(ward.ids)
        model = selfreid.calibrate(list(paths[known]), tracks[known], ward.cameras[known])
        results[name] = labelled(folder, model, paths, ward.ids, ward.cameras, tracks, asking)
    if args.market:
        model = sites.market(args.market / "bounding_box_train").calibrated()
        test = sites.market(args.market / "bounding_box_test")
        given = *test[:4], test.tracks % 4 == 0
        results["Market-1501, asked with tracks left out"] = labelled(folder, model, *given)

    def share(values):
        return f"{100 * values.mean():.1f}" if len(values) else "-"

    rows, bands = [], []
    for name, found in results.items():
        (known, right, _, named), confidence = found.T > 0, found[:, 2]
        known |= name in real_tracks.FILES  # even if linking left them out
        shares = right[known], (right & named)[known], ~named[~known]
        rows.append([name, len(found), *map(share, shares)])
        band = np.digitize(confidence, BANDS[1:-1])
        own = [band == number for number in range(len(BANDS) - 1)]
        bands.append(
            [name, *(f"{share(confidence[i])} / {share(right[i])} ({i.sum()})" for i in own)]
        )
    print_table(["Site", "Pictures", "Ranked first", "And named", "Strangers: nobody"], rows)
    print_table(["Mean confidence / right", *(f"To {top}" for top in BANDS[1:])], bands)


def command(*words):
    subprocess.run(
        [sys.executable, "-m", "selfreid", *map(str, words)], check=True, stdout=subprocess.DEVNULL
    )


def speed(args, folder):
    """100,000 visits a day in 16 cameras, four to a person. The latest have looks."""
    rng, path, count = np.random.default_rng(0), folder / "site.db", args.visits
    crops, ids, _ = synthetic.people(100)
    model = selfreid.Model(dim=128).fit(crops, ids, color="rgb", thresholds=False, progress=False)
    Image.fromarray(crops[0]).save(picture := folder / "crop.png")
    person = FIRST * 10**6 + 3_456_000 * (np.arange(count) // 4 + rng.integers(0, 50, count))
    start = FIRST + np.arange(count) * DAY / 100_000
    times = np.column_stack([start, start + rng.lognormal(2, 1, count)])
    camera, last = rng.integers(0, 16, count), start[-1]

    def write(rows):
        looks = directions(rng.standard_normal((len(person[rows]), model.dim), np.float32))
        put(file, rows.start + 1, person[rows], camera[rows], times[rows], looks)

    with closing(SiteFile(path, model)) as file:
        for first in range(0, count, 50_000):
            write(slice(first, first + 50_000))
            with file.transaction():
                file.expire(start[max(count - args.looks, 0)])
        one, rows = int(person[count // 2]), []
        questions = {
            "`count`": (lambda site: site.count(), ["count"]),
            "`count` of the last hour": (
                lambda site: site.count(last - 3600),
                ["count", "--start", last - 3600],
            ),
            "`counts` by camera": (lambda site: site.counts(by_camera=True), ["count"]),
            "`counts` by hour": (lambda site: site.counts(every=3600), ["count", "--every", "1h"]),
            "`visits` of one person": (lambda site: site.visits(one), ["visits", "--person", one]),
            "`find`": (
                lambda site: site.find(crops[0], color="rgb", always=True),
                ["find", picture, "--always"],
            ),
        }

        def timed(job, *given):
            began = time.perf_counter()
            job(*given)
            return 1000 * (time.perf_counter() - began)

        for name, (ask, (verb, *words)) in questions.items():
            firsts, later = [], []
            for turn in range(5):
                began = time.perf_counter()
                with Answers(path) as site:
                    ask(site)
                    firsts.append(1000 * (time.perf_counter() - began))
                    write(slice(count - 100, count))  # as a live site does every second
                    with file.transaction():
                        file.expire(start[max(count - args.looks, 0) + 5 * len(rows) + turn])
                    later.append(timed(ask, site))
            commands = [timed(command, verb, path, *words) for _ in range(3)]
            rows.append([name, *(f"{np.median(ms):.0f}" for ms in (firsts, later, commands))])
    print(f"{count:,} visits, {args.looks:,} with looks: {path.stat().st_size / 1e6:.0f} MB\n")
    print_table(["Milliseconds", "Opening and a first call", "After a write", "The command"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=("find", "speed"))
    parser.add_argument("--market", type=Path, help="its folder")
    parser.add_argument("--visits", type=int, default=1_000_000)
    parser.add_argument("--looks", type=int, default=100_000, help="visits that have them")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", ".*ground truth marks")
    with tempfile.TemporaryDirectory() as folder:
        globals()[args.job](args, Path(folder))

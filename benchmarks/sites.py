"""Linking a whole site: Market-1501 replayed by its frames' times, and PRID2011's tracks.

    python benchmarks/sites.py --market Market-1501-v15.09.15

Settings are chosen with --develop, which splits the training people and never opens the others.
"""

import csv
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from unseen import DATA, options, print_table

import selfreid
from selfreid.evaluation import linking
from selfreid.evaluation.layouts import market_images, market_times
from selfreid.learning.groups import numbered

BANDS = 0, 0.6, 0.7, 0.8, 0.9, 0.97, 1.01


class Site(NamedTuple):
    """Crops in order of time. `times` (n, 2) and `boxes` (n, 2, 4) are a first and a last."""

    paths: np.ndarray
    ids: np.ndarray
    cameras: np.ndarray
    tracks: np.ndarray
    times: np.ndarray
    boxes: np.ndarray | None = None

    def take(self, rows):
        return Site(*(None if column is None else column[rows] for column in self))

    def by_track(self):
        return linking.by_track(self.tracks)

    def known(self, times=True, boxes=True):
        """The keywords that give `fit` or `calibrate` so much."""
        return {
            "times": self.times if times else None,
            "boxes": self.boxes if times and boxes else None,
        }

    def calibrated(self, **known):
        given = list(self.paths), self.tracks, self.cameras
        return selfreid.calibrate(*given, **self.known(**known), progress=False)

    def fitted(self, **known):
        given = list(self.paths), self.ids, self.cameras
        return selfreid.Model().fit(*given, **self.known(**known), progress=False)

    def embedded(self, model):
        return model.embed(list(self.paths), camera=self.cameras)


def market(*folders, junk=False):
    """A track is one id in one camera with no gap over 30 s."""
    paths, fields = map(np.hstack, zip(*map(market_images, sorted(folders)), strict=True))
    (ids, cameras), times = fields[:2].astype(int), market_times(*fields[1:])
    tracks = linking.true_tracks(ids, cameras, times)
    site = Site(paths, ids, cameras, tracks, np.column_stack([times, times]))
    order = linking.as_seen(tracks, times)
    return site.take(order[ids[order] >= (0 if junk else 1)])


def prid():
    with open(DATA / "prid2011" / "tracks.csv", newline="") as file:
        rows = list(csv.reader(file))[1:]
    paths, ids, cameras = np.array(rows)[:, :3].T
    ends = np.array(rows)[:, 3:].astype(float).reshape(-1, 2, 5)
    paths, tracks = np.char.add(f"{DATA}/prid2011/", paths), linking.shuffled(np.arange(len(rows)))
    site = Site(paths, numbered(ids), cameras, tracks, ends[..., 0] / 25, ends[..., 1:])
    return site.take(np.argsort(site.times[:, 0], kind="stable"))


def offline(site, model, **settings):
    seen = site.tracks, site.cameras, site.times, site.boxes
    return linking.link_tracks(model, site.embedded(model), *seen, **settings)


def live(site, model, **settings):
    """Each track's last `Sighting`, from a replay in which crops arrive as they were taken."""
    rows, people = site.embedded(model), selfreid.Identities(model, **settings)
    answers, last = {}, {track: row for row, track in enumerate(site.tracks)}
    for row, (track, camera) in enumerate(zip(site.tracks, site.cameras, strict=True)):
        people.update(rows[row], [track], camera=camera, time=site.times[row, 0])
        if row == last[track]:
            answers[track] = people.end_track(track, camera=camera)
    return answers


def scores(site, given):
    """IDF1 over tracks, the precision and recall of pairs of tracks given one id, and the ids."""
    found = linking.score_links(site.ids, site.tracks, given)
    return [*(f"{100 * share:.1f}" for share in found[:3]), *found[3:]]


def live_scores(site, answers):
    return scores(site, [answers[track].person for track in sorted(answers)])


def calibration(site, answers):
    """A match is right if most of that id's earlier tracks are the person, and "new" if none is."""
    person, held, found = dict(zip(site.tracks, site.ids, strict=True)), {}, []
    ended, seen = dict(zip(site.tracks, site.times[:, 1], strict=True)), {}
    for track, sighting in answers.items():
        earlier, own = held.setdefault(sighting.person, []), person[track]
        stranger = ended[track] - seen.get(own, -np.inf) > 1800
        if earlier or sighting.status == "new":
            right = earlier.count(own) * 2 >= len(earlier) if earlier else stranger
            found.append((sighting.status == "new", sighting.confidence, right, stranger))
        earlier.append(own)
        seen[own] = ended[track]
    new, confidence, right, stranger = np.array(found).T
    band, rows = np.digitize(confidence, BANDS), []
    for number in np.unique(band):
        rows.append([f"{BANDS[number - 1]} to {min(BANDS[number], 1)}"])
        for own in ((band == number) & (new == kind) for kind in (0, 1)):
            shares = [
                f"{column[own].mean():.2f}" if own.any() else "-" for column in (confidence, right)
            ]
            rows[-1] += [own.sum(), *shares]
    print_table(["Confidence", "Matched", "Mean", "Right", "New", "Mean", "Right"], rows)
    print(f"{1 - new[stranger == 1].mean():.3f} of strangers were given someone's id\n")


def ranking(model, probes, gallery):
    distances = model.distances(probes.embedded(model), gallery.embedded(model))
    found = selfreid.score(distances, probes.ids, gallery.ids, probes.cameras, gallery.cameras)
    return f"{100 * found.rank(1):.1f} / {100 * found.mean_ap:.1f}"


HEADER = ["IDF1", "Precision", "Recall", "Ids", "People"]


def run_market(args):
    train = market(args.market / "bounding_box_train")
    if args.develop:
        whole, test, train = train, train.take(train.ids % 2 == 1), train.take(train.ids % 2 == 0)
        probes, gallery = test.take(slice(0, None, 5)), test
    else:
        whole = test = market(args.market / "bounding_box_test")
        probes = market(args.market / "query")
        gallery = market(args.market / "bounding_box_test", junk=True)
    start = time.perf_counter()
    given = offline(whole, whole.calibrated())
    print(f"calibrate, embed and cluster took {time.perf_counter() - start:.0f} s\n")
    rows = [["Offline, calibrated on these tracks", *scores(whole, given), "-"]]
    models = {"calibrated": train.calibrated()}
    if not args.quick:
        models["calibrated without times"] = train.calibrated(times=False)
        models["fitted with labels"] = train.fitted()
    for name, model in models.items():
        rules = {} if "transits" in model.report else {"overlapping": True}
        ranks = ranking(model, probes, gallery)
        rows.append([f"Offline, {name}", *scores(test, offline(test, model, **rules)), ranks])
        answers = live(test, model, **rules)
        rows.append([f"Live, {name}", *live_scores(test, answers), ranks])
        if name == "calibrated":
            calibration(test, answers)
    print_table(["Market-1501", *HEADER, "Rank-1 / mAP"], rows)


def run_prid(args):
    site, rows = prid(), []
    kinds = {"appearance alone": {"times": False}, "times": {"boxes": False}, "times and boxes": {}}
    for name, known in kinds.items():
        found = []
        for seed in range(args.seed, args.seed + args.trials):
            chosen = np.random.default_rng(seed).random(site.ids.max() + 1)[site.ids] < 0.5
            test = site.take(~chosen)
            given = offline(test, site.take(chosen).fitted(**known), overlapping=True)
            found.append(scores(test, given))
        rows.append([f"Labels, {name}", *np.array(found, float).mean(axis=0).round(1)])
    for name, known in kinds.items():
        given = offline(site, site.calibrated(**known), overlapping=True)
        rows.append([f"No labels, {name}", *scores(site, given)])
    rows.append(["Nothing joined", *scores(site, range(len(site.ids)))])
    print_table(["PRID2011", *HEADER], rows)


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--market", type=Path, help="its folder; without it, PRID2011 is run")
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--quick", action="store_true", help="only the default's rows")
    args = parser.parse_args()
    (run_market if args.market else run_prid)(args)

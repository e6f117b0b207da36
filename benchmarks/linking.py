"""How well tracks are linked into people, at the default settings, on WARD and PETS2009."""

import warnings
from collections import Counter
from itertools import pairwise

import numpy as np
from dusk import PETS_PERSON
from unseen import DATA, options, print_table, trials

import selfreid
from selfreid.identities import DriftWarning, Track, cluster

ORDERS = 3  # replays of each trial
PETS_FPS = 7
SECOND_HALF = 100  # added to the id of a cut track


def pairs(labels):
    return sum(n * (n - 1) // 2 for n in Counter(labels).values())


def pair_counts(given, truth):
    """Pairs of tracks that rightly share an id, that share one, and that should."""
    given = [object() if person is None else person for person in given]
    return np.array([pairs(zip(given, truth, strict=True)), pairs(given), pairs(truth)])


def online(model, tracks, **settings):
    people, given = selfreid.Identities(model, ttl=None, **settings), []
    for number, (camera, rows, start, end, _) in enumerate(tracks):
        for row, time in zip(rows, np.linspace(start, end, len(rows)), strict=True):
            people.update(row, [number], camera=camera, time=time)
        given.append(people.end_track(number, camera=camera).person)
    return given


def replay(unseen, rng, people=35, returning=1.0, cut=False):
    """Tracks one after another in random order, and their people. Some are seen only once."""
    tracks, chosen = unseen.tracks(), []
    for place, person in enumerate(rng.permutation(np.unique(unseen.ids))[:people]):
        own = [key for key in tracks if key[0] == person]
        chosen += own if place < returning * people else [own[rng.integers(len(own))]]
    if cut:  # each half of a track is a track
        tracks = {(*k, half): np.array_split(tracks[k], 2)[half] for k in chosen for half in (0, 1)}
        chosen = list(tracks)
    chosen = [chosen[i] for i in rng.permutation(len(chosen))]
    played = [Track(key[1], tracks[key], 10 * i, 10 * i + 2) for i, key in enumerate(chosen)]
    return played, [key[0] for key in chosen]


def inherited(unseen):
    """Whether the id stays when a track goes on as the next person's in the same camera."""
    tracks, kept = unseen.tracks(), []
    for before, after in pairwise(sorted(tracks, key=lambda key: key[::-1])):
        if before[1] == after[1]:
            people = selfreid.Identities(unseen.model)
            given = [
                people.update(row, [1], camera=after[1], time=frame / 5)[0].person
                for frame, row in enumerate([*tracks[before], *tracks[after]])
            ]
            kept.append(given[-1] == next(filter(None, given)))
    return np.mean(kept)


def ward(args):
    cases = {
        "35 people, who all return": (online, {}, {}),
        "The same at false_accept=0.03": (online, {}, {"false_accept": 0.03}),
        "10 people": (online, {"people": 10}, {}),
        "35 people, of whom a fifth return": (online, {"returning": 0.2}, {}),
        "35 people, each seen twice by one camera": (online, {"returning": 0, "cut": True}, {}),
        "Offline, 35 people, who all return": (cluster, {}, {}),
        "Offline, a fifth return": (cluster, {"returning": 0.2}, {}),
    }
    rows, kept = [[name] for name in cases], []
    accepted = {rate: [rate] for rate in (0.01, 0.05, 0.2)}
    for how in ("default", "calibrated"):
        unseen = list(trials(args, "ward", how))
        rng = np.random.default_rng(args.seed)
        for rate, cells in accepted.items():
            crowds = [(t.model, replay(t, rng, returning=0)[0]) for t in unseen * ORDERS]
            for link in (online, cluster):
                ids = [len(set(link(*crowd, false_accept=rate))) for crowd in crowds]
                cells.append(f"{1 - np.mean(ids) / 35:.3f}")
        kept.append(f"{np.mean([inherited(trial) for trial in unseen]):.1%}")
        for row, (link, crowd, settings) in zip(rows, cases.values(), strict=True):
            rng, total = np.random.default_rng(args.seed), np.zeros(3)
            for trial in unseen * ORDERS:
                tracks, truth = replay(trial, rng, **crowd)
                total += pair_counts(link(trial.model, tracks, **settings), truth)
            row += [f"{total[0] / total[1]:.1%}", f"{total[0] / total[2]:.1%}"]
    print_table(["Replay", "Fitted: precision", "Recall", "Calibrated: precision", "Recall"], rows)
    header = ["`false_accept`", "Fitted: live", "Offline", "Calibrated: live", "Offline"]
    print_table(header, accepted.values())
    print_table(["Jumps that keep the old id, fitted", "Calibrated"], [kept])


def viper(args):
    """Everyone passes the first camera, and then the second: one crop stands for a track."""
    unseen, rows = list(trials(args, "viper")), []
    for count in (10, 30, 100, 316):
        rng, total = np.random.default_rng(args.seed), np.zeros(3)
        for trial in unseen * max(1, 100 // count):
            tracks, chosen = trial.tracks(), rng.permutation(np.unique(trial.ids))[:count]
            keys = [(p, c) for c in np.unique(trial.cameras) for p in rng.permutation(chosen)]
            people = selfreid.Identities(trial.model, ttl=None, patience=0)
            given = [
                people.update(tracks[key], [i], camera=key[1], time=10 * i)[0].person
                for i, key in enumerate(keys)
            ]
            total += pair_counts(given, [key[0] for key in keys])
        rows.append([count, f"{total[0] / total[1]:.1%}", f"{total[0] / total[2]:.1%}"])
    print_table(["People remembered", "Precision", "Recall"], rows)


def pets_footage():
    """Each box's frame, track, corners and crop, in the order of the frames."""
    import av

    table = np.loadtxt(DATA / "pets2009/gt/gt.txt", delimiter=",")
    table = table[np.argsort(table[:, 0], kind="stable")]
    frames, tracks = table[:, :2].astype(int).T
    boxes = np.hstack([table[:, 2:4], table[:, 2:4] + table[:, 4:6]]) - 1
    crops = np.empty(len(boxes), object)
    with av.open(DATA / "pets2009/video.mp4") as video:
        for number, frame in enumerate(video.decode(video=0), 1):
            pixels = frame.to_ndarray(format="rgb24")
            for row in np.flatnonzero(frames == number):
                left, top, right, bottom = boxes[row].round().astype(int).clip(0)
                crops[row] = pixels[top:bottom, left:right].copy()
    return frames, tracks, boxes, crops


def with_gaps(frames, tracks, boxes, crops):
    """The footage with 3 s cut from the middle of each track, whose second half has a new id."""
    middle = {t: (frames[tracks == t].min() + frames[tracks == t].max()) / 2 for t in set(tracks)}
    past = frames - np.array([middle[t] for t in tracks])
    kept = np.abs(past) >= 1.5 * PETS_FPS
    return frames[kept], (tracks + SECOND_HALF * (past > 0))[kept], boxes[kept], crops[kept]


def pets_calibrated(frames, tracks, _, crops):
    times = frames / PETS_FPS
    return selfreid.calibrate(list(crops), tracks, "view", times, color="rgb", progress=False)


def pets_row(model, frames, tracks, boxes, crops):
    embedded = model.embed(list(crops), color="rgb", camera="view")
    people, given, waits = selfreid.Identities(model), {}, []
    for frame in np.unique(frames):
        now = frames == frame
        sightings = people.update(
            embedded[now], tracks[now], camera="view", time=frame / PETS_FPS, boxes=boxes[now]
        )
        for track, sighting in zip(tracks[now].tolist(), sightings, strict=True):
            if sighting.person is not None and track not in given:
                given[track] = sighting.person
                waits.append((frame - frames[tracks == track].min()) / PETS_FPS)
    owner, entries, rejoined, wrong = {}, 0, 0, 0
    for track, number in given.items():
        person = PETS_PERSON.get(track % SECOND_HALF, track % SECOND_HALF)
        entries += owner.get(number) == person and track < SECOND_HALF
        rejoined += owner.get(number) == person and track > SECOND_HALF
        wrong += owner.setdefault(number, person) != person
    own_id = sum(given.get(track - SECOND_HALF) == number for track, number in given.items())
    cuts = [f"{n} of 19" if tracks.max() > SECOND_HALF else "-" for n in (rejoined, own_id)]
    return [f"{entries} of 9", *cuts, wrong, f"{max(waits):.1f} s"]


def pets(_):
    whole = pets_footage()
    cut, model = with_gaps(*whole), pets_calibrated(*whole)
    rows = [
        ["Whole", "Whole", *pets_row(model, *whole)],
        ["Cut", "Whole", *pets_row(model, *cut)],
        ["Cut", "Cut", *pets_row(pets_calibrated(*cut), *cut)],
    ]
    counts = ["Re-entries found", "Cuts rejoined", "To their own first half", "Wrong joins"]
    print_table(["Tracks", "Calibrated on", *counts, "Longest wait"], rows)


if __name__ == "__main__":
    parts = {"ward": ward, "viper": viper, "pets2009": pets}
    parser = options(__doc__)
    parser.add_argument("--data", nargs="+", default=list(parts), choices=list(parts))
    args = parser.parse_args()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DriftWarning)
        for name in args.data:
            print(name)
            parts[name](args)
    print(sum(w.category is DriftWarning for w in caught), "false warnings of drift")

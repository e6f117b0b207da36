"""A `Site` from nothing, with no labels: on real trackers' output, and on Market-1501."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import sites
from real_tracks import FILES, scored
from unseen import DATA, options, print_table

import selfreid
from selfreid.io.recordings import Recording, mot


def played(tracks, frames, times):
    """The scores of the answers as given and of the log, and the share of boxes left pending."""
    boxes = mot.read(tracks)
    given, logged = np.array([boxes.rows[:, :6]] * 2) * [1, 0, 1, 1, 1, 1] - [0, 1, 0, 0, 0, 0]
    with (
        tempfile.TemporaryDirectory() as folder,
        selfreid.Site(Path(folder, "site.db"), learn="inline") as site,
    ):
        for position, frame in frames.items():
            now = np.flatnonzero(boxes.frames == position)
            known = {"track_ids": boxes.ids[now], "camera": "c", "time": times[now[0]]}
            seen = site.update(frame, boxes.boxes[now], color="rgb", box_format="xywh", **known)
            given[now, 1] = [sighting.person or -1 for sighting in seen]
        site.learn()
        for person, _, track, start, end in site.visits():
            logged[(boxes.ids == track) & (start <= times) & (times <= end), 1] = person
        count = site.count()
    idf1 = [100 * scored(result, tracks).idf1 for result in (given, logged)]
    return *idf1, count, 100 * np.mean(given[:, 1] < 0)


def row(tracks, trials):
    recording = Recording("c", str(tracks.parents[1] / "video.mp4"), mot.read(tracks))
    positions = np.unique(recording.boxes.frames)
    frames = dict(zip(positions, recording.frames(positions), strict=True))
    starts = np.arange(trials) / trials / 4
    found = np.array([played(tracks, frames, recording.times() + start) for start in starts]).T
    cells = [f"{one.mean():.1f} ({one.min():.0f} to {one.max():.0f})" for one in found[:3]]
    name = f"{tracks.parts[-3]} {tracks.stem}"
    return [name, scored(tracks, tracks).true_people, *cells, f"{found[3].mean():.0f}%"]


def market(crops, model):
    halves, first = np.array_split(np.arange(len(crops.ids)), 2), {}
    last = {track: row for row, track in enumerate(crops.tracks.tolist())}
    with tempfile.TemporaryDirectory() as folder:
        for half in halves:
            with selfreid.Site(Path(folder, "site.db"), model, learn="inline") as site:
                for row, track in zip(half, crops.tracks[half].tolist(), strict=True):
                    camera, time = int(crops.cameras[row]), crops.times[row, 0]
                    path = Path(crops.paths[row])
                    seen = site.update(path, track_ids=[track], camera=camera, time=time)
                    if row == last[track]:
                        seen.append(site.end_track(track, camera=camera))
                    for sighting in (one for one in seen if one.person):
                        first.setdefault(track, sighting.person)
                if half is halves[-1]:
                    site.learn()
                    visits = sorted(site.visits(), key=lambda visit: visit.end - visit.start)
    later = crops.take(~np.isin(crops.tracks, crops.tracks[halves[0]]))
    logged = {visit.track_id: visit.person for visit in visits}  # a track's longest visit
    parts = ("First answers, second half", later, first), ("The log", crops, logged)
    return [
        [name, *sites.scores(part, [given.get(t, -1 - t) for t in np.unique(part.tracks).tolist()])]
        for name, part, given in parts
    ]


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--only", default="", help="the files whose names have this in them")
    parser.add_argument("--market", type=Path, help="its folder, to play in place of those files")
    parser.add_argument("--develop", action="store_true", help="play its training people")
    parser.add_argument("--network", type=Path, help="for Market-1501, an ONNX file to start with")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", ".*ground truth marks")
    if args.market:
        crops = sites.market(args.market / f"bounding_box_{'train' if args.develop else 'test'}")
        rows = market(crops, selfreid.Model(network=args.network))
        print_table(["Market-1501", *sites.HEADER], rows)
    else:
        files = [DATA / name for name in FILES if args.only in name and "tracks/" in name]
        rows = [row(tracks, args.trials) for tracks in files if tracks.stem != "one_swap"]
        print_table(["Tracks", "People", "As given", "The log", "Counted", "Pending"], rows)

"""`link` and `Identities` on real trackers' output, with no labels and at the default settings."""

import contextlib
import io
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from unseen import DATA, options, print_table

import selfreid
from selfreid.cli import main
from selfreid.identities import constants
from selfreid.io.recordings import Recording, mot

FILES = [
    "pets2009/tracks/frcnn_bytetrack.txt",
    "pets2009/tracks/frcnn_sort.txt",
    "pets2009/tracks/mog2_bytetrack.txt",
    "pets2009/tracks/one_swap.txt",
    "pets2009/gt/gt.txt",
    "tud_campus/tracks/frcnn_sort.txt",
    "eth_sunnyday/tracks/frcnn_sort.txt",
]

# The constants that take each kind of evidence away.
WITHOUT = {
    "Motion": {"NEARBY": -99},
    "The tracker's opinion": {"UNBROKEN": -99, "RESUMED": -99},
    "Sudden changes of look": {"CHANGE": -99, "JUMP": -99},
    "Occlusion": {"OCCLUDED_IOU": 1, "ODD_SHAPE": 99},
}


def command(name, tracks, *words):
    footage = tracks.parents[1] / "video.mp4"
    with contextlib.redirect_stdout(io.StringIO()):
        assert not main([name, "--camera", "c", *map(str, (footage, tracks, *words))])


def scored(result, tracks):
    return selfreid.score_tracks({"c": (result, tracks.parents[1] / "gt" / "people.txt")})


def linked(tracks, *words):
    with tempfile.TemporaryDirectory() as folder:
        command("link", tracks, "-o", folder, *words)
        return scored(Path(folder, "c.txt"), tracks)


def live(tracks, model):
    """Each box keeps the answer that it was given when it arrived."""
    recording = Recording("c", str(tracks.parents[1] / "video.mp4"), mot.read(tracks))
    boxes, times, people = recording.boxes, recording.times(), selfreid.Identities(model)
    positions, result = np.unique(boxes.frames), boxes.rows[:, :6].copy()
    for position, frame in zip(positions, recording.frames(positions), strict=True):
        now = np.flatnonzero(boxes.frames == position)
        given = {"boxes": boxes.boxes[now], "box_format": "xywh", "camera": "c"}
        rows = model.embed(frame, color="rgb", **given)
        seen = people.update(rows, boxes.ids[now], time=times[now[0]], **given)
        result[now, 1] = [sighting.person or -1 for sighting in seen]
    return scored(result, tracks), np.mean(result[:, 1] < 0)


def row(tracks):
    with tempfile.TemporaryDirectory() as folder:
        command("calibrate", tracks, "-o", model := Path(folder, "model.npz"))
        answers, pending = live(tracks, selfreid.Model.load(model))
        scores = scored(tracks, tracks), linked(tracks), linked(tracks, "--model", model), answers
    cells = [f"{100 * one.idf1:.1f} ({one.people})" for one in scores]
    return [tracks.relative_to(DATA), answers.true_people, *cells, f"{pending:.0%}"]


def without(name, files):
    with mock.patch.multiple(constants, **WITHOUT[name]):
        return [name, *(f"{100 * linked(tracks).idf1:.1f}" for tracks in files)]


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--only", default="", help="the files whose names have this in them")
    warnings.filterwarnings("ignore", ".*ground truth marks")
    only = parser.parse_args().only
    header = ["Tracks", "People", "Tracker alone", "`link`", "`link --model`", "Live", "Pending"]
    files = [DATA / name for name in FILES if only in name]
    print_table(header, [row(tracks) for tracks in files])
    real = [tracks for tracks in files if tracks.stem.startswith(("frcnn", "mog2"))]
    header = ["Without", *(f"{tracks.parts[-3]} {tracks.stem}" for tracks in real)]
    print_table(header, [without(name, real) for name in WITHOUT])

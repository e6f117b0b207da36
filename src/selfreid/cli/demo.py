"""``selfreid demo``"""

import argparse
import copy
import os
from collections.abc import Iterator

import numpy as np

from selfreid import synthetic
from selfreid.arrays import Array, Bytes, Ints
from selfreid.cli import common, sheet
from selfreid.evaluation import score
from selfreid.evaluation.tracking import TrackScores, score_tracks
from selfreid.identities.constants import TRACK_GAP
from selfreid.identities.evidence import Limit
from selfreid.identities.routes import Routes
from selfreid.io.images import as_crops
from selfreid.io.recordings import mot
from selfreid.linked import link
from selfreid.model import Model
from selfreid.recorded import Recorded
from selfreid.report import page
from selfreid.report.album import Album
from selfreid.synthetic.sites import FPS, Camera

TRAINING, TESTING = 150, 150
_SHOWN_PROBES, _SHOWN_MATCHES = 6, 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--picture", default="selfreid-demo.png", metavar="FILE", help="(default %(default)s)"
    )
    parser.add_argument(
        "--report", metavar="PAGE", help="for the linked site (default: the picture's, in .html)"
    )
    parser.add_argument("--seed", type=int, default=0, help="draws other people (default 0)")
    common.add_settings(parser)


def run(args: argparse.Namespace) -> None:
    sheet.check(args.picture)
    report = args.report or f"{os.path.splitext(args.picture)[0]}.html"
    page.check_name(report)
    common.check_writable(report)
    model = common.new_model(args)
    crops, ids, cameras = synthetic.people(TRAINING + TESTING, seed=args.seed)
    train = ids < TRAINING
    probes, gallery = (~train & (cameras == camera) for camera in (0, 1))

    models: dict[str, Model] = {} if common.settings(args) else {"before fit": copy.copy(model)}
    models["after fit"] = model.fit(
        crops[train], ids[train], cameras[train], color="rgb", thresholds=False
    )
    scores = {}
    for stage, staged in models.items():
        distances = staged.distances(
            staged.embed(crops[probes], color="rgb", camera=0),
            staged.embed(crops[gallery], color="rgb", camera=1),
        )
        result = score(distances, ids[probes], ids[gallery])
        scores[stage] = {
            "rank_1": result.rank(1),
            "rank_5": result.rank(5),
            "mean_ap": result.mean_ap,
        }

    # Probe i and gallery item i are the same person.
    probe_crops, gallery_crops = crops[probes], crops[gallery]
    rows = [
        [sheet.Tile(probe_crops[i], "probe")]
        + [
            sheet.Tile(gallery_crops[j], f"{row[j]:.2f}", sheet.RIGHT if i == j else sheet.PLAIN)
            for j in row.argsort()[:_SHOWN_MATCHES]
        ]
        for i, row in enumerate(distances[:_SHOWN_PROBES])
    ]
    title = "Synthetic people: each probe, then its nearest from another camera. Green is right."
    sheet.write(args.picture, rows, title)

    site = synthetic.site(seed=args.seed)
    tracks = sum(len(np.unique(camera.tracks[:, 1])) for camera in site)
    found = linked(site, report)

    lines = [[stage, *(f"{x:.1%}" for x in rates.values())] for stage, rates in scores.items()]
    text = (
        f"Synthetic people, drawn for two cameras with different light: {TRAINING} to learn from, "
        f"{TESTING} others to find.\n\n{common.table(['', 'rank-1', 'rank-5', 'mAP'], lines)}\n\n"
        f"Then {found.true_people} walked past {len(site)} cameras, whose faulty tracker gave "
        f"{tracks} tracks.\nWith no labels, link made them "
        f"{found.people} people: IDF1 {found.idf1:.1%}.\n\n"
        f"Wrote {args.picture}, and {report} to open in a browser.\n"
        "Drawings are easy: for real accuracy, run selfreid evaluate."
    )
    fields = {stage.replace(" ", "_"): rates for stage, rates in scores.items()}
    fields["linked"] = {"tracks": tracks, "people": found.people, "idf1": found.idf1}
    files = {"picture": args.picture, "report": report}
    common.report(args, {"synthetic": True, **fields, **files}, text)


def linked(site: list[Camera], report: str | None = None) -> TrackScores:
    """What ``link`` and ``score`` give for a synthetic site."""
    recorded = Recorded([Drawn(f"camera {n}", camera) for n, camera in enumerate(site, 1)])
    album = Album(recorded) if report else None
    found, results = link(recorded, None, Limit(), Routes()), {}
    if report and album:
        page.write(report, found, album, title="Synthetic site")
    for number, camera in enumerate(site):
        result = camera.tracks.copy()
        result[:, 1] = found.people[recorded.boxes.camera == number]
        results[number] = result, camera.truth
    return score_tracks(results)


class Drawn:
    """A synthetic camera as a recording."""

    def __init__(self, name: str, camera: Camera) -> None:
        rows, self._frames = camera.tracks, camera.frames
        boxes = (rows[:, 2:] - np.array([1, 1, 0, 0])).astype(np.float32)
        self.camera, self.track_timeout = name, TRACK_GAP
        self.boxes = mot.Tracks(name, 1, rows[:, 0] - 1, rows[:, 1], boxes, rows)

    def times(self) -> Array:
        return self.boxes.frames / FPS

    def crops(self, rows: Ints, size: tuple[int, int]) -> Iterator[tuple[Ints, Bytes]]:
        positions = np.unique(self.boxes.frames[rows])
        for position, frame in zip(positions, self._frames(positions), strict=True):
            here = rows[self.boxes.frames[rows] == position]
            crops = as_crops(frame, self.boxes.boxes[here], color="rgb", box_format="xywh")
            planes, usable = crops.resized(0, len(here), size)
            yield here[usable], np.moveaxis(planes[usable], 1, -1)

"""``selfreid link``"""

from __future__ import annotations

import argparse
import math
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from selfreid.arrays import Ints
from selfreid.cli import common, link_outputs, printable, recorded, times
from selfreid.corrections.placed import Corrections
from selfreid.identities.constants import FALSE_ACCEPT
from selfreid.identities.evidence import Limit
from selfreid.identities.routes import Routes
from selfreid.identities.tracklets import NOBODY
from selfreid.io import storage
from selfreid.io.recordings import Recording, mot
from selfreid.linked import link
from selfreid.pairs import runs
from selfreid.recorded import Recorded, untaught
from selfreid.report import page
from selfreid.report.album import Album

_PORTRAIT = 128, 48


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", required=True, metavar="FOLDER", help="for each camera's NAME.txt"
    )
    parser.add_argument("--model", metavar="FILE", help="default: calibrate on these recordings")
    parser.add_argument("--no-adapt", action="store_true", help="keep the model's camera means")
    parser.add_argument("--picture", metavar="FILE", help="draw a row of tracks for each person")
    parser.add_argument(
        "--report", metavar="PAGE", help="write an HTML page, with pictures, to check and correct"
    )
    parser.add_argument("--corrections", metavar="FILE", help="obey a CSV saved from that page")
    link_outputs.add_arguments(parser)
    limit = parser.add_mutually_exclusive_group()
    limit.add_argument(
        "--false-accept",
        type=float,
        default=FALSE_ACCEPT,
        metavar="RATE",
        help="how often a new track may be joined",
    )
    limit.add_argument("--max-distance", type=float, metavar="D", help="a fixed threshold instead")
    recorded.add_arguments(parser)
    clocks = parser.add_argument_group("if the recordings share a clock")
    clocks.add_argument("--apart", action="store_true", help="no two cameras see a person at once")
    clocks.add_argument(
        "--transit",
        nargs=4,
        action="append",
        default=[],
        metavar=("FROM", "TO", "LEAST", "MOST"),
        help="the seconds that a person takes between two cameras; implies --apart",
    )
    clocks.add_argument(
        "--start",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "TIME"),
        help="when a camera's recording begins: seconds, H:MM:SS or a date and time (default 0)",
    )


def run(args: argparse.Namespace) -> None:
    starts = {_named(args, name): times.parse(value) for name, value in args.start}
    limit = Limit.checked(args.false_accept, args.max_distance)
    transit = {
        (_named(args, source), _named(args, target)): (_seconds(least), _seconds(most))
        for source, target, least, most in args.transit
    }
    routes = Routes(transit, overlapping=not (args.apart or args.transit))
    recordings = recorded.recordings(args, starts)
    if not routes.overlapping and not all(one.timed for one in recordings):
        raise ValueError("--apart and --transit need --fps, since a folder of frames has no clock")
    outputs = _outputs(args, recordings)
    link_outputs.check(args, recordings)
    model = recorded.model(args)

    found = Recorded(recordings, args.workers)
    corrections = Corrections(args.corrections, found, starts) if args.corrections else None
    album = Album(found) if args.report else None
    if untaught(model) and limit.max_distance is not None:  # a distance is a model's
        model = found.calibrated(model)
    linked = link(found, model, limit, routes, not args.no_adapt, corrections)
    people = linked.people
    _write(args.output, outputs, found, people)
    if album:
        page.write(args.report, linked, album, starts, corrections)
        outputs.append(args.report)
    if args.picture:
        _draw(args.picture, found, people)
    outputs += link_outputs.write(args, linked, model)
    count, tracks = int(people.max(initial=0)), int(found.boxes.track.max(initial=-1)) + 1
    text = f"Linked {tracks:,} tracks into {count:,} people; wrote {', '.join(outputs)}"
    if left := np.count_nonzero(people == NOBODY):
        text += f"; {left:,} boxes are scraps, duplicates or unusable, and have the id -1"
    results = _tracks(found, people) if args.json else []
    common.report(args, {"outputs": outputs, "people": count, "tracks": results}, printable(text))


def _named(args: argparse.Namespace, name: str) -> str:
    if name not in (names := [camera[0] for camera in args.camera]):
        raise ValueError(f"camera {name!r} is not one of those given: {', '.join(names)}")
    return name


def _seconds(text: str) -> float:
    try:
        if math.isfinite(seconds := float(text)):
            return seconds
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a number of seconds")


def _outputs(args: argparse.Namespace, recordings: Sequence[Recording]) -> list[str]:
    """Each camera's file, checked before any long work."""
    inputs = [args.model, args.network, args.corrections, *recorded.inputs(recordings)]
    if args.picture:
        from selfreid.cli import sheet

        sheet.check_name(args.picture)
        if not all(one.filmed for one in recordings):
            raise ValueError("--picture needs footage for every camera, not vectors alone")
    if args.report:
        page.check_name(args.report)
    for path in filter(None, (args.picture, args.report)):
        folder = os.path.dirname(os.path.realpath(path))
        if folder != os.path.realpath(args.output) or os.path.lexists(folder):
            common.check_writable(path, inputs)
    for one in recordings:
        if not one.camera or os.sep in one.camera:
            raise ValueError(f"the camera name {one.camera!r} cannot be the name of a file")
    outputs = [os.path.join(args.output, f"{one.camera}.txt") for one in recordings]
    if os.path.isdir(args.output):
        for output in outputs:
            common.check_writable(output, inputs)
    elif os.path.lexists(args.output):
        raise ValueError(f"cannot write in {args.output}: it is not a folder")
    else:
        common.check_writable(args.output)
    return outputs


def _write(folder: str, outputs: list[str], found: Recorded, people: Ints) -> None:
    """No file is replaced until all are written, so that their ids agree."""
    os.makedirs(folder, exist_ok=True)
    with ExitStack() as files:
        for camera, (output, one) in enumerate(zip(outputs, found.recordings, strict=True)):
            ids, own = np.full(len(one.boxes.ids), mot.NO_TRACK), found.boxes.camera == camera
            ids[found.own_rows[own]] = people[own]
            mot.write(files.enter_context(storage.replacing(output)), one.boxes, ids)


def _tracks(found: Recorded, people: Ints) -> list[dict[str, Any]]:
    """Each track with the person of most of its boxes, and its parts that are one person each."""
    time, results = found.boxes.start, []
    order = np.lexsort((time, found.boxes.track))
    for rows in (order[run] for run in runs(found.boxes.track[order])):
        named = rows[people[rows] != NOBODY]
        persons, counts = np.unique(people[named], return_counts=True)
        parts = [named[run] for run in runs(people[named])]
        results.append(
            {
                **found.named(rows[0]),
                "start": time[rows[0]],
                "end": time[rows[-1]],
                "person": int(persons[counts.argmax()]) if len(named) else None,
                "parts": [
                    {"start": time[p[0]], "end": time[p[-1]], "person": int(people[p[0]])}
                    for p in parts
                ],
            }
        )
    return results


def _draw(path: str, found: Recorded, people: Ints) -> None:
    """People with the most tracks come first, since theirs are the joins to check."""
    from selfreid.cli import sheet

    boxes, rows = found.boxes, defaultdict(list)
    order = np.lexsort((boxes.start, boxes.track, people))
    order = order[(people[order] != NOBODY) & np.isfinite(boxes.boxes[order, 0, 0])]
    parts = runs(people[order] * len(people) + boxes.track[order])
    middles = np.sort(order[[(run.start + run.stop) // 2 for run in parts]])
    portraits = {
        row: crop
        for batch in found.batches(_PORTRAIT, middles)
        for row, crop in zip(batch.rows.tolist(), batch.crops, strict=True)
    }
    for row in sorted(portraits, key=lambda row: boxes.start[row]):
        caption = "person {}\n{camera} {track}".format(people[row], **found.named(row))
        rows[people[row]].append(sheet.Tile(portraits[row], caption))
    title = "Each row is a person; under each track are its camera and its own id"
    sheet.write(path, sorted(rows.values(), key=len, reverse=True), title)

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

from selfreid.arrays import Bytes, Floats
from selfreid.cli import common, printable, recorded, sampling, sheet
from selfreid.identities import Track, cluster
from selfreid.io import storage
from selfreid.io.recordings import Recording, mot
from selfreid.model import Model
from selfreid.state import state


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", required=True, metavar="FOLDER", help="for each camera's NAME.txt"
    )
    parser.add_argument("--model", metavar="FILE", help="default: calibrate on these recordings")
    parser.add_argument("--no-adapt", action="store_true", help="keep the model's camera means")
    parser.add_argument("--picture", metavar="FILE", help="draw a row of tracks for each person")
    limit = parser.add_mutually_exclusive_group()
    limit.add_argument(
        "--false-accept", type=float, metavar="RATE", help="how often a new track may be joined"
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
        metavar=("NAME", "SECONDS"),
        help="when a camera's recording begins (default 0)",
    )


def run(args: argparse.Namespace) -> None:
    starts = {_named(args, name): _seconds(value) for name, value in args.start}
    rules = _rules(args)
    recordings = recorded.recordings(args, starts)
    if not rules["overlapping"] and not all(one.timed for one in recordings):
        raise ValueError("--apart and --transit need --fps, since a folder of frames has no clock")
    outputs = _outputs(args, recordings)
    keep = 0 if args.model else sampling.KEPT_CROPS // len(recordings)
    samplers = [sampling.Sampler(one, keep) for one in recordings]

    if args.model:
        model = Model.load(args.model)
    else:
        model = sampling.calibrated(samplers, Model(), args.workers)
    if state(model).strangers is None and args.max_distance is None:
        raise ValueError(
            "the model has seen too few people to know how near strangers come: "
            "give --max-distance, or a --model calibrated on more"
        )
    cluster(model, [], **rules)  # refuses bad settings before the long read

    tracks: list[Track] = []
    portraits: dict[int, Bytes] = {}
    for recording in samplers:
        embedded, seen = _embedded(model, recording, args)
        portraits |= {len(tracks) + track: pixels for track, pixels in seen.items()}
        tracks += [
            Track(recording.camera, rows, start, end)
            for rows, (start, end) in zip(embedded, recording.spans.tolist(), strict=True)
        ]
    people = cluster(model, tracks, **rules)

    own_ids = [one.recording.own_id(rows[0]) for one in samplers for rows in one.rows]
    results = [
        {"camera": t.camera, "track": own, "start": t.start, "end": t.end, "person": person}
        for t, own, person in zip(tracks, own_ids, people, strict=True)
    ]
    _write(args.output, outputs, samplers, people)
    if args.picture:
        _draw(args.picture, results, portraits)
    count = len(set(people) - {None})
    text = f"Linked {len(tracks):,} tracks into {count:,} people; wrote {', '.join(outputs)}"
    if None in people:
        text += f"; {people.count(None):,} tracks had no usable box, and have the id -1"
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


def _rules(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `cluster`."""
    rules: dict[str, Any] = {"overlapping": () if args.apart or args.transit else True}
    rules["transit"] = {
        (_named(args, source), _named(args, target)): (_seconds(least), _seconds(most))
        for source, target, least, most in args.transit
    }
    limits = {"false_accept": args.false_accept, "max_distance": args.max_distance}
    return rules | {name: value for name, value in limits.items() if value is not None}


def _outputs(args: argparse.Namespace, recordings: Sequence[Recording]) -> list[str]:
    """Each camera's file, checked before any long work."""
    inputs = [args.model, *recorded.inputs(recordings)]
    if args.picture:
        sheet.check_name(args.picture)
        folder = os.path.dirname(os.path.realpath(args.picture))
        in_new_output = folder == os.path.realpath(args.output) and not os.path.lexists(folder)
        if not in_new_output:
            common.check_writable(args.picture, inputs)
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


def _embedded(
    model: Model, recording: sampling.Sampler, args: argparse.Namespace
) -> tuple[Floats, dict[int, Bytes]]:
    """The sum of each track's embeddings and, if a picture is wanted, one crop of it."""
    camera, size = recording.camera, sampling.crop_size(model)
    adapt = not args.no_adapt and state(model).adaptable
    sums = np.zeros((len(recording.rows), model.dim or 0), np.float32)
    width = state(model).space.width  # linking reads only the global part
    portraits: dict[int, Bytes] = {}
    for crops, tracks, times in recording.samples(size):
        if adapt:
            time = float(times[-1]) if len(times) else None
            model.adapt(crops, color="rgb", camera=camera, track_ids=tracks, time=time)
        embedded = model.embed(crops, color="rgb", camera=camera, workers=args.workers)
        np.add.at(sums[:, :width], tracks, embedded[:, :width])
        if args.picture:
            for track in set(tracks.tolist()) - portraits.keys():
                rows = np.flatnonzero(tracks == track)
                portraits[track] = crops[rows[len(rows) // 2]].copy()
    return sums, portraits


def _write(
    folder: str,
    outputs: list[str],
    recordings: Sequence[sampling.Sampler],
    people: list[int | None],
) -> None:
    """No file is replaced until all are written, so that their ids agree."""
    os.makedirs(folder, exist_ok=True)
    remaining = iter(people)
    with ExitStack() as files:
        for output, recording in zip(outputs, recordings, strict=True):
            ids = np.full(len(recording.boxes.ids), mot.NO_TRACK)
            for rows in recording.rows:
                ids[rows] = next(remaining) or mot.NO_TRACK
            mot.write(files.enter_context(storage.replacing(output)), recording.boxes, ids)


def _draw(path: str, results: list[dict[str, Any]], portraits: dict[int, Bytes]) -> None:
    """People with the most tracks come first, since theirs are the joins to check."""
    rows = defaultdict(list)
    for index in sorted(portraits, key=lambda index: results[index]["start"]):
        track = results[index]
        caption = f"person {track['person']}\n{track['camera']} {track['track']}"
        rows[track["person"]].append(sheet.Tile(portraits[index], caption))
    title = "Each row is a person; under each track are its camera and its own id"
    sheet.write(path, sorted(rows.values(), key=len, reverse=True), title)

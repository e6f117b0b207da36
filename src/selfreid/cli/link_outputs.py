"""``selfreid link --site`` and ``--video``"""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence

import numpy as np

from selfreid.cli import common, recorded
from selfreid.identities.tracklets import NOBODY
from selfreid.io.recordings import Recording
from selfreid.linked import Linked
from selfreid.model import Model

_OTHER_INPUTS, _OTHER_OUTPUTS = ("model", "network", "corrections"), ("picture", "report")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--site", metavar="FILE", help="write a site file, for count, visits and find")
    add("--video", action="store_true", help="write each camera's NAME.mp4, with ids drawn on")


def check(args: argparse.Namespace, recordings: Sequence[Recording]) -> None:
    """Refuse, before any long work, what `write` could not do."""
    inputs = [*(getattr(args, name, None) for name in _OTHER_INPUTS), *recorded.inputs(recordings)]
    videos = _named(args, recordings, "mp4") if args.video else []
    if args.video:
        from selfreid.cli import video

        video.check(recordings)
    output = os.path.realpath(args.output)
    for path in filter(None, [args.site, *videos]):
        if os.path.isdir(output) or os.path.dirname(os.path.realpath(path)) != output:
            common.check_writable(path, inputs)
    if args.site:
        from selfreid.site import recordings as site

        others = [getattr(args, name, None) for name in _OTHER_OUTPUTS]
        others += [output, *videos, *_named(args, recordings, "txt")]
        if os.path.realpath(args.site) in map(os.path.realpath, filter(None, others)):
            raise ValueError(f"cannot write {args.site}: it is another of the outputs")
        site.check(args.site)


def write(args: argparse.Namespace, linked: Linked, model: Model | None) -> list[str]:
    """Write what was asked for, and return the files' names."""
    found, written = linked.recorded, []
    if args.site:
        from selfreid.site import recordings as site

        site.write(args.site, linked, model)
        written.append(args.site)
    if args.video:
        from selfreid.cli import video

        recordings: Sequence[Recording] = found.recordings  # type: ignore[assignment]
        for camera, path in enumerate(_named(args, recordings, "mp4")):
            one, own = recordings[camera], found.boxes.camera == camera
            people = np.full(len(one.boxes.ids), NOBODY)
            people[found.own_rows[own]] = linked.people[own]
            video.write(path, one, people, args.workers)
            written.append(path)
    return written


def _named(args: argparse.Namespace, recordings: Sequence[Recording], suffix: str) -> list[str]:
    return [os.path.join(args.output, f"{one.camera}.{suffix}") for one in recordings]

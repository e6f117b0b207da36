"""The options with which ``calibrate`` and ``link`` are given recordings."""

from __future__ import annotations

import argparse
import math
from collections.abc import Sequence

from selfreid.cli import common
from selfreid.io.recordings import Recording, mot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("recordings")
    group.add_argument(
        "--camera",
        nargs=3,
        action="append",
        required=True,
        metavar=("NAME", "FRAMES", "TRACKS"),
        help="a video or a folder of frames, and its MOT text file; once for each camera",
    )
    group.add_argument("--fps", type=positive, help="frames a second (default: the footage's own)")
    group.add_argument(
        "--first-frame",
        type=int,
        choices=(0, 1),
        default=1,
        help="what the MOT files call the first frame (default 1)",
    )
    group.add_argument(
        "--class", type=int, dest="only_class", metavar="N", help="read only rows of this class"
    )
    group.add_argument(
        "--track-timeout",
        type=positive,
        default=30,
        metavar="SECONDS",
        help="an id that is absent for longer may be someone else (default 30)",
    )
    common.add_workers(parser)


def positive(text: str) -> float:
    """An option's value that must be a number above zero."""
    if not 1e-6 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above zero")
    return float(text)


def recordings(args: argparse.Namespace, starts: dict[str, float] | None = None) -> list[Recording]:
    """Each --camera, with its tracks read and its footage found."""
    names = [name.casefold() for name, _, _ in args.camera]
    for name, _, _ in args.camera:
        if names.count(name.casefold()) > 1:
            raise ValueError(f"camera {name!r} is given twice: each needs a name of its own")
    return [
        Recording(
            name,
            footage,
            mot.read(tracks, args.first_frame, args.only_class),
            fps=args.fps,
            start=(starts or {}).get(name, 0),
            track_timeout=args.track_timeout,
            workers=args.workers,
        )
        for name, footage, tracks in args.camera
    ]


def inputs(given: Sequence[Recording]) -> list[str]:
    """Every file that is read."""
    return [file for one in given for file in (one.boxes.path, *one.footage.files)]

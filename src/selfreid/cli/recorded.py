"""The options with which ``calibrate`` and ``link`` are given recordings."""

from __future__ import annotations

import argparse
import math
import os
import re
from collections.abc import Sequence
from typing import Any

from selfreid.cli import common, network
from selfreid.io.recordings import Recording, mot
from selfreid.io.recordings.frames import Footage, Unfilmed, open_footage
from selfreid.io.recordings.table import Table
from selfreid.io.recordings.vectors import is_vectors, open_vectors
from selfreid.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("recordings")
    group.add_argument(
        "--camera",
        nargs=3,
        action="append",
        required=True,
        metavar=("NAME", "FRAMES", "TRACKS"),
        help="a video, a folder of frames or an .npy, and a tracker's output; once for each camera",
    )
    group.add_argument(
        "--vectors",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "FILE"),
        help="an .npy with a ready-made vector for each box of a camera, to join its footage",
    )
    group.add_argument("--fps", type=positive, help="frames a second (default: the footage's own)")
    add_table_arguments(group)
    group.add_argument(
        "--size",
        nargs="+",
        action="append",
        default=[],
        metavar="WxH",
        help="the size of the frames that the tracker saw; for one camera, put its name first",
    )
    group.add_argument(
        "--stride",
        nargs="+",
        action="append",
        default=[],
        metavar="N",
        help="the tracker saw every Nth frame, and numbered them 1, 2, 3; likewise",
    )
    group.add_argument(
        "--trust-boxes", action="store_true", help="do not check that the boxes fit the footage"
    )
    group.add_argument(
        "--track-timeout",
        type=positive,
        default=30,
        metavar="SECONDS",
        help="an id that is absent for longer may be someone else (default 30)",
    )
    common.add_workers(parser)
    network.add_arguments(parser)


def add_table_arguments(group: argparse._ActionsContainer) -> None:
    """The options for reading a tracker's output that need no footage."""
    group.add_argument(
        "--first-frame",
        type=int,
        choices=(0, 1),
        help="what the tracks call the first frame (default: as their format has it, 1 in MOT)",
    )
    group.add_argument(
        "--class",
        type=lambda text: int(text) if re.fullmatch(r"-?[0-9]{1,18}", text) else text,
        dest="only_class",
        metavar="CLASS",
        help="read only rows of this class, a number or a name",
    )


def positive(text: str) -> float:
    """An option's value that must be a number above zero."""
    if not 1e-6 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above zero")
    return float(text)


def check_names(args: argparse.Namespace) -> None:
    names = [name.casefold() for name, _, _ in args.camera]
    for name, _, _ in args.camera:
        if names.count(name.casefold()) > 1:
            raise ValueError(f"camera {name!r} is given twice: each needs a name of its own")


def model(args: argparse.Namespace) -> Model | None:
    """The model that the options give, if any. It may be `selfreid.recorded.untaught`."""
    if args.model:
        return network.load(args.model, args)
    return Model(**keywords(args)) if args.network or args.pixels or _vectors(args) else None


def keywords(args: argparse.Namespace) -> dict[str, Any]:
    """For a new `Model` of these recordings."""
    if not (files := _vectors(args)):
        return network.keywords(args)
    if args.network or args.pixels:
        raise ValueError("give a network or ready-made vectors, not both")
    if any(is_vectors(path) for _, path, _ in args.camera):
        return {"descriptor": None}
    return {"vectors": max(map(open_vectors, files.values()), key=len).shape[1]}


def _vectors(args: argparse.Namespace) -> dict[str, str]:
    """The cameras' files of vectors."""
    names = [name for name, _, _ in args.camera]
    files = {name: path for name, path, _ in args.camera if is_vectors(path)}
    for name, path in args.vectors:
        _check_name(name, names)
        if files.setdefault(name, path) != path:
            raise ValueError(f"camera {name!r} is given two files of vectors")
    if files and (lacking := [name for name in names if name not in files]):
        raise ValueError(f"camera {lacking[0]!r} has no vectors: give them for all cameras or none")
    return files


def _check_name(name: str, names: Sequence[str]) -> None:
    if name not in names:
        raise ValueError(f"camera {name!r} is not one of those given: {', '.join(names)}")


def recordings(args: argparse.Namespace, starts: dict[str, float] | None = None) -> list[Recording]:
    """Each --camera, with its tracks read and its footage found."""
    check_names(args)
    sizes = _per_camera(args, "size", r"{0}[x ]{0}", "a size such as 640x360")
    strides = _per_camera(args, "stride", "{0}", "a whole number of at least 1")
    parsed: dict[str, Table] = {}
    found, vectors = [], _vectors(args)
    for name, path, tracks in args.camera:
        footage: Footage = Unfilmed(path)
        if not is_vectors(path):
            footage = open_footage(path, 0 if args.first_frame == 0 else 1, args.workers)
        boxes = mot.read(
            tracks,
            args.first_frame,
            args.only_class,
            camera=name,
            footage=footage,
            size=(sizes[name][0], sizes[name][1]) if name in sizes else None,
            stride=strides.get(name, [1])[0],
            parsed=parsed,
        )
        if sum(camera[2] == tracks for camera in args.camera) == 1:
            parsed.pop(tracks, None)
        found.append(
            Recording(
                name,
                footage,
                boxes,
                fps=args.fps,
                start=(starts or {}).get(name, 0),
                track_timeout=args.track_timeout,
                trust_boxes=args.trust_boxes,
                vectors=vectors.get(name),
            )
        )
    _refuse_shared_rows(found)
    return found


def _per_camera(
    args: argparse.Namespace, option: str, form: str, what: str
) -> dict[str, list[int]]:
    """The numbers that an option gives each camera. One that names a camera comes first."""
    names = [name for name, _, _ in args.camera]
    pattern = r"(?:(.+) )??" + form.format("([1-9][0-9]{0,4})")
    values: dict[str, list[int]] = {}
    for text in map(" ".join, getattr(args, option)):
        if not (found := re.fullmatch(pattern, text, re.IGNORECASE)):
            raise ValueError(
                f"--{option} takes {what}, after a camera's name or alone: not {text!r}"
            )
        name, numbers = found[1], list(map(int, found.groups()[1:]))
        if name is not None:
            _check_name(name, names)
        values = values | {name: numbers} if name else dict.fromkeys(names, numbers) | values
    return values


def _refuse_shared_rows(given: Sequence[Recording]) -> None:
    """A file of many cameras that holds only one must not pass for each of them."""
    taken: dict[tuple[str, str], Recording] = {}
    for one in given:
        if (own := one.boxes.camera) is not None:
            first = taken.setdefault((os.path.realpath(one.boxes.path), own), one)
            if first is not one:
                raise ValueError(
                    f"{one.boxes.path} has only the rows of its camera {own} "
                    f"for both {first.camera!r} and {one.camera!r}"
                )


def inputs(given: Sequence[Recording]) -> list[str]:
    """Every file that is read."""
    files = [file for one in given for file in (*one.boxes.files, *one.footage.files)]
    return files + [one.vectors.path for one in given if one.vectors]

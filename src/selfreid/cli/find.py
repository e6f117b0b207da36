"""``selfreid find``"""

from __future__ import annotations

import argparse
from typing import Any

import numpy as np

from selfreid.cli import asking, common
from selfreid.io.images import files
from selfreid.io.recordings import vectors

_WIDEST = 1.2  # width over height, of a picture that may be of one person


def add_arguments(parser: argparse.ArgumentParser) -> None:
    asking.add_arguments(parser, "the camera that took the picture, if one of the site's did")
    add = parser.add_argument
    add("images", nargs="+", metavar="IMAGE", help="crops of one person, or with --box a frame")
    add("--box", nargs=4, type=float, metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"), help="in pixels")
    add("--box-format", choices=("xyxy", "xywh", "cxcywh"), default="xyxy", help="default: xyxy")
    add("-k", type=common.count, default=10, help="the most people to list (default 10)")
    add("--always", action="store_true", help="list the nearest, even if it is probably nobody")
    add("--network", metavar="FILE", help="where the site's network is now, if it has moved")


def run(args: argparse.Namespace) -> None:
    with asking.opened(args) as site:
        matches = site.find(
            *_picture(args),
            color="rgb",
            camera=asking.camera(args, site),
            k=args.k,
            box_format=args.box_format,
            always=args.always,
        )
    if args.json:
        found = [
            match._asdict() | {"visits": [asking.visit_fields(args, one) for one in match.visits]}
            for match in matches
        ]
        common.report(args, {"matches": found}, "")
    elif matches or args.csv:
        rows = []
        for person, confidence, visits in matches:
            who = [
                asking.id_cell(person),
                round(confidence, 3) if args.csv else f"{confidence:.0%}",
            ]
            for visit in visits:
                rows.append([*who, *asking.visit_cells(args, visit)])
                who = who if args.csv else ["", ""]
        asking.show(args, ["person", "confidence", *asking.VISIT], rows)
    else:
        print("nobody: no one whom the site remembers is likely to be this person")


def _picture(args: argparse.Namespace) -> tuple[Any, Any]:
    """Crops or vectors, or a frame and its box."""
    if all(map(vectors.is_vectors, args.images)) and not args.box:
        return np.vstack([vectors.open_vectors(path) for path in args.images]), None
    if args.box:
        if len(args.images) > 1:
            raise ValueError("--box is a box of one frame: give one image")
        return args.images[0], [args.box]
    crops = [files.read(path) for path in args.images]
    for path, crop in zip(args.images, crops, strict=True):
        if crop.shape[1] > _WIDEST * crop.shape[0]:
            raise ValueError(f"{path} looks like a whole frame: say with --box where the person is")
    return crops, None

"""``selfreid count``"""

from __future__ import annotations

import argparse
from typing import Any

from selfreid.cli import asking, common, times
from selfreid.site.answers import Count

_ALL = "(all)"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    asking.add_window(parser)
    add = parser.add_argument
    add("--every", type=times.length, metavar="LENGTH", help="in intervals, such as 15m, 1h or 1d")
    add("--by-camera", action="store_true", help="with --every, also each camera in each interval")


def run(args: argparse.Namespace) -> None:
    with asking.opened(args) as site:
        window = asking.window(args, site)

        def counted(every: float | None, by_camera: bool) -> list[Count]:
            return site.counts(**window, every=every, by_camera=by_camera, zone=args.zone)

        whole, several = counted(None, False), args.camera is None
        cameras = counted(None, True) if args.json or (several and not args.every) else []
        parts = counted(args.every, False) if args.every else []
        if args.every and args.by_camera and several:
            parts = sorted(counted(args.every, True) + parts, key=lambda part: part.start)

    if args.json:
        fields: dict[str, Any] = _fields(args, whole[0]) if whole else {"people": 0}
        fields["cameras"] = {one.camera: one.people for one in cameras}
        if args.every:
            fields["intervals"] = [_fields(args, part) for part in parts]
        common.report(args, fields, "")
    elif not (whole or args.csv):
        print("0 people")
    else:
        # In a spreadsheet, a total under the intervals would pass for one of them.
        counts = parts if args.every and args.csv else [*cameras, *parts, *whole]
        digits = 3 * (args.csv or (args.every or 0) % 1 > 0)
        rows = [
            [
                *(asking.time_cell(args, time, digits) for time in (start, end)),
                ("" if args.csv else _ALL) if camera is None else camera,
                people,
            ]
            for start, end, camera, people in counts
        ]
        asking.show(args, Count._fields, rows)


def _fields(args: argparse.Namespace, count: Count) -> dict[str, Any]:
    return {"people": count.people, "camera": count.camera, **asking.time_fields(args, *count[:2])}

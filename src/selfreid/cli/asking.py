"""What ``count``, ``visits`` and ``find`` share: a site file, times, and three formats."""

from __future__ import annotations

import argparse
from collections import UserString
from collections.abc import Iterable, Sequence
from typing import Any

from selfreid.cli import common, times
from selfreid.io import tables
from selfreid.site.answers import Answers, Visit
from selfreid.site.intervals import is_date

VISIT = ["camera", "track", "start", "end", "seconds"]


def add_arguments(parser: argparse.ArgumentParser, camera: str) -> None:
    add = parser.add_argument
    add("site", metavar="SITE", help="the file of a Site, or from link --site")
    add("--camera", metavar="NAME", help=camera)
    add("--zone", type=times.zone, help="such as Europe/Paris or UTC (default: this machine's)")
    add("--csv", action="store_true", help="print the result as CSV")


def add_window(parser: argparse.ArgumentParser) -> None:
    add_arguments(parser, "only what this camera saw")
    add = parser.add_argument
    add("--start", metavar="TIME", help="such as '2026-03-31 09:30', or in a recording 0:01:30")
    add("--end", metavar="TIME", help="likewise; a date alone takes in that whole day")


def opened(args: argparse.Namespace) -> Answers:
    if args.csv and args.json:
        raise ValueError("give --csv or --json, not both")
    return Answers(args.site, network=getattr(args, "network", None))


def camera(args: argparse.Namespace, site: Answers) -> str | None:
    """--camera. A slip in its name must not pass for a camera that saw nobody."""
    if args.camera is not None and (names := site.cameras) and args.camera not in names:
        raise ValueError(f"{args.site} has no camera {args.camera!r}, only {', '.join(names)}")
    return args.camera


def window(args: argparse.Namespace, site: Answers) -> dict[str, Any]:
    """--camera, --start and --end, as keywords. Dates and a recording's times do not mix."""
    given: dict[str, Any] = {"camera": camera(args, site)}
    span = site.span
    for name in ("start", "end"):
        if (text := getattr(args, name)) is None:
            continue
        given[name] = time = times.parse(text, args.zone, whole_day=name == "end")
        if span and _of_another_clock(text, time, *span):
            first, last = (times.shown(one, args.zone, 0) for one in span)
            raise ValueError(f"give --{name} as {args.site} has its times: from {first} to {last}")
    return given


def _of_another_clock(text: str, time: float, first: float, last: float) -> bool:
    """Plain seconds that are 0, or that are past the end, only leave that end open."""
    if is_date(time):
        return "-" in text and not is_date(last)
    return is_date(first) and 0 < time < first


def time_cell(args: argparse.Namespace, seconds: float, digits: int = 3) -> object:
    text = times.shown(seconds, args.zone, digits)
    # This is nobody's text, and a spreadsheet may read it as a time.
    return UserString(text) if args.csv and seconds >= 0 else text


def time_fields(args: argparse.Namespace, start: float, end: float) -> dict[str, Any]:
    """For JSON: each time to read, and to calculate with."""
    first, last = (times.shown(one, args.zone).replace(" ", "T") for one in (start, end))
    return {"start": first, "end": last, "start_seconds": start, "end_seconds": end}


def visit_fields(args: argparse.Namespace, visit: Visit) -> dict[str, Any]:
    person, name, track, start, end = visit
    return {"person": person, "camera": name, "track_id": track, **time_fields(args, start, end)}


def visit_cells(args: argparse.Namespace, visit: Visit) -> list[object]:
    """The columns `VISIT`."""
    ends = (time_cell(args, one, 3 * args.csv) for one in (visit.start, visit.end))
    seconds = round(visit.end - visit.start, 3 if args.csv else 1)
    return [visit.camera, id_cell(visit.track_id), *ends, seconds]


def id_cell(name: int | str) -> int | str:
    """A spreadsheet would round a long id, such as a live site's, unless it is text."""
    return name if isinstance(name, int) and abs(name) < 10**11 else str(name)


def show(args: argparse.Namespace, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows as CSV or as a table."""
    if args.csv:
        print(tables.as_csv([header, *rows]), end="")
    else:
        print(common.table(header, rows))

"""``selfreid visits``"""

from __future__ import annotations

import argparse

from selfreid.cli import asking, common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    asking.add_window(parser)
    parser.add_argument("--person", type=int, metavar="ID", help="by any id that they were given")


def run(args: argparse.Namespace) -> None:
    with asking.opened(args) as site:
        visits = site.visits(args.person, **asking.window(args, site))
    if args.json:
        common.report(args, {"visits": [asking.visit_fields(args, one) for one in visits]}, "")
    elif visits or args.csv:
        rows = ([asking.id_cell(one.person), *asking.visit_cells(args, one)] for one in visits)
        asking.show(args, ["person", *asking.VISIT], rows)
    else:
        print("No visits")

"""``selfreid calibrate``"""

import argparse

from selfreid.cli import common, printable, recorded
from selfreid.model import Model
from selfreid.recorded import Recorded

_ROUTES_SHOWN = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="such as site.npz")
    parser.add_argument("--dim", type=common.count, metavar="N", help="the most dimensions")
    recorded.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    recordings = recorded.recordings(args)
    common.check_writable(args.output, [args.network, *recorded.inputs(recordings)])
    model = Model(dim=args.dim, **recorded.keywords(args))
    model = Recorded(recordings, args.workers).calibrated(model)
    model.save(args.output)

    report, cameras = model.report, list(model.cameras)
    fields = {"output": args.output, "cameras": cameras, "dim": model.dim, "report": report}
    lines = [
        f"Wrote {args.output}, calibrated on {report['crops']:,} crops of {report['tracks']:,} "
        f"tracks; cameras {', '.join(cameras)}",
        *(
            "From {from} to {to}: {passed:,} people, half of them in {seconds[0]:g} to "
            "{seconds[2]:g} s".format_map(route)
            for route in report["transits"][:_ROUTES_SHOWN]
        ),
        *(f"Not measured: {what}" for what in report["not_measured"]),
    ]
    common.report(args, fields, "\n".join(map(printable, lines)))

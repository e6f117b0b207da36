"""``selfreid calibrate``"""

import argparse

from selfreid.cli import common, printable, recorded, sampling
from selfreid.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="such as site.npz")
    parser.add_argument("--dim", type=common.count, metavar="N", help="the most dimensions")
    recorded.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    recordings = recorded.recordings(args)
    common.check_writable(args.output, recorded.inputs(recordings))
    samplers = [sampling.Sampler(one) for one in recordings]
    model = sampling.calibrated(samplers, Model(dim=args.dim), args.workers)
    model.save(args.output)

    report, cameras = model.report, list(model.cameras)
    fields = {"output": args.output, "cameras": cameras, "dim": model.dim, "report": report}
    lines = [
        f"Wrote {args.output}, calibrated on {report['crops']:,} crops of {report['tracks']:,} "
        f"tracks; cameras {', '.join(cameras)}",
        *(f"Not measured: {what}" for what in report["not_measured"]),
    ]
    common.report(args, fields, "\n".join(map(printable, lines)))

"""``selfreid fit``"""

import argparse

import numpy as np

from selfreid.cli import common, network, printable
from selfreid.evaluation import Dataset


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=common.DATA_HELP)
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="such as site.npz")
    common.add_workers(parser)
    common.add_settings(parser)
    network.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    data = Dataset.open(args.data)
    common.check_writable(args.output, [args.network, data.source, *data.paths])
    # A data set with its own split keeps its test people out of the model.
    rows = np.arange(len(data)) if data.roles is None else np.flatnonzero(data.roles == "train")
    if not len(rows):
        raise ValueError(f"{args.data}: the split marks no image as train")
    model = network.new_model(args).fit(
        [data.paths[row] for row in rows],
        data.ids[rows],
        None if data.cameras is None else data.cameras[rows],
        times=None if data.times is None else data.times[rows],
        workers=args.workers,
    )
    model.save(args.output)

    people = len(set(data.ids[rows].tolist()))
    fields = {
        "output": args.output,
        "images": len(rows),
        "people": people,
        "cameras": list(model.cameras),
        "dim": model.dim,
        "report": model.report,
    }
    text = f"Wrote {args.output}, fitted on {len(rows):,} images of {people:,} people"
    if model.cameras:
        text += f"; cameras {', '.join(model.cameras)}"
    common.report(args, fields, printable(text))

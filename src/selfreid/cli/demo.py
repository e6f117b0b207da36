"""``selfreid demo``"""

import argparse
import copy

from selfreid import synthetic
from selfreid.cli import common, sheet
from selfreid.evaluation import score
from selfreid.model import Model

TRAINING, TESTING = 150, 150
_SHOWN_PROBES, _SHOWN_MATCHES = 6, 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--picture", default="selfreid-demo.png", metavar="FILE", help="(default %(default)s)"
    )
    parser.add_argument("--seed", type=int, default=0, help="draws other people (default 0)")
    common.add_settings(parser)


def run(args: argparse.Namespace) -> None:
    sheet.check(args.picture)
    model = common.new_model(args)
    crops, ids, cameras = synthetic.people(TRAINING + TESTING, seed=args.seed)
    train = ids < TRAINING
    probes, gallery = (~train & (cameras == camera) for camera in (0, 1))

    models: dict[str, Model] = {} if common.settings(args) else {"before fit": copy.copy(model)}
    models["after fit"] = model.fit(
        crops[train], ids[train], cameras[train], color="rgb", thresholds=False
    )
    scores = {}
    for stage, staged in models.items():
        distances = staged.distances(
            staged.embed(crops[probes], color="rgb", camera=0),
            staged.embed(crops[gallery], color="rgb", camera=1),
        )
        result = score(distances, ids[probes], ids[gallery])
        scores[stage] = {
            "rank_1": result.rank(1),
            "rank_5": result.rank(5),
            "mean_ap": result.mean_ap,
        }

    # Probe i and gallery item i are the same person.
    probe_crops, gallery_crops = crops[probes], crops[gallery]
    rows = [
        [sheet.Tile(probe_crops[i], "probe")]
        + [
            sheet.Tile(gallery_crops[j], f"{row[j]:.2f}", sheet.RIGHT if i == j else sheet.PLAIN)
            for j in row.argsort()[:_SHOWN_MATCHES]
        ]
        for i, row in enumerate(distances[:_SHOWN_PROBES])
    ]
    title = "Synthetic people: each probe, then its nearest from another camera. Green is right."
    sheet.write(args.picture, rows, title)

    lines = [[stage, *(f"{x:.1%}" for x in rates.values())] for stage, rates in scores.items()]
    text = (
        f"Synthetic people, drawn for two cameras with different light: {TRAINING} to learn from, "
        f"{TESTING} others to find.\n\n{common.table(['', 'rank-1', 'rank-5', 'mAP'], lines)}\n\n"
        f"Wrote {args.picture}. Drawings are easy: for real accuracy, run selfreid evaluate."
    )
    fields = {stage.replace(" ", "_"): rates for stage, rates in scores.items()}
    common.report(args, {"synthetic": True, **fields, "picture": args.picture}, text)

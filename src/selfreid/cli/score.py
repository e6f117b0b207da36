"""``selfreid score``"""

from __future__ import annotations

import argparse
from typing import Any

from selfreid.cli import common, recorded
from selfreid.evaluation.tracking import TrackScores, score_tracks
from selfreid.io.recordings import mot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--camera",
        nargs=3,
        action="append",
        required=True,
        metavar=("NAME", "RESULT", "TRUTH"),
        help="boxes with people's ids, and the true ones; once for each camera",
    )
    recorded.add_table_arguments(parser)


def run(args: argparse.Namespace) -> None:
    recorded.check_names(args)
    scores = score_tracks(
        {
            name: (
                mot.read(result, args.first_frame, camera=name),
                mot.read(truth, args.first_frame, args.only_class, camera=name, truth=True),
            )
            for name, result, truth in args.camera
        }
    )
    named = list(scores.cameras.items())
    if len(named) > 1:
        named.append(("across cameras", scores))
    rows = [
        [name, *(f"{100 * x:.1f}" for x in (s.idf1, s.id_precision, s.id_recall)), *s[4:7]]
        for name, s in named
    ]
    header = ["camera", "IDF1", "IDP", "IDR", "id switches", "people", "true people"]
    common.report(args, _fields(scores), common.table(header, rows))


def _fields(scores: TrackScores) -> dict[str, Any]:
    fields = scores._asdict()
    if not fields.pop("cameras"):
        return fields
    return fields | {"cameras": {name: _fields(one) for name, one in scores.cameras.items()}}

"""``selfreid evaluate``"""

import argparse
import os

from selfreid.cli import common, network, printable
from selfreid.evaluation import Dataset, Evaluation, evaluate, plots

RANKS = (1, 5, 10, 20)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=common.DATA_HELP)
    parser.add_argument(
        "--trials", type=common.count, default=10, metavar="N", help="random splits (default 10)"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the first split (default 0)")
    parser.add_argument(
        "--train",
        choices=["labels", "tracks", "none"],
        help="what each trial learns from (default labels, or none with --model)",
    )
    parser.add_argument(
        "--unit", choices=["image", "track"], default="image", help="to match (default image)"
    )
    parser.add_argument(
        "--rerank", action="store_true", help="rank by the neighbours shared in the gallery too"
    )
    parser.add_argument(
        "--link", action="store_true", help="also link the test tracks into people, and score that"
    )
    parser.add_argument("--model", metavar="FILE", help="a saved model, fitted on other people")
    parser.add_argument("--plot", metavar="FILE", help="draw the CMC curve (.png, .svg or .pdf)")
    common.add_workers(parser)
    common.add_settings(parser)
    network.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    settings = common.settings(args)
    if args.model and settings:
        raise ValueError(f"--model has its own settings: leave out --{next(iter(settings))}")
    data = Dataset.open(args.data)
    if args.plot:
        plots.check(args.plot)
        common.check_writable(args.plot, [args.model, args.network, data.source, *data.paths])
    model = network.load(args.model, args) if args.model else network.new_model(args)
    train = args.train or ("none" if args.model else "labels")
    result = evaluate(
        model,
        data,
        args.trials,
        args.seed,
        train=None if train == "none" else train,  # type: ignore[arg-type]
        unit=args.unit,
        rerank=args.rerank,
        link=args.link,
        workers=args.workers,
    )

    name = args.model or args.preset or "default"
    fields = {
        "data": args.data,
        "layout": data.layout,
        "images": len(data),
        "model": name,
        "settings": settings,
        "network": args.network,
        "train": train,
        "unit": args.unit,
        "rerank": args.rerank,
        "trials": len(result.trials),
        "seed": args.seed,
        "rank": {k: result.rank(k) for k in RANKS},
        "rank_spread": {k: result.rank_spread(k) for k in RANKS},
        "mean_ap": result.mean_ap,
        "mean_ap_spread": result.mean_ap_spread,
        "probes": result.probes,
        "skipped": result.skipped,
        "cmc": result.cmc.tolist(),
        "linking": result.linking and result.linking._asdict(),
    }
    trials = f"{len(result.trials)} trial{'s' * (len(result.trials) > 1)}"
    heading = f"{data.layout}, {len(data):,} images; model {name}; train {train}; {trials}"
    heading += f"; network {args.network}" * bool(args.network) + "; re-ranked" * args.rerank
    common.report(args, fields, f"{printable(heading)}\n\n{_summary(result)}")
    if args.plot:
        title = f"{os.path.basename(os.path.abspath(args.data))}, {trials}"
        plots.write(args.plot, {printable(name): result}, printable(title))


def _summary(result: Evaluation) -> str:
    rows = [["mean", *(f"{x:.1%}" for x in [*map(result.rank, RANKS), result.mean_ap])]]
    if len(result.trials) > 1:
        spreads = [*map(result.rank_spread, RANKS), result.mean_ap_spread]
        rows.append(["std dev", *(f"{100 * x:4.1f}" for x in spreads)])
    text = common.table(["", *(f"rank-{k}" for k in RANKS), "mAP"], rows)
    if result.skipped:
        total = result.probes + result.skipped
        text += f"\n\nSkipped {result.skipped:,} of {total:,} probes: no match in the gallery."
    if linking := result.linking:
        shares = linking.idf1, linking.precision, linking.recall
        counts = linking.people, linking.true_people
        row = ["linking", *(f"{x:.1%}" for x in shares), *(f"{round(n, 1):,g}" for n in counts)]
        header = ["", "IDF1", "precision", "recall", "people", "true people"]
        text += f"\n\n{common.table(header, [row])}"
    return text

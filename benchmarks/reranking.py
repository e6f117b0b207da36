"""What `rerank` gains and costs: the tables of docs/accuracy.md on re-ranking.

    python benchmarks/reranking.py
    python benchmarks/reranking.py --market Market-1501-v15.09.15 [--network osnet.onnx]

Settings are chosen with --develop, which splits the training people and never opens the others.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sites import market
from unseen import DATA, options, print_table

import selfreid

# In a process of its own, so that the peak is that of re-ranking, with its imports and its result.
COST = """
import sys, time, numpy as np, selfreid
model, rows = selfreid.Model.load(sys.argv[1]), np.load(sys.argv[2])
start = time.process_time()
selfreid.rerank(model, rows["probes"], rows["gallery"])
seconds = time.process_time() - start
peak = next(int(line.split()[1]) for line in open("/proc/self/status") if "VmHWM" in line)
print(f"{seconds:.1f} s, {peak * 1024e-9:.2f} GB")
"""


def cell(found):
    return f"{100 * found.rank(1):.1f} / {100 * found.mean_ap:.1f}"


def cost(model, probes, gallery):
    with tempfile.TemporaryDirectory() as folder:
        files = f"{folder}/model.npz", f"{folder}/rows.npz"
        model.save(files[0])
        np.savez(files[1], probes=probes, gallery=gallery)
        return subprocess.check_output([sys.executable, "-c", COST, *files], text=True).strip()


def one_each(keys):
    """A random row for each key."""
    order = np.random.default_rng(0).permutation(len(keys))
    return order[np.unique(keys[order], return_index=True)[1]]


def run_market(args):
    train = market(args.market / "bounding_box_train")
    if args.develop:
        test, train = train.take(train.ids % 2 == 1), train.take(train.ids % 2 == 0)
        chosen = np.isin(np.arange(len(test.ids)), one_each(10 * test.ids + test.cameras))
        probes, gallery = test.take(chosen), test.take(~chosen)
    else:
        probes = market(args.market / "query")
        gallery = market(args.market / "bounding_box_test", junk=True)
    models = {"Fitted with labels": train.fitted, "Calibrated": train.calibrated}
    models["Unfitted"] = selfreid.Model
    if args.network:
        seen = list(train.paths), train.tracks, train.cameras, train.times
        models["Calibrated, with the network"] = lambda: selfreid.calibrate(
            *seen, model=selfreid.Model(network=args.network), progress=False
        )
    rows = []
    for name, make in models.items():
        model = make()
        p, g = probes.embedded(model), gallery.embedded(model)
        rows.append([name])
        for kept in (slice(None), one_each(gallery.ids)):
            labels = probes.ids, gallery.ids[kept], probes.cameras, gallery.cameras[kept]
            for distances in (selfreid.Model.distances, selfreid.rerank):
                rows[-1].append(cell(selfreid.score(distances(model, p, g[kept]), *labels)))
        rows[-1].insert(3, cost(model, p, g))
    header = ["Market-1501", "`distances`", "`rerank`", "Its cost", "One image each", "`rerank`"]
    print_table(header, rows)


def run_small(args):
    rows = []
    for name in ("viper", "prid2011", "ward"):
        given = selfreid.Model(), selfreid.Dataset.open(DATA / name), args.trials, args.seed
        found = [selfreid.evaluate(*given, rerank=on, progress=False) for on in (False, True)]
        rows.append([name, *map(cell, found)])
    print_table(["Data", "`distances`", "`rerank`"], rows)


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("--market", type=Path, help="its folder; without it, small sets are run")
    parser.add_argument("--network", type=Path, help="an ONNX file, for one more row")
    parser.add_argument("--develop", action="store_true")
    args = parser.parse_args()
    (run_market if args.market else run_small)(args)

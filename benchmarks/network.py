"""A network as a second opinion: what it adds to linking and ranking, and what it costs live.

    python benchmarks/network.py --network osnet.onnx --market Market-1501-v15.09.15

Without --network there is only speed, of OSNet x0.25 with random weights. Settings are chosen with
--develop, which splits Market-1501's training people and never opens the others.
"""

import argparse
import tempfile
import time
import warnings
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from unittest import mock

import numpy as np
import onnxruntime
import real_tracks
import sites
from site_load import BOXES, FPS, crowd
from unseen import DATA, print_table

import selfreid
from selfreid import synthetic
from selfreid.embedding.network import Network


@contextmanager
def counted():
    """A list of how many crops each call gave to a network."""
    counts, run = [], Network.__call__

    def counting(network, planes):
        counts.append(len(planes))
        return run(network, planes)

    with mock.patch.object(Network, "__call__", counting):
        yield counts


def tracks(args, folder):
    rows = []
    for name in real_tracks.FILES:
        if (file := DATA / name).stem.startswith(("frcnn", "mog2")):
            with counted() as counts:
                both = real_tracks.linked(file, "--network", args.network)
            real_tracks.command("calibrate", file, "--network", args.network, "-o", folder / "m")
            scores = (
                real_tracks.linked(file),
                both,
                real_tracks.linked(file, "--model", folder / "m"),
            )
            cells = [f"{100 * one.idf1:.1f} ({one.people})" for one in scores]
            boxes = len(file.read_text().splitlines())
            rows.append([f"{file.parts[-3]} {file.stem}", *cells, f"{sum(counts)} of {boxes:,}"])
    print_table(["Tracks", "`link`", "`link --network`", "`link --model`", "Crops run"], rows)


def market(args, folder):
    """As benchmarks/sites.py, with no labels."""
    train = sites.market(args.market / "bounding_box_train")
    if args.develop:
        whole, gallery, train = train, *(train.take(train.ids % 2 == odd) for odd in (1, 0))
        probes = gallery.take(slice(0, None, 5))
    else:
        whole, probes = (
            sites.market(args.market / name) for name in ("bounding_box_test", "query")
        )
        gallery = sites.market(args.market / "bounding_box_test", junk=True)

    def calibrated(site):
        given = list(site.paths), site.tracks, site.cameras, site.times
        return selfreid.calibrate(
            *given, model=selfreid.Model(network=args.network), progress=False
        )

    model = calibrated(whole)
    with mock.patch.object(sites.Site, "embedded", return_value=whole.embedded(model)):
        found = {rate: sites.offline(whole, model, false_accept=rate) for rate in (0.2, 0.3, 0.4)}
    rows = [[rate, *sites.scores(whole, given)] for rate, given in found.items()]
    print_table(["`false_accept`", *sites.HEADER], rows)
    print_table(["Rank-1 / mAP"], [[sites.ranking(calibrated(train), probes, gallery)]])


def speed(args, folder):
    """Each takes its turn at two seconds of frames. The rival is spared cropping and resizing."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    rival = onnxruntime.InferenceSession(args.network, options)
    (images,) = rival.get_inputs()
    batch = np.random.default_rng(0).normal(size=(BOXES, *images.shape[1:])).astype(np.float32)
    unfitted = selfreid.Model(network=args.network)
    fitted = selfreid.Model(network=args.network)
    fitted.fit(*synthetic.people(args.people), color="rgb", progress=False)
    rows = []
    for name, model in ("Fitted", fitted), ("Unfitted", unfitted):
        scene, spent, most = crowd(6), np.zeros((args.seconds // 2 + 3, 3)), [0, 0]
        with (
            selfreid.Site(folder / f"{name}.db", model, learn="never") as site,
            counted() as counts,
        ):
            for turn in spent:
                for now, frame, boxes, ids in islice(scene, 2 * FPS):
                    counts.clear()
                    start = time.thread_time()
                    site.update(frame, boxes, track_ids=ids, camera=0, time=now, color="rgb")
                    seconds = time.thread_time() - start
                    turn[:2] += seconds, sum(counts)
                    most = np.maximum(most, [seconds, sum(counts)])
                start = time.process_time()
                site.resolve(0)  # which stores first
                turn[0] += (stored := time.process_time()) - start
                for _ in range(2):
                    rival.run(None, {images.name: batch})
                turn[2] = (time.process_time() - stored) * FPS
        ours, runs, theirs = spent[3:].mean(axis=0) / (2 * FPS)
        cells = [f"{1e3 * one:.2f} ms" for one in (ours, theirs)]
        slowest = f"{1e3 * most[0]:.0f} ms, {most[1]:.0f} crops"
        rows.append(
            [name, *cells, f"{theirs / ours:.0f}x", f"{runs * FPS * 6 / BOXES:.1f}", slowest]
        )
    header = ["Model", "`update`", "Network on every box", "Ratio", "Crops a track", "Worst frame"]
    print_table(header, rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tracks, market, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", help="an ONNX file, with a free batch")
    parser.add_argument("--market", type=Path, help="its folder")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--people", type=int, default=300, help="to fit on, for speed")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", ".*ground truth marks")
    possible = {"tracks": args.network, "market": args.network and args.market, "speed": True}
    with tempfile.TemporaryDirectory() as folder:
        if not args.network:
            from osnet import osnet

            args.network = f"{folder}/osnet.onnx"
            Path(args.network).write_bytes(osnet().SerializeToString())
        for name in filter(possible.get, args.only):
            parts[name](args, Path(folder))

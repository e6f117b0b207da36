"""Models learned from half of a data set's people, with the other half embedded."""

import argparse
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

import selfreid
from selfreid.evaluation.protocols import split

DATA = Path(os.environ.get("SELFREID_DATA", Path(__file__).parents[2] / "shared" / "data"))


class Unseen(NamedTuple):
    model: selfreid.Model
    embedded: np.ndarray
    ids: np.ndarray
    cameras: np.ndarray

    def tracks(self):
        """The embeddings of each (person, camera), in the order of their frames."""
        keys = sorted(set(zip(self.ids.tolist(), self.cameras.tolist(), strict=True)))
        return {key: self.embedded[(self.ids == key[0]) & (self.cameras == key[1])] for key in keys}


def options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--seed", type=int, default=100, help="of the first trial")
    parser.add_argument("--models", type=Path, help="a folder that keeps models between runs")
    return parser


def trials(args, name, how="default"):
    """An `Unseen` for each trial. `how` is a preset to fit, or "calibrated"."""
    data = selfreid.Dataset.open(DATA / name)
    paths = np.array(data.paths)
    for seed in range(args.seed, args.seed + args.trials):
        train = split(data, seed).train
        test = np.setdiff1d(np.arange(len(paths)), train)
        kept = args.models and args.models / f"{name}-{how}-{seed}.npz"
        if kept and kept.exists():
            model = selfreid.Model.load(kept)
        else:
            learn = selfreid.calibrate if how == "calibrated" else selfreid.Model.preset(how).fit
            model = learn(list(paths[train]), data.ids[train], data.cameras[train], progress=False)
            if kept:
                model.save(kept)
        embedded = model.embed(list(paths[test]), camera=data.cameras[test])
        yield Unseen(model, embedded, data.ids[test], data.cameras[test])


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()

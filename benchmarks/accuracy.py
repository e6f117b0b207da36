"""The tables of docs/accuracy.md.

    python benchmarks/accuracy.py DATA [--trials 10] [--seed 1000] [--only presets]

DATA holds viper/, prid2011/ and ward/. The defaults were chosen on seeds 0 to 11.
"""

import argparse
from pathlib import Path

import numpy as np

from reference import bands
from selfreid import Dataset, Model, evaluate, score
from selfreid.evaluation.protocols import split
from selfreid.evaluation.trials import decoded
from selfreid.io.images import as_crops
from selfreid.state import state

SETS = {"viper": "image", "prid2011": "image", "ward": "track"}


def row(name, cells):
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def cmc(result):
    ranks = " / ".join(f"{100 * result.rank(k):.1f}" for k in (5, 10))
    return f"**{100 * result.rank(1):.1f}** ± {100 * result.rank_spread(1):.1f} / {ranks}"


def presets(data, trials, seed):
    def run(name, model, sets=SETS, **keywords):
        results = (
            cmc(evaluate(model, data[s], trials, seed, unit=unit, **keywords)) if s in sets else ""
            for s, unit in SETS.items()
        )
        row(name, results)

    run("`Model()`", Model())
    run("`Model(categories=2)`", Model(categories=2), ["viper"])
    run("`calibrate`, no labels", Model(), ["ward"], train="tracks")
    run("`Model()`, unfitted", Model(), train=None)
    for name in ("paper", "lf", "kissme"):
        run(f"`{name}`", Model.preset(name))


def rank_one(data, splits, distances, tracks=False):
    """The mean rank-1 of `distances(split)`, a function of two sets of rows' indices."""
    found = []
    for rows in splits:
        between = distances(rows)
        for test in rows.tests:
            groups = [
                [side[data.ids[side] == i] for i in np.unique(data.ids[side])] for side in test
            ]
            p, g = groups if tracks else (side[:, None] for side in test)
            ids = [data.ids[[group[0] for group in side]] for side in (p, g)]
            found.append(score(between(p, g), *ids).rank(1))
    return f"{100 * np.mean(found):.1f}"


def by_model(model, embedded):
    def unit_means(groups):
        means = np.array([embedded[group].mean(axis=0) for group in groups])
        return means / np.linalg.norm(means, axis=1, keepdims=True)

    return lambda p, g: model.distances(unit_means(p), unit_means(g))


def unfitted(data, trials, seed):
    """The unfitted model beside the cosine of its descriptor, as it is and less its mean."""
    cosine = Model(descriptor=None)
    for name in ("viper", "ward"):
        splits = [split(data[name], seed + trial) for trial in range(trials)]
        crops = decoded(data[name].paths)
        raw, cells = Model().describe(crops), []
        for rows in (Model().embed(crops), raw, raw - raw.mean(axis=0)):
            between = by_model(cosine, cosine.embed(rows))
            cells.append(
                rank_one(data[name], splits, lambda _, b=between: b, SETS[name] == "track")
            )
        row(name, cells)


def fitted_on(data, model, source, people=None):
    def distances(rows):
        train = rows.train
        if people:
            train = train[np.isin(data.ids[train], np.unique(data.ids[train])[:people])]
        model.fit(
            source.take(train, 0) if isinstance(source, np.ndarray) else source.take(train),
            data.ids[train],
            data.cameras[train],
            thresholds=False,
        )
        return by_model(model, model.embed(source, camera=data.cameras))

    return distances


def small_sites(data, trials, seed):
    """Fewer training people, and the same test people."""
    for name, sizes in (("viper", (10, 30, 100)), ("ward", (5, 10, 20))):
        splits = [split(data[name], seed + trial) for trial in range(trials)]
        crops, tracks = decoded(data[name].paths), SETS[name] == "track"
        fits = {people: fitted_on(data[name], Model(), crops, people) for people in sizes}
        row(name, [f"{n}: {rank_one(data[name], splits, fit, tracks)}" for n, fit in fits.items()])


def rounding(data, trials, seed):
    """Byte codes and packed weights, beside all of the unrounded descriptor and float weights."""
    viper, descriptor = data["viper"], state(Model()).settings.describer
    splits = [split(viper, seed + trial) for trial in range(trials)]
    crops = as_crops(viper.paths)
    pixels = crops.resized(0, len(crops), descriptor.size)[0]
    exact = np.vstack([np.hstack(list(bands.blocks(part))) for part in np.array_split(pixels, 40)])
    exact = (exact * np.repeat(descriptor.scales, descriptor.blocks)).astype(np.float32)
    for name, model, source in (
        ("kernels", Model(dim=128), decoded(viper.paths)),
        ("float", Model(descriptor=None, dim=128), exact),
    ):
        row(name, [rank_one(viper, splits, fitted_on(viper, model, source))])


if __name__ == "__main__":
    tables = {table.__name__: table for table in (presets, unfitted, small_sites, rounding)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    options = parser.parse_args()
    opened = {name: Dataset.open(options.data / name) for name in SETS}
    for title in options.only:
        print(f"\n{title}")
        tables[title](opened, options.trials, options.seed)

"""Opening data sets and evaluating on them, beside what a user would write."""

import csv
import os
import re

import cv2
import numpy as np
import pytest
import timing

import selfreid
from reference import learning, score
from selfreid import synthetic

MARKET = {"bounding_box_train": 12_936, "query": 3_368, "bounding_box_test": 19_732}


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    """Empty files in Market-1501's numbers and layout, and a manifest of them beside the folder."""
    root, lines = tmp_path_factory.mktemp("data") / "market", ["path,id,camera"]
    for folder, count in MARKET.items():
        (root / folder).mkdir(parents=True)
        for i in range(count):
            name = f"{folder}/{i % 750:04}_c{i % 6 + 1}s1_{i:06}_00.jpg"
            (root / name).touch()
            lines.append(f"market/{name},{i % 750},{i % 6 + 1}")
    root.with_suffix(".csv").write_text("\n".join(lines))
    return root


def test_open_a_folder(race, market):
    pattern = re.compile(r"(-1|\d+)_c(\d+)")

    def listed():
        paths, ids, cameras = [], [], []
        for folder in (f"{market}/{name}/" for name in MARKET):
            names = sorted(name for name in os.listdir(folder) if name.endswith(".jpg"))
            for name, match in zip(names, map(pattern.match, names), strict=True):
                if match[1] != "-1":
                    paths.append(folder + name)
                    ids.append(match[1])
                    cameras.append(match[2])
        return paths, np.array(ids), np.array(cameras)

    assert listed()[0] == selfreid.Dataset.open(market).paths
    race(
        "Dataset.open, Market-1501's 36,036 names",
        lambda: selfreid.Dataset.open(market),
        {"os.listdir + re": listed},
    )


def test_open_a_folder_against_listing_it(against_limit, market):
    least = timing.seconds(lambda: [sorted(os.listdir(market / name)) for name in MARKET])
    against_limit(
        "Dataset.open, Market-1501's 36,036 names",
        lambda: selfreid.Dataset.open(market),
        least,
        "listing and sorting the names",
    )


def test_open_a_manifest(race, market):
    manifest = market.with_suffix(".csv")

    def read():
        with open(manifest, newline="") as file:
            names, ids, cameras = zip(*list(csv.reader(file))[1:], strict=True)
        folder = f"{manifest.parent}/"
        paths = [folder + name for name in names]
        assert all(map(os.path.isfile, paths))
        return paths, np.array(ids), np.array(cameras)

    race(
        "Dataset.open, a CSV of 36,036 files",
        lambda: selfreid.Dataset.open(manifest),
        {"csv + os.path.isfile": read},
    )


@pytest.mark.parametrize(("people", "trials"), [(100, 1), (420, 3)])
def test_evaluate(race, tmp_path, people, trials):
    crops, ids, cameras = synthetic.people(people)
    paths = [f"{tmp_path}/{i}.jpg" for i in range(len(crops))]
    for path, crop in zip(paths, crops, strict=True):
        cv2.imwrite(path, crop[..., ::-1])
    data, model = selfreid.Dataset(paths, ids, cameras), selfreid.Model()

    def by_hand():
        """Describe once. Each trial has one untuned fit, where selfreid searches for a ridge."""
        rows = learning.describe([cv2.imread(path) for path in paths])
        for trial in range(trials):
            train = np.random.default_rng(trial).permutation(people)[ids] < people // 2
            centred = rows - learning.means(rows[train], cameras[train])[cameras]
            scores, weights = learning.span(centred[train])
            metric = next(learning.fishers(scores, ids[train], dim=128))
            e = learning.unit(centred[~train] @ learning.lifted(centred[train], weights, metric))
            who, where = ids[~train], cameras[~train]
            score.score(-e[::2] @ e[1::2].T, who[::2], who[1::2], where[::2], where[1::2])

    race(
        f"evaluate, {len(paths)} JPEG files, {trials} trial{'s' * (trials > 1)}",
        lambda: selfreid.evaluate(model, data, trials),
        {"OpenCV + NumPy + SciPy": by_hand},
    )

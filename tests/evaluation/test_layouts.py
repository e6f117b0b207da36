"""Public data sets, as synthetic folders of empty files with their kinds of name."""

import numpy as np
import pytest

from selfreid import Dataset
from selfreid.evaluation import layouts
from selfreid.evaluation.protocols import split

FOLDERS = "bounding_box_train", "query", "bounding_box_test"


def market_style(name, above=""):
    people = zip(FOLDERS, (1, 2, 2), (1, 1, 12), strict=True)
    return [f"{above}{folder}/{name.format(person, camera)}" for folder, person, camera in people]


@pytest.mark.parametrize(
    ("name", "above", "layout"),
    [
        ("{:04}_c{}_f0046182.jpg", "DukeMTMC-reID/", "DukeMTMC-reID"),
        ("{:04}_c{}_21.png", "detected/", "CUHK03-NP detected"),
        ("{:04}_c{}_21.png", "cuhk03-np/labeled/", "CUHK03-NP labeled"),
        ("{:04}_C{}.JPG", "", "Market-style"),
        ("{:04}_c{}s1_000451_03.jpg", "", "Market-1501"),
    ],
)
def test_sets_named_as_market_is_keep_their_own_split(tree, name, above, layout):
    data = Dataset.open(tree(*market_style(name, above)))
    assert (data.layout, data.times) == (layout, None)
    assert (data.ids.tolist(), data.cameras.tolist()) == (["0001", "0002", "0002"], [*"11", "12"])
    train, [(probes, gallery)] = split(data, 0)
    assert np.hstack([train, probes, gallery]).tolist() == [0, 1, 2]


def test_cuhk03_is_its_detected_boxes_unless_the_labelled_are_opened(tree):
    name = "{:04}_c{}_21.png"
    root = tree(*market_style(name, "detected/"), *market_style(name, "labeled/"))
    assert Dataset.open(root).layout == "CUHK03-NP detected"
    assert Dataset.open(root / "labeled").layout == "CUHK03-NP labeled"


def test_person_0000_is_a_distractor_unless_they_are_asked_for(tree):
    root = tree(*market_style("{:04}_c{}_1.jpg"), "bounding_box_test/0000_c1_1.jpg")
    assert Dataset.open(root).distractor == "0000"
    assert Dataset.open(tree("query/0000_c2_1.jpg")).distractor is None


def test_markets_own_frames_are_times(tree, monkeypatch):
    monkeypatch.setattr(layouts, "_MARKET_TRAINING", 1)
    names = "0001_c1s1_000050_00.jpg", "0002_c2s2_000009_00.jpg", "0002_c3s3_000023_01.jpg"
    data = Dataset.open(tree(*map("/".join, zip(FOLDERS, names, strict=True))))
    assert data.times.tolist() == [2, 6548, 12940]


def msmt(tree, train, test):
    lists = {"train": (train, 1), "val": (train, 2), "query": (test, 7), "gallery": (test, 15)}
    for name, (folder, camera) in lists.items():
        image = f"0000/0000_045_{camera:02}_0303morning_0006_2_ex.jpg"
        root = tree(f"MSMT17/{folder}/{image}") / "MSMT17"
        (root / f"list_{name}.txt").write_text(f"{image} 0\n")
    return root


@pytest.mark.parametrize(
    ("version", "folders"), [("V1", ("train", "test")), ("V2", ("mask_train_v2", "mask_test_v2"))]
)
def test_msmt17_leaves_out_validation_and_keeps_its_two_numberings_apart(tree, version, folders):
    data = Dataset.open(msmt(tree, *folders).parent)
    assert data.layout == f"MSMT17 {version}"
    assert list(zip(data.roles, data.ids, data.cameras, strict=True)) == [
        ("train", "train/0", "01"),
        ("probe", "test/0", "07"),
        ("gallery", "test/0", "15"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "lacks list_query.txt"),
        ("", "lacks lines of a path and an id"),
        ("\n0000/gone.jpg 0", "list_query.txt, line 2: there is no file"),
        ("0000/0000_045_07_0303morning_0006_2_ex.jpg", "line 1: this is not an MSMT17 image"),
    ],
)
def test_a_damaged_msmt17_is_refused_with_the_cause(tree, text, message):
    file = msmt(tree, "train", "test") / "list_query.txt"
    file.unlink() if text is None else file.write_text(text)
    with pytest.raises(ValueError, match=message):
        Dataset.open(file.parent)


def test_grid_splits_its_pairs_and_keeps_every_extra_image_in_the_gallery(tree):
    names = [f"probe/{n:04}_{1 + n % 3}_25004_107_32_106_221.jpeg" for n in range(1, 251)]
    names += [f"gallery/{n:04}_{4 + n % 2}_25023_116_134_128_330.jpeg" for n in range(1, 251)]
    names += [f"gallery/0000_{1 + n % 8}_{n}_1_2_3_4.jpeg" for n in range(775)]
    data = Dataset.open(tree(*(f"underground_reid/{name}" for name in names)))
    assert (data.layout, len(set(data.cameras))) == ("GRID", 8)
    train, [(probes, gallery)] = split(data, 0)
    assert (len(train), len(probes), len(gallery)) == (250, 125, 900)
    assert set(data.ids[gallery]) == {"0000", *data.ids[probes]}
    assert not set(data.ids[train]) & set(data.ids[gallery])
    assert set(split(data, 1).train) != set(train)

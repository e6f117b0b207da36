from pathlib import Path

import pytest

from selfreid import Dataset

MARKET = [
    "bounding_box_train/0002_c1s1_000451_03.jpg",
    "bounding_box_train/0002_c6s2_000551_01.jpg",
    "bounding_box_train/Thumbs.db",
    "query/0001_c1s1_001051_00.jpg",
    "query/1488_c1s6_023021_00.jpg.jpg",
    "bounding_box_test/-1_c1s1_000401_03.jpg",
    "bounding_box_test/0000_c2s1_000151_01.jpg",
    "bounding_box_test/0001_c3s1_001051_03.jpg",
    "gt_bbox/0001_c1s1_001051_00.jpg",
    "gt_query/0001_c1s1_001051_00_good.mat",
    "readme.txt",
]


@pytest.mark.parametrize("above", ["", "Market-1501-v15.09.15/"])
def test_market_drops_junk_and_keeps_distractors(tree, above):
    data = Dataset.open(tree(*(above + name for name in MARKET)))
    assert list(zip(data.roles, data.ids, data.cameras, strict=True)) == [
        ("train", "0002", "1"),
        ("train", "0002", "6"),
        ("probe", "0001", "1"),
        ("probe", "1488", "1"),
        ("gallery", "0000", "2"),
        ("gallery", "0001", "3"),
    ]


def test_viper_takes_ids_from_names(tree):
    data = Dataset.open(tree("cam_a/007_45.bmp", "cam_b/007_90.BMP", "cam_b/._007_90.bmp"))
    assert (data.layout, data.ids.tolist()) == ("VIPeR", ["007", "007"])
    assert data.cameras.tolist() == ["cam_a", "cam_b"]


def test_prid_shares_only_its_first_200_numbers(tree):
    names = [f"single_shot/cam_{c}/person_0{n}.png" for c in "ab" for n in (200, 201)]
    ids = Dataset.open(tree(*names, "multi_shot/cam_a/person_0001/0001.png")).ids
    assert len(ids) == 4
    assert ids[0] == ids[2]
    assert ids[1] != ids[3]


def test_a_folder_per_person_ignores_litter(tree):
    litter = ["ann/Thumbs.db", "ann/._1.jpg", ".DS_Store", "__MACOSX/ann/x.jpg", ".cache/a.png"]
    data = Dataset.open(str(tree("ann/1.JPG", "ann/2.png", "bob/1.jpg", *litter)))
    assert [Path(path).name for path in data.paths] == ["1.JPG", "2.png", "1.jpg"]
    assert (data.ids.tolist(), data.cameras) == (["ann", "ann", "bob"], None)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["notes.txt"], "holds no images"),
        (["a.jpg", "ann/1.jpg"], "a.jpg is in no person's folder"),
        (["may/ann/1.jpg", "june/bob/1.jpg"], "a folder inside a person's folder"),
        (["cam_a/ann.jpg", "cam_b/ann.jpg"], "ann.jpg is not named as VIPeR's"),
        (["probe/0001_1_9.jpeg", "gallery/0001_2_9.jpeg"], "gallery, probe .* not people"),
        (["cam1/1.jpg", "Cam2/1.jpg", "notes/1.jpg"], "Cam2, cam1 .* not people"),
        (["camera_door/1.jpg", "hall-cam/1.jpg"], "not people"),
        (["image_train/1.jpg", "image_test/1.jpg"], "not people"),
        (["images/1.jpg"], "not people"),
        (["door/01_c1_a.jpg", "door/01_c1_b.jpg", "door/02_c1_a.jpg"], "several people"),
        (MARKET[:5], "lacks the folder bounding_box_test"),
        (MARKET[:6], "only junk"),
    ],
)
def test_other_layouts_are_refused_with_the_cause(tree, names, message):
    with pytest.raises(ValueError, match=message):
        Dataset.open(tree(*names))


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        Dataset.open(tmp_path / "nowhere")


@pytest.mark.parametrize(
    ("name", "images", "people"),
    [("viper", 1264, 632), ("prid2011", 1134, 934), ("ward", 2100, 70)],
)
def test_real_data_sets_have_their_published_sizes(real_data, name, images, people):
    data = Dataset.open(real_data(name))
    assert (len(data), len(set(data.ids))) == (images, people)


def test_one_image_is_not_taken_for_a_manifest(tree):
    with pytest.raises(ValueError, match="is one image"):
        Dataset.open(tree("a.jpg") / "a.jpg")


def test_people_may_have_names_like_those_of_parts(tree):
    names = ["Cam", "Cameron", "Chad", "Tess", "Val"]
    assert Dataset.open(tree(*(f"{name}/1.jpg" for name in names))).ids.tolist() == names

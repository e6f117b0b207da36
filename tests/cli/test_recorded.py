"""`calibrate` and `link`, on the synthetic site: track n of the door is 100 + n of the hall."""

from pathlib import Path

import filmed
import numpy as np
import pytest
from PIL import Image

from selfreid import Model


@pytest.fixture(scope="module")
def synthetic_site(tmp_path_factory):
    return filmed.calibrated_site(tmp_path_factory)


@pytest.fixture
def cameras(synthetic_site):
    return [
        word
        for name in ("door", "hall")
        for word in ("--camera", name, *(synthetic_site / f"{name}.{e}" for e in ("mp4", "txt")))
    ]


@pytest.fixture
def link(cli, cameras, synthetic_site):
    model = ("--model", synthetic_site / "site.npz")
    return lambda *options: cli.json("link", *cameras, *model, "-o", "out", *options)


def rejoined(result):
    person = {track["track"]: track["person"] for track in result["tracks"]}
    return sum(person[n] == person[100 + n] for n in range(1, 43))


def test_calibrate_reports_what_it_could_not_measure(cli, cameras):
    out = cli("calibrate", *cameras[:4], "-o", "door.npz", "--dim", 16)
    assert "42 tracks" in out
    assert "Not measured: accuracy" in out
    model = Model.load("door.npz")
    assert (model.cameras, model.dim) == (("door",), 16)


def test_link_writes_the_same_rows_with_one_id_per_person(link, synthetic_site):
    result = link("--picture", "people.png")
    assert rejoined(result) >= 38
    assert 40 <= result["people"] <= 46
    person = {track["track"]: track["person"] for track in result["tracks"]}
    for name in ("door.txt", "hall.txt"):
        expected = np.loadtxt(synthetic_site / name, delimiter=",")
        expected[:, 1] = [person[track] for track in expected[:, 1]]
        assert np.array_equal(np.loadtxt(Path("out", name), delimiter=","), expected)
        assert len(np.unique(expected[:, :2], axis=0)) == len(expected)
    assert Image.open("people.png").height > 128 * result["people"]


def test_link_calibrates_on_the_recording_if_given_no_model(cli, cameras):
    assert rejoined(cli.json("link", *cameras, "-o", "out")) >= 38


def test_transit_times_and_starts_rule_joins_out(link):
    transit = ("--transit", "door", "hall", 30, 60)
    assert rejoined(link(*transit)) == 0
    assert rejoined(link(*transit, "--start", "hall", 40)) >= 38
    assert rejoined(link("--start", "hall", -4)) >= 38
    assert rejoined(link("--start", "hall", -4, "--apart")) == 0


def test_link_adapts_to_a_new_camera_in_dim_light(cli, cameras, synthetic_site, tmp_path):
    frames, _ = filmed.site()["film"](1)
    filmed.write_frames(tmp_path / "yard", (frames * (0.6, 0.5, 0.7)).astype(np.uint8))
    words = ["link", *cameras[:4], "--camera", "yard", "yard", cameras[-1], "-o", "out"]
    words += ["--model", synthetic_site / "site.npz"]
    assert rejoined(cli.json(*words)) >= 30
    assert "'yard' is not one of this model's" in cli.error(*words, "--no-adapt")
    assert "need --fps" in cli.error(*words, "--apart")


def test_a_camera_that_saw_nobody_gets_an_empty_file(link, cameras):
    Path("none.txt").touch()
    assert len(link("--camera", "roof", cameras[2], "none.txt")["tracks"]) == 84
    assert Path("out/roof.txt").read_text() == ""


def test_no_input_is_written_over(cli, cameras, synthetic_site):
    before = cameras[3].read_bytes()
    assert "one of the inputs" in cli.error("link", *cameras, "-o", synthetic_site)
    assert "one of the inputs" in cli.error("calibrate", *cameras, "-o", cameras[3])
    assert cameras[3].read_bytes() == before


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("DOOR", (), "given twice"),
        ("../up", (), "cannot be the name of a file"),
        ("yard", ("--start", "roof", 1), "'roof' is not one of those given"),
        ("yard", ("--start", "door", "soon"), "is not a time such as"),
        ("yard", ("--fps", 0), "above zero"),
        ("yard", ("--picture", "people.doc"), ".png or .jpg"),
    ],
)
def test_a_bad_option_is_one_line_and_writes_nothing(cli, cameras, name, options, cause):
    extra = ("--camera", name, *cameras[2:4])
    assert cause in cli.error("link", *cameras, *extra, "-o", "out", *options)
    assert not list(Path().iterdir())


def test_pets2009_re_entries_are_linked(real_data):
    pytest.importorskip("av")
    from dusk import pets

    right, wrong = pets(real_data("pets2009"))
    assert right >= 9
    assert wrong <= 1


def test_the_picture_may_go_in_the_output_folder_that_link_makes(link):
    link("--picture", "out/people.png")
    assert Image.open("out/people.png").height > 128

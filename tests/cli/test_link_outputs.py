"""`link --site` and `--video`, on synthetic people whom a faulty tracker follows."""

import os
import shutil

import filmed
import numpy as np
import pytest
from PIL import Image

import selfreid
from selfreid import synthetic
from selfreid.cli import main
from selfreid.cli.video import colour
from selfreid.site import Answers
from selfreid.synthetic import sites

NAMES = "door", "=<b>'hall\""


@pytest.fixture(scope="module")
def cameras():
    return dict(zip(NAMES, sites.site(people=6, cameras=2), strict=True))


@pytest.fixture(scope="module")
def linked(cameras, tmp_path_factory):
    """The folder that `link` wrote with no model, and its words but for the outputs."""
    folder, words = tmp_path_factory.mktemp("linked"), ["link"]
    for number, (name, camera) in enumerate(cameras.items()):
        filmed.site()["write_video"](folder / f"{number}.mp4", np.array(list(camera.frames())))
        np.savetxt(folder / f"{number}.txt", camera.tracks, "%d", ",")
        words += ["--camera", name, f"{folder}/{number}.mp4", f"{folder}/{number}.txt"]
    assert main([*words, "-o", f"{folder}/out", "--site", f"{folder}/out/site.db", "--video"]) == 0
    return folder / "out", words


def ids_of(folder, name):
    return np.loadtxt(folder / f"{name}.txt", delimiter=",")[:, :6].astype(int)


def test_every_named_box_is_in_one_visit_of_its_person(linked, cameras):
    with Answers(linked[0] / "site.db") as site:
        for name, camera in cameras.items():
            rows, visits = ids_of(linked[0], name), site.visits(camera=name)
            for (frame, person), track in zip(rows[:, :2], camera.tracks[:, 1], strict=True):
                time = (frame - 1) / sites.FPS
                there = [
                    v.person for v in visits if v.track_id == track and v.start <= time <= v.end
                ]
                assert person < 0 or there == [person]
            assert site.count(camera=name) == len(set(rows[:, 1]) - {-1})
    assert (linked[0] / "site.db").stat().st_mode & 0o077 == 0


def test_find_takes_a_box_of_a_frame_or_a_crop(cli, linked, cameras):
    path, rows = linked[0] / "site.db", ids_of(linked[0], "door")
    frame, person, left, top, width, height = rows[rows[:, 1] > 0][10].tolist()
    picture = Image.fromarray(next(cameras["door"].frames([frame - 1])))
    picture.save("frame.png")
    picture.crop(box := (left, top, left + width, top + height)).save("crop.png")
    for words in (["frame.png", "--box", *box, "--camera", "door"], ["crop.png"]):
        assert cli.json("find", path, *words)["matches"][0]["person"] == person
    with Answers(path) as site, pytest.raises(ValueError, match="one person"):
        site.find("frame.png", [box, box])
    assert "--box" in cli.error("find", path, "frame.png")
    assert "nothing to find" in cli.error("find", path, "frame.png", "--box", 900, 0, 950, 90)


@pytest.mark.filterwarnings("ignore:.*ground truth marks")
def test_find_ranks_the_right_person_first_on_a_real_trackers_output(real_data, tmp_path):
    real_data("pets2009")
    pytest.importorskip("av")
    from answers import recording

    _, right, _, named = recording("pets2009/tracks/frcnn_bytetrack.txt", tmp_path).T
    assert np.mean(right * named) > 0.85


def test_a_file_is_replaced_until_a_site_has_used_it(cli, linked):
    shutil.copy(linked[0] / "site.db", "site.db")
    words = *linked[1], "-o", "out", "--site", "site.db"
    with selfreid.Site("site.db", learn="never") as site:
        visits = site.visits()
        site.model.save("model.npz")
        assert "another Site has it open" in cli.error(*words)
    with Answers("site.db") as reader:
        cli(*words[:5], *words[-4:], "--model", "model.npz")
        assert reader.cameras == ("door",) and 0 < len(reader.visits()) < len(visits)
        before = reader.count()

    crop = synthetic.people(1, seed=5)[0][:1]
    with selfreid.Site("site.db", learn="never") as site:
        for step in range(30):
            (seen,) = site.update(
                crop, track_ids=[1], camera="new", time=500 + step / 8, color="rgb"
            )
    assert "what a Site has seen" in cli.error(*words)
    with Answers("site.db") as reader:
        assert reader.visits(seen.person, "new") and reader.count(end=499) == before


def test_no_other_file_is_replaced(cli, linked):
    words = linked[1]
    shutil.copy(words[3], "door.mp4")
    with open("notes.db", "w") as file:
        file.write("not a site" * 20)
    assert "not a site file" in cli.error(*words, "-o", "out", "--site", "notes.db")
    assert "one of the inputs" in cli.error(*words, "-o", "out", "--site", words[4])
    assert "another of the outputs" in cli.error(*words, "-o", "out", "--site", "out/door.txt")
    assert "one of the inputs" in cli.error(*words[:3], "door.mp4", words[4], "-o", ".", "--video")
    assert sorted(os.listdir()) == ["door.mp4", "notes.db"]


def decoded(path):
    with pytest.importorskip("av").open(str(path)) as file:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in file.decode(video=0)]


def test_a_person_has_one_colour_in_every_video(linked, cameras):
    for name, camera in cameras.items():
        times, frames = zip(*decoded(linked[0] / f"{name}.mp4"), strict=True)
        assert times == pytest.approx(np.arange(len(list(camera.frames()))) / sites.FPS)
        rows = ids_of(linked[0], name)
        rows = rows[(rows[:, 1] > 0) & (rows[:, 3] > 40)]
        palette = np.array([colour(person) for person in range(rows[:, 1].max() + 1)])
        tabs = np.array([frames[frame - 1][top - 3, left + 1] for frame, _, left, top, *_ in rows])
        nearest = np.abs(tabs[:, None] - palette).sum(axis=2).argmin(axis=1)
        assert np.mean(nearest == rows[:, 1]) > 0.8  # others' labels cover some


def test_video_of_odd_frames_that_a_tracker_saw_some_of(cli, linked, cameras):
    camera = cameras["door"]
    filmed.write_frames(
        linked[0].parent / "frames", (f[:199, :479] for f in camera.frames(range(60)))
    )
    np.savetxt(
        "tracks.txt",
        camera.truth[(camera.truth[:, 0] % 3 == 0) & (camera.truth[:, 0] < 50)],
        "%d",
        ",",
    )
    cli(
        "link",
        "--camera",
        "c",
        linked[0].parent / "frames",
        "tracks.txt",
        "--fps",
        8,
        "-o",
        "out",
        "--video",
    )
    frames, rows = decoded("out/c.mp4"), np.loadtxt("out/c.txt", delimiter=",").astype(int)
    assert len(frames) == 60 and frames[0][1].shape == (200, 480, 3)
    frame, person, left, top, width, height = rows[rows[:, 1] > 0][3, :6]
    edge = frames[frame + 1][1][top + height - 2, left + width // 2]  # two frames later
    # H.264 dims a thin line, but keeps its hue.
    assert np.ptp(edge) > 100 and np.corrcoef(edge, colour(person))[0, 1] > 0.95

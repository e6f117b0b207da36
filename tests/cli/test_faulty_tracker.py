"""`link` and `score` on trackers that break, swap and hallucinate: synthetic, and real."""

import numpy as np
import pytest

from selfreid import score_tracks, synthetic
from selfreid.cli.demo import linked


def test_a_synthetic_site_is_linked_and_counted():
    site = synthetic.site(24, 3, seed=4)
    alone = score_tracks({0: (site[1].tracks, site[1].truth)})
    scores = linked(site)
    assert scores.cameras["1"].idf1 > alone.idf1 + 0.1
    assert scores.idf1 > 0.8 and abs(scores.people - 24) <= 4


def test_a_poster_is_nobody():
    (camera,) = synthetic.site(12, 1, faults=False)
    camera.background[:128, :64] = synthetic.people(1, 1, seed=9)[0][0]
    poster = [(frame, 999, 1, 1, 64, 128) for frame in range(1, camera.truth[-1, 0])]
    assert linked([camera._replace(tracks=np.vstack([camera.tracks, poster]))]).people == 12


@pytest.mark.parametrize("frames", [0, 1, 3, 80])
def test_the_least_footage_is_answered(frames):
    (camera,) = synthetic.site(1, 1, faults=False)
    scores = linked([camera._replace(tracks=camera.tracks[:frames])])
    assert scores.people == min(frames, 1)


@pytest.mark.filterwarnings("ignore:.*ground truth marks")
@pytest.mark.parametrize(
    ("name", "tracks", "least", "most_people"),
    [
        ("pets2009", "frcnn_bytetrack", 0.6, 16),
        ("pets2009", "one_swap", 0.9, 12),
        ("tud_campus", "frcnn_sort", 0.7, 9),
        ("eth_sunnyday", "frcnn_sort", 0.75, 39),
    ],
)
def test_real_trackers(cli, real_data, name, tracks, least, most_people):
    pytest.importorskip("av")
    folder = real_data(name)
    cli("link", "--camera", "c", folder / "video.mp4", folder / f"tracks/{tracks}.txt", "-o", "out")
    scores = cli.json("score", "--camera", "c", "out/c.txt", folder / "gt/people.txt")
    assert scores["idf1"] > least and scores["people"] <= most_people


def test_score_prints_each_camera_and_all(cli):
    words = ["score"]
    for name, camera in zip(("door", "hall"), synthetic.site(4, 2), strict=True):
        np.savetxt(f"{name}.txt", camera.truth, "%d", ",")
        words += ["--camera", name, f"{name}.txt", f"{name}.txt"]
    *_, hall, across = cli(*words).splitlines()
    assert hall.split() == ["hall", "100.0", "100.0", "100.0", "0", "4", "4"]
    assert across.startswith("across cameras  100.0")

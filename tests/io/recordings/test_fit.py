"""Boxes against pixels, through the options that `link` and `calibrate` share."""

import argparse

import filmed
import numpy as np
import pytest

from selfreid.cli import recorded

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.filterwarnings("ignore:.*left out", "ignore::DeprecationWarning"),
]
WALK = np.array(
    [(n + 1, 1 + n // 30, 6 + 9 * (n % 30), 11 + 110 * (n // 30), 40, 100) for n in range(60)],
    float,
)


@pytest.fixture
def crops(tmp_path):
    """The crops that these MOT rows cut from the footage, by default of two red walkers."""

    def read(rows, *options, footage=None, backgrounds=None):
        if footage is None and not (footage := tmp_path / "frames").exists():
            frames = (
                np.full((60, 240, 320, 3), 110, np.uint8) if backgrounds is None else backgrounds
            )
            for frame, (left, top) in zip(frames, WALK[:, 2:4].astype(int) - 1, strict=True):
                frame[top : top + 100, left : left + 40] = (200, 30, 30)
            filmed.write_frames(footage, frames)
        np.savetxt(tmp_path / "tracks.txt", rows, "%g", ",")
        recorded.add_arguments(parser := argparse.ArgumentParser())
        words = ["--camera", "door", str(footage), str(tmp_path / "tracks.txt"), *options]
        (one,) = recorded.recordings(parser.parse_args(words))
        batches = one.crops(range(len(one.boxes.ids)), (8, 4))
        return np.concatenate([pixels for _, pixels in batches])

    return read


def scaled(rows, x, y):
    return np.hstack([rows[:, :2], rows[:, 2:6] * (x, y, x, y), rows[:, 6:]])


def strided(rows, stride):
    rows = rows[(rows[:, 0] - 1) % stride == 0]
    return np.column_stack([(rows[:, 0] - 1) // stride + 1, rows[:, 1:]])


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (scaled(WALK, 0.5, 0.5), "--size 160x120"),
        (strided(WALK, 2), "--stride 2"),
        (strided(scaled(WALK, 0.5, 0.5), 3), "--size 160x120 --stride 3"),
    ],
)
def test_boxes_that_miss_are_refused_with_the_option_that_mends_them(crops, rows, options):
    with pytest.raises(ValueError, match=f"fit better with {options} "):
        crops(rows)
    assert crops(rows, *options.split())[..., 0].mean() > 190
    assert crops(rows, "--trust-boxes")[..., 0].mean() < 150


def test_another_recordings_boxes_are_refused(crops):
    with pytest.raises(ValueError, match="miss the people"):
        crops(np.column_stack([WALK[::-1, 0], WALK[:, 1:]]))


def test_corners_are_not_taken_for_sizes(crops):
    with pytest.raises(ValueError, match="right and bottom"):
        crops(np.hstack([WALK[:15, :4], WALK[:15, 2:4] + WALK[:15, 4:]]))


def test_somebody_who_stands_still_while_others_move_is_no_miss(crops):
    assert len(crops([(frame, 1, 280, 5, 30, 90) for frame in range(1, 61)])) == 60


def test_a_camera_that_moves_is_no_miss(crops):
    noise = np.random.default_rng(0).integers(0, 256, (60, 24, 32, 3), np.uint8)
    assert len(crops(WALK, backgrounds=noise.repeat(10, 1).repeat(10, 2))) == 60


def test_options_may_name_a_camera(crops):
    rows = scaled(WALK, 1 / 320, 1 / 240)
    assert crops(rows, "--size", "door", "1x1", "--size", "64", "48")[..., 0].mean() > 190
    for options, cause in (("--size 0x4", "such as 640x360"), ("--stride hall 2", "'hall' is not")):
        with pytest.raises(ValueError, match=cause):
            crops(WALK, *options.split())


def test_one_cameras_rows_do_not_pass_for_two(tmp_path):
    folder = filmed.write_frames(tmp_path / "frames", filmed.greys(1))
    (path := tmp_path / "all.csv").write_text("camera,frame,id,x,y,w,h\n1,1,1,5,5,9,9\n")
    recorded.add_arguments(parser := argparse.ArgumentParser())
    words = [word for name in "12" for word in ("--camera", name, str(folder), str(path))]
    with pytest.raises(ValueError, match="only the rows of its camera 1"):
        recorded.recordings(parser.parse_args(words))


@pytest.mark.parametrize("name", ["pets2009", "tud_campus", "eth_sunnyday"])
def test_real_boxes_pass_and_half_sized_ones_do_not(crops, real_data, name):
    pytest.importorskip("av")
    video = real_data(name) / "video.mp4"
    for path in ("gt/people.txt", "tracks/frcnn_sort.txt"):
        rows = np.loadtxt(real_data(name) / path, delimiter=",")
        assert len(crops(rows, footage=video))
    with pytest.raises((ValueError, UserWarning), match="--size"):
        crops(scaled(rows, 0.5, 0.5), footage=video)

import io
import os

import numpy as np
import pytest

from selfreid.io.recordings import mot

CLEAN = "1,7,11,21,30.5,60,0.9,-1,-1,-1\n2,7,1201,22,30,60.125,0,-1,-1,-1\n"
NAMED = "1,7,11,21,30.5,60\n2,7,1201,22,30,60.125\n"


@pytest.fixture
def read(tmp_path):
    def reader(text, **options):
        (tmp_path / "tracks.txt").write_text(text, newline="")
        return mot.read(tmp_path / "tracks.txt", **options)

    return reader


def written(tracks, ids):
    file = io.BytesIO()
    mot.write(file, tracks, np.array(ids))
    return file.getvalue().decode()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        NAMED,
        CLEAN.replace(",", " "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",,\r\n\r\n"),
        CLEAN.replace("1,7,", "1.000000e+00,7.0,"),
        "\ufeff" + CLEAN,
        "Camera 2, 14 May 2020\n\n" + CLEAN,
        "# <frame>, <id>, <bb_left>, <bb_top>, <bb_width>, <bb_height>, <conf>, x, y, z\n" + CLEAN,
        "Frame,Track ID,X (px),Y (px),W,H\n" + NAMED,
        ",id,frame,w,h,x,y\n0,7,1,30.5,60,11,21\n1,7,2,30,60.125,1201,22\n",
        "frame,id,x1,y1,x2,y2\n1,7,11,21,41.5,81\n2,7,1201,22,1231,82.125\n",
    ],
)
def test_forms_read_alike_and_count_from_one(read, text):
    tracks = read(text)
    assert (tracks.frames.tolist(), tracks.ids.tolist()) == ([0, 1], [7, 7])
    assert tracks.boxes.tolist() == [[10, 20, 30.5, 60], [1200, 21, 30, 60.125]]
    assert written(tracks, [3, 3]).startswith("1,3,11,21,30.5,60")


def test_ground_truth_ignores_rows_marked_zero(read):
    tracks = read("1,1,5,5,9,9,1,1,0.5\n1,2,5,5,9,9,0,7,1\n2,3,5,5,9,9,1,1,1\n")
    assert tracks.ids.tolist() == [1, 3]
    assert written(tracks, [8, 9]) == "1,8,5,5,9,9,1,1,0.5\n2,9,5,5,9,9,1,1,1\n"


def test_a_tracker_that_always_writes_zero_confidence_is_not_ignored(read):
    assert len(read("1,1,5,5,9,9,0\n2,1,5,5,9,9,0\n").ids) == 2


def test_the_eighth_of_ten_columns_is_no_class(read):
    assert len(read("1,1,5,5,9,9,1,-4,7,0\n1,2,5,5,9,9,1,3,2,0\n").ids) == 2


def test_several_classes_need_a_choice(read):
    text = "1,1,5,5,9,9,0.8,0,4\n1,2,5,5,9,9,0.7,2,5\n"
    with pytest.raises(ValueError, match=r"classes 0, 2 .*--class"):
        read(text)
    assert read(text, only_class=0).ids.tolist() == [1]
    with pytest.raises(ValueError, match="no class 1"):
        read(text, only_class=1)


def test_frames_from_zero_need_saying(read):
    with pytest.raises(ValueError, match="--first-frame 0"):
        read("0,1,5,5,9,9\n")
    assert read("0,1,5,5,9,9\n", first_frame=0).frames.tolist() == [0]


@pytest.mark.parametrize("text", ["", "frame,id,left,top,width,height\n"])
def test_a_camera_may_have_seen_nobody(read, text):
    assert written(read(text), []) == ""


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,-1,5,5,9,9\n", "detections"),
        ("1,1,0.1,0.2,0.1,0.3\n", "normalised"),
        ("1,1,5,5,9,9\n1,1,6,6,9,9\n", "lines 1 and 2: track 1 is twice"),
        ("1,1,5,five,9,9\n2,1,5,5,9,9\n", "line 1: 'five' is not a number"),
        ("1,1,5,5,9\n", "line 1 has 5 values"),
        (CLEAN + "3,7,11,21,30,6", "line 3 has 6 values, after rows of 10"),
        ("1.5,1,5,5,9,9\n", "frame must be a whole number"),
        ("1,1e30,5,5,9,9\n", "id must be a whole number"),
        ("1;1;1,200;5;9;9\n", "thousands"),
        ("1,000;1;5,5;5;9;9\n", "thousands"),
        ("1;1;1.200;5;9,5;9\n", "thousands"),
        ("frame,id,cx,cy,w,h\n1,1,5,5,9,9\n", "no column for left or top"),
        ("a poem\n", "lacks rows of frame,id"),
        ("".join(f"1,{i},5,5,9,9\n" for i in range(5001)), "more than 5,000 boxes"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals_name_the_cause(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    (path := tmp_path / "huge.txt").touch()
    os.truncate(path, mot.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="cut the recording"):
        mot.read(path)


def test_writing_changes_only_the_ids(read):
    assert written(read(CLEAN), [2**52, -1]) == CLEAN.replace("1,7,", f"1,{2**52},").replace(
        "2,7,", "2,-1,"
    )


def test_a_file_that_changed_is_not_written_from(read):
    tracks = read(CLEAN)
    read(CLEAN.replace(",7,", ",8,"))
    with pytest.raises(ValueError, match="has changed"):
        written(tracks, [1, 1])

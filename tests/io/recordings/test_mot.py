import io
import os

import numpy as np
import pytest

from selfreid.io import tables
from selfreid.io.recordings import mot

pytestmark = pytest.mark.filterwarnings("error")
CLEAN = "1,7,11,21,30.5,60,0.9,-1,-1,-1\n2,7,1201,22,30,60.125,0.5,-1,-1,-1\n"
NAMED = "1,7,11,21,30.5,60\n2,7,1201,22,30,60.125\n"


@pytest.fixture
def read(tmp_path):
    def reader(text, name="tracks.txt", encoding="utf-8", **options):
        (tmp_path / name).write_text(text, encoding, newline="")
        return mot.read(tmp_path / name, **options)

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
        "frame,id,cx,cy,w,h\n1,7,26.25,51,30.5,60\n2,7,1216,52.0625,30,60.125\n",
        "# frame id x y w h\n" + NAMED.replace(",", " "),
        "# frame id x y w h\n" + NAMED.replace("\n", "\n# checked\n"),
        "#h;w;y;x;id;frame\nunits;px;px;px;;\n60;30,5;21;11;7;1\n60,125;30;22;1201;7;2\n",
        "0,1,2,3,4,5\n" + NAMED,
        NAMED.replace("30.5", '"30,5"').replace("60.125", '"60,125"').replace(",7,", ',"7",'),
        "frame,id,x,y,w,h,class,note\n" + NAMED.replace("\n", ',Person,"left, then right"\n'),
        NAMED.replace("\n", ",0.9,person,12:00:01\n"),
    ],
)
def test_forms_read_alike_and_count_from_one(read, text):
    tracks = read(text)
    assert (tracks.frames.tolist(), tracks.ids.tolist()) == ([0, 1], [7, 7])
    assert tracks.boxes.tolist() == [[10, 20, 30.5, 60], [1200, 21, 30, 60.125]]
    assert written(tracks, [3, 3]).startswith("1,3,11,21,30.5,60")


@pytest.mark.parametrize(
    ("rest", "options"),
    [
        (",1,0.5", {}),
        (",-4.2,7.5,0", {}),
        (",-1,-1,-1", {"name": "gt.txt"}),
        ("", {"truth": True}),
    ],
)
def test_ground_truth_ignores_rows_marked_zero_and_says_how_many(read, rest, options):
    with pytest.warns(UserWarning, match="left out 1 rows"):
        tracks = read(f"1,1,5,5,9,9,1{rest}\n1,2,5,5,9,9,0{rest}\n2,3,5,5,9,9,1{rest}\n", **options)
    assert tracks.ids.tolist() == [1, 3]
    assert written(tracks, [8, 9]) == f"1,8,5,5,9,9,1{rest}\n2,9,5,5,9,9,1{rest}\n"


@pytest.mark.parametrize(
    ("header", "rest"),
    [("", ""), ("", ",-1,-1,-1"), ("", ",0,-1"), ("frame,id,x,y,w,h,conf\n", "")],
)
def test_a_zero_in_a_trackers_seventh_column_drops_nothing(read, header, rest):
    with pytest.warns(UserWarning, match="read all rows, though 1 have 0"):
        assert len(read(f"{header}1,1,5,5,9,9,1{rest}\n1,2,5,5,9,9,0{rest}\n").ids) == 2


def test_a_header_says_what_the_seventh_column_is(read):
    rows = "1,1,5,5,9,9,1\n1,2,5,5,9,9,0\n"
    assert len(read("frame,id,x,y,w,h,occluded\n" + rows).ids) == 2
    with pytest.warns(UserWarning, match="left out 1"):
        assert len(read("frame,id,x,y,w,h,flag\n" + rows).ids) == 1


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_windows_encodings(read, encoding):
    assert written(read("Entrée\r\n" + CLEAN, encoding=encoding), [7, 7]) == CLEAN


def test_a_blank_box_is_as_one_of_nans(read):
    assert np.isnan(read(CLEAN + "3,7,,,,,0.5,-1,-1,-1\n").boxes[2]).all()
    assert read("1,7,nan,NaN,nan,nan\n2,7,5,5,9,9\n").frames.tolist() == [0, 1]


def test_a_tracker_that_always_writes_zero_confidence_is_not_ignored(read):
    assert len(read("1,1,5,5,9,9,0\n2,1,5,5,9,9,0\n").ids) == 2


def test_the_eighth_of_ten_columns_is_no_class(read):
    assert len(read("1,1,5,5,9,9,1,-4,7,0\n1,2,5,5,9,9,1,3,2,0\n").ids) == 2


@pytest.mark.parametrize("rest", ["0.8,{}", "0.8,{},4", "0.8,{},-1,-1", "{}", "{},0.8"])
def test_several_classes_need_a_choice(read, rest):
    text = f"1,1,5,5,9,9,{rest.format(0)}\n1,2,5,5,9,9,{rest.format(2)}\n"
    with pytest.raises(ValueError, match=r"classes 0, 2: .*--class"):
        read(text)
    assert read(text, only_class=0).ids.tolist() == [1]
    with pytest.raises(ValueError, match="no class 1"):
        read(text, only_class=1)


def test_a_class_is_asked_only_of_files_that_could_have_one(read):
    assert len(read(CLEAN, only_class=1).ids) == 2
    with pytest.raises(ValueError, match=r"no class column among frame, .*, kind"):
        read("frame,id,x,y,w,h,kind\n1,1,5,5,9,9,car\n", only_class="person")


def test_people_are_chosen_by_the_name_of_their_class(read):
    text = "frame,id,x,y,w,h,class_id,class_name\n1,1,5,5,9,9,0,Person\n1,2,5,5,9,9,9,stop sign\n"
    with pytest.warns(UserWarning, match="left out 1 rows of classes other than person"):
        assert read(text).ids.tolist() == [1]
    assert read(text, only_class="Stop Sign").ids.tolist() == [2]
    assert read(text, only_class=9).ids.tolist() == [2]
    with pytest.raises(ValueError, match=r"classes worker, stop sign: .*--class"):
        read(text.replace("Person", "worker"))


def test_ids_are_exact_in_all_64_bits(read):
    for ids in ([2**53, 2**53 + 1, 2**63 - 1], [0, 2**63, 2**64 - 2, 2**64 - 3]):
        untracked = [2**64 - 1, -1, "", "None", "nan"]
        tracks = read("".join(f"1,{one},5,5,9,9\n" for one in ids + untracked))
        assert [tracks.own_id(row) for row in range(len(tracks.ids))] == ids + [-1] * 5
        assert len(set(tracks.ids.tolist())) == len(ids) + 1
    assert written(read("1,1,5,5,9,9"), [2**63 - 1]) == f"1,{2**63 - 1},5,5,9,9\n"


def test_ai_citys_file_gives_each_camera_its_rows(read):
    text = "".join(
        f"{camera} {track} {frame} {camera} 20 30 60 -1 -1\n"
        for camera, track in ((1, 5), (12, 6))
        for frame in range(3)
    )
    tracks = read(text, camera="c012")
    assert (tracks.frames.tolist(), tracks.ids.tolist()) == ([0, 1, 2], [6] * 3)
    assert tracks.boxes[0].tolist() == [12, 20, 30, 60]
    again = read(written(tracks, tracks.ids))
    assert (again.frames.tolist(), again.boxes.tolist()) == ([0, 1, 2], tracks.boxes.tolist())
    assert read(text.splitlines()[1]).boxes.tolist() == [[1, 20, 30, 60]]
    with pytest.raises(ValueError, match="holds the cameras 1, 12"):
        read(text, camera="door")


def test_a_camera_column_is_obeyed(read):
    text = "camera,frame,id,x,y,w,h\nDoor,1,1,5,5,9,9\nhall,1,2,5,5,9,9\n"
    assert read(text, camera="door").ids.tolist() == [1]


def test_kittis_tracking_file(read):
    tracks = read("0 4 Pedestrian 0 0 -2.5 10 20 40 80 1.7 0.7 0.9 6 1.6 8 -1.9\n")
    assert (tracks.frames.tolist(), tracks.boxes.tolist()) == ([0], [[10, 20, 30, 60]])


def test_a_long_file_is_read_alike_in_tidy_and_untidy_stretches(read, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK", 500)
    lines = [f"{frame},3,5,5,9,9" for frame in range(1, 3001)]
    lines[2000] += ",,"
    lines.insert(1500, "")
    assert read("\n".join(lines)).frames.tolist() == list(range(3000))
    with pytest.raises(ValueError, match="line 1600 and line 3002: track 3"):
        read("\n".join([*lines, lines[1599]]))


def test_frames_from_zero_need_saying(read):
    with pytest.raises(ValueError, match="--first-frame 0"):
        read("0,1,5,5,9,9\n")
    assert read("0,1,5,5,9,9\n", first_frame=0).frames.tolist() == [0]


@pytest.mark.parametrize(
    "text", ["", "\n", " \r\n\r\n", "# none\n", "frame,id,left,top,width,height\n"]
)
def test_a_camera_may_have_seen_nobody(read, text):
    assert written(read(text), []) == ""


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,-1,5,5,9,9\n", "detections"),
        ("1,1,0.1,0.2,0.1,0.3\n", "normalised"),
        ("1,1,5,5,9,9\n1,1,6,6,9,9\n", "line 1 and line 2: track 1 is twice"),
        ("1,1,5,five,9,9\n2,1,5,5,9,9\n", "line 1: 'five' is not a number"),
        ("1,1,5,5,9\n", "line 1 has 5 values"),
        (CLEAN + "3,7,11,21,30,6", "line 3 has 6 values, after rows of 10"),
        ("1.5,1,5,5,9,9\n", "frame must be a whole number"),
        ("1,1e30,5,5,9,9\n", "id must be a whole number"),
        ("1;1;1,200;5;9;9\n", "thousands"),
        ("1;1;1.200,5;5;9;9\n", "thousands"),
        ("1,000;1;5,5;5;9;9\n", "thousands"),
        ("1;1;1.200;5;9,5;9\n", "thousands"),
        ("1,1.84467E+15,5,5,9,9\n", "written in full"),
        (f"1,{2**64},5,5,9,9\n", "up to 64 bits"),
        ("frame,id,u,v,w,h\n1,1,5,5,9,9\n", "no column for left or top"),
        ("Spur,Bild,links,oben,rechts,unten\n1,1,5,5,9,9\n", "columns are Spur, Bild, links"),
        ("# a b c d e f\n1 1 5 5 9 9\n", "columns are a, b, c"),
        ("t;obj;x1;y1;x2;y2\n1;1;5;5;9;9\n", "no column for frame or id"),
        ("frame track id x y w h conf\n1 1 5 5 9 9 1\n", "the header has no column"),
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
    os.truncate(path, tables.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="cut it into parts"):
        mot.read(path)


def test_writing_changes_only_the_ids(read):
    assert written(read(CLEAN), [2**52, -1]) == CLEAN.replace("1,7,", f"1,{2**52},").replace(
        "2,7,", "2,-1,"
    )


def test_what_is_written_is_what_was_read_though_the_file_has_changed(read):
    tracks = read(CLEAN)
    read(NAMED.replace(",7,", ",8,"))
    assert written(tracks, [7, 7]) == CLEAN

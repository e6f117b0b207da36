import pytest

from selfreid import Dataset


@pytest.fixture
def opened(tree):
    root = tree("in/a.png", "in/b.png")

    def read(text):
        (root / "manifest.csv").write_text(text.replace("ROOT", str(root)), encoding="utf-8")
        return Dataset.open(root)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "path,id,camera\nin/a.png,1,door\nin/b.png,2,hall\n",
        "\ufeffPerson image list\r\n\r\nCamera ID;Person ID;File name;\r\n"
        "door;1;in\\a.png;\r\n;;;\r\nhall;2;./in/b.png;",
        ",PATH,ID,CAMERA,note\n0,ROOT/in/a.png,1,door\n1,in/b.png,2,hall,seen twice",
        "path,id,camera\nin/a.png,1,door\npath,id,camera\nin/b.png,2,hall\n",
    ],
)
def test_manifests_as_people_save_them_read_alike(opened, tmp_path, text):
    data = opened(text)
    assert data.paths == [str(tmp_path / "in" / name) for name in ("a.png", "b.png")]
    assert (data.ids.tolist(), data.cameras.tolist()) == (["1", "2"], ["door", "hall"])


def test_accents_match_however_they_are_encoded(opened, tree):
    tree("in/\u00e9.png")
    assert (
        opened("path,id\nin/e\u0301.png,Zoe\u0308\nin/a.png,Zo\u00eb").ids.tolist()
        == ["Zo\u00eb"] * 2
    )


def test_the_camera_column_is_optional(opened):
    assert opened("path,id\nin/a.png,1\n").cameras is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("in/a.png,1,door", "lacks a header"),
        ("path,id,camera", "lists no images"),
        ("path,id,person\nin/a.png,1,ann", "line 1: both 'id' and 'person'"),
        ("path,id,webcam\nin/a.png,1,door", "line 1: if 'webcam' is the camera column"),
        ("path,id\nin/c.png,1", "line 2: there is no file .*c.png"),
        ("path,id\n,1", "line 2: the path is missing"),
        ("path,id\nin/a.png,1\n./in/a.png,2", "line 3: ./in/a.png is listed twice"),
        ("path,id,camera\nin/a.png,1", "line 2: the camera is missing"),
        ("path,id\nin/a.png,ann\nin/b.png,ann.", "line 3: the id 'ann.' may or may not"),
        ("path,id\nin/a.png,\x1b[32mann", "line 2: .* control character"),
        ("path,id\nin/a.png,#N/A", "line 2: the id is missing"),
        ("path,id\nin/a.png,Smith, Ann", "line 2: 3 cells under 2 headings"),
        ("path,id\nin/a.png,1.23E+15", "line 2: a spreadsheet rounded"),
        ("path,id\nin/a.png,007\nin/b.png,7.0", "line 3: the id '7.0' may or may not be '007'"),
        ("path,id,camera\nin/a.png,1,door\nin/b.png,1,Door", "line 3: the camera 'Door'"),
    ],
)
def test_refusals_name_the_line_and_the_cause(opened, text, message):
    with pytest.raises(ValueError, match=message):
        opened(text)


def two_rows(heading, first, second):
    return f"path;id;{heading}\nin/a.png;1;{first}\nin/b.png;2;{second}"


@pytest.mark.parametrize(
    "times",
    [
        ("10", "71.5"),
        ("1.0e+01", "7.150E+01"),
        ("1715938200,25", "1715938261,75"),
        ("9:59:30", "10:00:31.5"),
        ("2024-02-29 23:59", "2024/03/01 00:00:01,5"),
        ("2024-05-17T09:30:00Z", "2024-05-17T11:31:01.500+02:00"),
    ],
)
def test_times_are_seconds_however_they_are_written(opened, times):
    first, second = opened(two_rows("Time stamp", *times)).times
    assert second - first == 61.5


def test_a_split_is_read_in_any_usual_words(opened):
    assert opened(two_rows("Split", "Training", "QUERY")).roles.tolist() == ["train", "probe"]
    assert opened(two_rows("role;split", "staff;val", "guest;test")).roles[0] == "validation"


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (("split", "train", "tset"), "the split 'tset' is not train"),
        (("split", "train", ""), "the split '' is not train"),
        (("time", "1", ""), "is not seconds"),
        (("time", "1", "1,500"), "thousands or decimals"),
        (("time", "1", "1.7E+09"), "rounded by a spreadsheet"),
        (("time", "1", "1715938200000"), "too large for seconds"),
        (("time", "1", "09:30:00"), "is a time with no date, but the first is a number"),
        (("time", "2024-05-17 09:30Z", "2024-05-17 09:31"), "without a zone"),
        (("time", "2024-05-17 09:30", "2024-02-30 09:31"), "no such date"),
    ],
)
def test_a_bad_time_or_split_is_refused_by_its_line(opened, column, message):
    with pytest.raises(ValueError, match=f"line 3: .*{message}"):
        opened(two_rows(*column))


@pytest.mark.parametrize(
    "column",
    [("role", "staff", "guest"), ("time", "01/02/2024", "noon"), ("time", "45419.39", "45419.4")],
)
def test_a_column_about_something_else_is_ignored_aloud(opened, column):
    with pytest.warns(UserWarning, match="line 2: .*That column is ignored"):
        data = opened(two_rows(*column))
    assert data.roles is data.times is None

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

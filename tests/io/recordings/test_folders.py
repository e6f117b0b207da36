import io

import filmed
import numpy as np
import pytest

from selfreid.io.recordings import mot
from selfreid.io.recordings.frames import Folder

BOX, OUTLINE = "0 0.5 0.5 0.25 0.5", "0 0.375 0.25 0.625 0.25 0.625 0.75 0.5 0.75 0.4 0.6"
POSE = BOX + " 0.5 0.5 0.9" * 17
KITTI = "{} 0.0 0 0.0 18.000000 8.000000 30.000000 24.000000" + " 0.0" * 7 + " 0.900000\n"


@pytest.fixture
def read(tmp_path):
    """Reads these files beside 48 x 32 frames, named from f0."""
    frames = filmed.write_frames(tmp_path / "frames", filmed.greys(12), "f{}.bmp", first=0)

    def reader(files, **options):
        (tmp_path / "labels").mkdir(exist_ok=True)
        for name, text in files.items():
            (tmp_path / "labels" / name).write_text(text)
        return mot.read(tmp_path / "labels", **{"footage": Folder(str(frames)), **options})

    return reader


@pytest.mark.parametrize("track", [1, 12])
@pytest.mark.parametrize("confidence", ["", " 0.87"])
@pytest.mark.parametrize("shape", [BOX, OUTLINE, POSE], ids=["box", "outline", "pose"])
def test_ultralytics_rows_with_and_without_confidences_and_ids(read, shape, confidence, track):
    row = shape + confidence
    tracks = read({"clip_2.txt": f"{row}\n", "clip_10.txt": f"{row} {track}\n", "classes.txt": "x"})
    assert sorted(zip(tracks.frames, tracks.ids, strict=True)) == [(1, -1), (9, track)]
    assert tracks.boxes.tolist() == [[18, 8, 12, 16]] * 2
    mot.write(file := io.BytesIO(), tracks, np.array([3, 3]))
    assert f"10,3,19,9,12,16,{confidence.strip() or 1},-1,-1,-1" in file.getvalue().decode()


def test_ultralytics_reads_the_last_frame_of_each_stride(read):
    assert read({"v_1.txt": BOX + " 4", "v_2.txt": BOX + " 4"}, stride=3).frames.tolist() == [2, 5]


def test_labels_named_after_images_are_for_those_images(read):
    assert read({"f3.txt": BOX + " 4"}).frames.tolist() == [3]


def test_labels_of_several_videos_are_told_apart(read):
    files = {"door_1.txt": BOX + " 4", "back_yard_1.txt": BOX + " 5"}
    assert read(files, camera="back yard").ids.tolist() == [5]
    with pytest.raises(ValueError, match="holds the cameras back_yard, door"):
        read(files, camera="roof")


def test_deepstream_has_streams_labels_and_64_bit_ids(read):
    labels = [f"person {2**64 - 2}", f"person {2**64 - 1}", "person", "road sign 7"]
    files = {
        "00_000_000000.txt": "".join(map(KITTI.format, labels)),
        "00_001_000004.txt": KITTI.format("person 0").replace("\n", " 0.8 24.0 24.0\n"),
        "00_002_000000.txt": "",
    }
    tracks = read(files, camera="cam0", only_class="person")
    assert [tracks.own_id(row) for row in range(len(tracks.ids))] == [2**64 - 2, -1, -1]
    assert (tracks.frames.tolist(), tracks.boxes.tolist()) == ([0] * 3, [[18, 8, 12, 16]] * 3)
    tracks = read(files, camera="1", size=(96, 64))
    assert (tracks.frames.tolist(), tracks.boxes.tolist()) == ([4], [[9, 4, 6, 8]])
    assert not len(read(files, camera="2").ids)


def test_an_empty_folder_is_a_camera_that_saw_nobody(read):
    assert not len(read({}).ids)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"v_1.txt": BOX}, "detections"),
        ({"v_1.txt": BOX + " 0.9"}, "detections"),
        ({"v_1.txt": f"{BOX} 1\n2{BOX[1:]} 2"}, "classes 0, 2"),
        ({"v_1.txt": f"{BOX} 3\n\n{BOX} 3"}, r"v_1.txt, line 1 and .*line 3: track 3"),
        ({"v_1.txt": f"{BOX} 3\n0 0.5"}, r"v_1.txt, line 2 is not a row as Ultralytics"),
        ({"cam1.txt": "1 1 5 5 9 9"}, "not a row as Ultralytics"),
        ({"00_000_000000.txt": KITTI.format("person 1") + "person 2 0.0"}, "as DeepStream"),
        ({"tracks.txt": "1,1,5,5,9,9"}, "name the MOT file"),
    ],
)
def test_refusals_name_the_cause(read, files, cause):
    with pytest.raises(ValueError, match=cause):
        read(files)


def test_normalised_boxes_are_not_read_without_their_footage(read):
    with pytest.raises(ValueError, match="need their footage"):
        read({"v_1.txt": BOX + " 4"}, footage=None)

import filmed
import numpy as np
import pytest

from selfreid.io.recordings.frames import Folder, Video


def positions(footage, wanted):
    return [round(frame.mean() / 10) for frame in footage.read(wanted)]


@pytest.fixture
def video(tmp_path):
    path = tmp_path / "rtsp:a b.mp4"
    filmed.site()["write_video"](path, filmed.greys(12))
    return path


def test_a_video_gives_the_wanted_frames_and_their_times(video, monkeypatch):
    monkeypatch.chdir(video.parent)
    footage = Video(video.name)  # a name with a colon is still a file
    assert footage.fps == 8
    assert positions(footage, [0, 4, 11]) == [0, 4, 11]
    assert footage.times(np.array([0, 4])).tolist() == [0, 0.5]
    with pytest.raises(ValueError, match="has 12 frames, but its tracks need 13"):
        positions(footage, [12])


def test_a_rotated_video_is_read_upright(tmp_path):
    frames = np.zeros((2, 32, 48, 3), np.uint8)
    frames[:, :, :24] = 255
    filmed.site()["write_video"](path := tmp_path / "phone.mp4", frames)
    data = path.read_bytes()
    at = data.index(b"tkhd") + 44
    clockwise = np.array([0, 1, 0, -1, 0], ">i4") * 65536
    path.write_bytes(data[:at] + clockwise.astype(">i4").tobytes() + data[at + 20 :])
    (frame,) = Video(str(path)).read([0])
    assert frame.shape == (48, 32, 3)
    assert frame[:20].mean() > 200 > 50 > frame[28:].mean()


def test_a_damaged_video_is_named(video):
    video.write_bytes(video.read_bytes()[:300])
    with pytest.raises(ValueError, match=r"a b\.mp4"):
        positions(Video(str(video)), [5])


@pytest.mark.parametrize(
    ("name", "first"),
    [("{:06}.bmp", 1), ("{}.PNG", 0), ("cam2_{}.bmp", 1), ("{}000.bmp", 1700), ("{}0.bmp", 0)],
)
def test_a_folder_is_read_in_order_of_number_without_litter(tmp_path, name, first):
    folder = filmed.write_frames(tmp_path / "frames", filmed.greys(12), name, first)
    for litter in ("Thumbs.db", ".DS_Store", "._1.jpg"):
        (folder / litter).touch()
    assert positions(Folder(str(folder)), [0, 1, 9, 11]) == [0, 1, 9, 11]


def test_a_missing_image_shifts_nothing(tmp_path):
    folder = filmed.write_frames(tmp_path / "frames", filmed.greys(6))
    (folder / "000003.bmp").unlink()
    assert positions(Folder(str(folder)), [1, 3, 5]) == [1, 3, 5]
    with pytest.raises(ValueError, match="no image numbered 3"):
        positions(Folder(str(folder)), [2, 3])


def test_an_excerpt_keeps_its_numbers(tmp_path):
    folder = filmed.write_frames(tmp_path / "frames", filmed.greys(3), first=500)
    assert positions(Folder(str(folder)), [499, 501]) == [0, 2]


def test_a_stray_picture_is_not_taken_for_a_frame(tmp_path):
    folder = filmed.write_frames(tmp_path / "frames", filmed.greys(3), "f{}.bmp")
    (folder / "background.bmp").write_bytes((folder / "f1.bmp").read_bytes())
    with pytest.raises(ValueError, match=r"background\.bmp has no number"):
        positions(Folder(str(folder)), [0])


def test_a_motchallenge_sequence_gives_its_rate(tmp_path):
    filmed.write_frames(tmp_path / "img1", filmed.greys(3))
    (tmp_path / "seqinfo.ini").write_text("[sequence]\nname=x\nframeRate=14\n")
    assert Folder(str(tmp_path)).fps == Folder(str(tmp_path / "img1")).fps == 14
    assert positions(Folder(str(tmp_path)), [2]) == [2]

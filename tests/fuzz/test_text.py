import io

import filmed
import numpy as np
import pytest
from fuzz import mutations

from selfreid import Dataset
from selfreid.io.recordings import mot
from selfreid.io.recordings.frames import Folder

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TRACKS = [
    "1,1,5,5,9.5,20,1,-1,-1,-1\n1,2,30,5,9,20,0.5,-1,-1,-1\n2,1,6,5,9,20,1,-1,-1,-1\n",
    "1 1 5 5 9 20 1 1 0.5\n1 2 30 5 9 20 0 7 1\n2 -1 6 5 9 20 1 1 1\n",
    "Door\nid;frame;x1;y1;x2;y2;conf;class\n1;1;5,5;5;20;30;1;0\n1;2;6;5;21;30;0,5;0\n",
    f"# frame,id,cx,cy,w,h,label,camera\n1,{2**64 - 2},9,9,8,8,person,1\n1,,9,9,8,8,car,1\n",
    "".join(f"{camera} 3 {frame} 5 5 9 20 -1 -1\n" for camera in (1, 2) for frame in range(3)),
    "0 4 Pedestrian 0 0 -2.5 10 20 40 80 1.7 0.7 0.9 6 1.6 8 -1.9\n",
]
FOLDERS = [
    ("v_1.txt", "0 0.5 0.5 0.2 0.4 0.9 1\n0 0.2 0.5 0.2 0.4 0.8 2\n0 0.7 0.5 0.2 0.4 0.3\n"),
    ("v_1.txt", "0 0.1 0.1 0.5 0.1 0.5 0.9 2\n0 0.1 0.1 0.5 0.1 0.5 0.9 0.2 0.8 3\n"),
    ("00_000_000000.txt", f"person {2**63} 0.0 0 0.0 5.0 5.0 20.0 30.0{' 0.0' * 7} 0.9\n"),
]
MANIFESTS = [
    "path,id,camera\na.jpg,1,door\nb.jpg,1,hall\nc.jpg,2,door\n",
    'Staff\nPerson;File\n"Lee, A";a.jpg\n007;./b.jpg\n',
]


def assert_written_alike(tracks, path):
    assert len(tracks.frames) == len(tracks.ids) == len(tracks.boxes)
    mot.write(file := io.BytesIO(), tracks, tracks.ids)
    try:
        again = mot.read(mutations.stored(path, file.getvalue()))
    except ValueError as error:
        raise AssertionError(f"what was written cannot be read: {error}") from None
    assert np.array_equal(again.frames, tracks.frames)
    assert np.array_equal(again.ids, tracks.ids)
    assert np.allclose(again.boxes, tracks.boxes, atol=1e-3, equal_nan=True)


def test_trackers_tables(fuzz, tmp_path):
    def attempt(rng):
        path = mutations.stored(tmp_path / "in.txt", mutations.of_text(rng, rng.choice(TRACKS)))
        assert_written_alike(mot.read(path, camera="1"), path)

    fuzz(attempt)


def test_trackers_folders(fuzz, tmp_path):
    footage = Folder(str(filmed.write_frames(tmp_path / "frames", filmed.greys(1))))

    def attempt(rng):
        name, text = rng.choice(FOLDERS)
        (folder := tmp_path / name[:-4]).mkdir(exist_ok=True)
        mutations.stored(folder / name, mutations.of_text(rng, text))
        assert_written_alike(mot.read(folder, footage=footage), tmp_path / "out.txt")

    fuzz(attempt)


def test_manifests(fuzz, tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.jpg").touch()

    def attempt(rng):
        path = mutations.stored(tmp_path / "in.csv", mutations.of_text(rng, rng.choice(MANIFESTS)))
        data = Dataset.open(path)
        assert len(data.paths) == len(data.ids) > 0

    fuzz(attempt)

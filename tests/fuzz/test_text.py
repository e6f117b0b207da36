import io

import numpy as np
from fuzz import mutations

from selfreid import Dataset
from selfreid.io.recordings import mot

TRACKS = [
    "1,1,5,5,9.5,20,1,-1,-1,-1\n1,2,30,5,9,20,0.5,-1,-1,-1\n2,1,6,5,9,20,1,-1,-1,-1\n",
    "1 1 5 5 9 20 1 1 0.5\n1 2 30 5 9 20 0 7 1\n2 -1 6 5 9 20 1 1 1\n",
    "Door\nid;frame;x1;y1;x2;y2;conf;class\n1;1;5,5;5;20;30;1;0\n1;2;6;5;21;30;0,5;0\n",
]
MANIFESTS = [
    "path,id,camera\na.jpg,1,door\nb.jpg,1,hall\nc.jpg,2,door\n",
    'Staff\nPerson;File\n"Lee, A";a.jpg\n007;./b.jpg\n',
]


def test_mot_text(fuzz, tmp_path):
    def attempt(rng):
        path = mutations.stored(tmp_path / "in.txt", mutations.of_text(rng, rng.choice(TRACKS)))
        tracks = mot.read(path)
        assert len(tracks.frames) == len(tracks.ids) == len(tracks.boxes)
        mot.write(file := io.BytesIO(), tracks, tracks.ids)
        mutations.stored(path, file.getvalue())
        try:
            again = mot.read(path)
        except ValueError as error:
            raise AssertionError(f"what was written cannot be read: {error}") from None
        assert np.array_equal(again.frames, tracks.frames)
        assert np.array_equal(again.boxes, tracks.boxes, equal_nan=True)

    fuzz(attempt)


def test_manifests(fuzz, tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.jpg").touch()

    def attempt(rng):
        path = mutations.stored(tmp_path / "in.csv", mutations.of_text(rng, rng.choice(MANIFESTS)))
        data = Dataset.open(path)
        assert len(data.paths) == len(data.ids) > 0

    fuzz(attempt)

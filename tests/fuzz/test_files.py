"""Damaged model, gallery and identity files are refused clearly, or load and then work."""

import io
import json
import zipfile

import numpy as np
import pytest
from fuzz import mutations

from selfreid import Gallery, Identities, Model, synthetic
from selfreid.state import state

IDS, CAMERAS = np.repeat(np.arange(24), 4), np.tile([0, 0, 1, 1], 24)
_rng = np.random.default_rng(0)
VECTORS = (_rng.normal(size=(24, 6))[IDS] + _rng.normal(0, 0.5, (96, 6))).astype(np.float32)
CROPS = synthetic.people(1)[0]


class Saved:
    """A good file, from which damaged ones are made."""

    def __init__(self, thing, folder):
        self.path = folder / "fuzzed.npz"
        thing.save(self.path)
        self.data = self.path.read_bytes()
        with np.load(self.path) as file:
            self.arrays = dict(file)
        self.members = {name: _member(array) for name, array in self.arrays.items()}
        self.header = json.loads(self.arrays.pop("header").tobytes())

    def damaged(self, rng):
        return mutations.stored(self.path, self._damage(rng))

    def _damage(self, rng):
        if rng.random() < 0.1:
            return mutations.of_bytes(rng, self.data)
        header, arrays = self.header, dict(self.arrays)
        for _ in range(rng.choice((1, 1, 1, 2, 3))):
            kind, name = rng.random(), rng.choice(list(self.arrays) or [None])
            if kind < 0.45 or name is None:
                header = mutations.of_value(rng, header)
            elif kind < 0.85:
                arrays[name] = mutations.of_array(rng, self.arrays[name])
            elif kind < 0.88:
                arrays.pop(name, None)
            else:  # one length, changed wherever it stands, so that the parts still agree
                old = rng.choice(self.arrays[name].shape or (1,))
                new = mutations.near(rng, old) if old < 100 else old - 1
                arrays = {n: mutations.relengthed(a, old, new) for n, a in arrays.items()}
                if isinstance(header, dict):
                    header = {n: mutations.relengthed(v, old, new) for n, v in header.items()}
        arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        garbled = rng.choice(list(arrays)) if rng.random() < 0.1 else None
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            for name, array in arrays.items():
                data = self.members[name] if array is self.arrays.get(name) else _member(array)
                if name == garbled:  # under a good checksum
                    data = mutations.of_bytes(rng, data[:400]) + data[400:]
                archive.writestr(f"{name}.npy", data)
        return file.getvalue()


def _member(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.fixture(scope="module")
def models():
    """Of users' vectors, since their files are tiny."""
    keywords = [{}, {"categories": 2}, {"learner": "lfda", "categories": 2}]
    fitted = [Model(descriptor=None, dim=4, **k).fit(VECTORS, IDS, CAMERAS) for k in keywords]
    return [*fitted, Model(descriptor=None)]


def embedded(model, rows=slice(4)):
    return model.embed(VECTORS[rows], camera=None)


def works(model, gallery=None, people=None):
    given = CROPS if state(model).settings.describer else VECTORS[:2]
    rows = model.embed(given, color="rgb", camera=(*model.cameras, None)[0])
    assert np.isfinite(rows).all()
    limit = {} if state(model).strangers else {"max_distance": 0.5}
    if people is None:
        gallery = Gallery(model) if gallery is None else gallery
        gallery.add(rows, ["a", "b"])
        assert not np.isnan(gallery.search(rows, k=3).distances).any()
        gallery.identify(rows, **limit)
    if gallery is None or state(model).strangers:
        people = Identities(model, **limit) if people is None else people
        for track in (1, 2):
            people.update(rows[:1], [track], camera=track, time=50 + track)
            people.end_track(track, camera=track)
    return given


def test_model_files(fuzz, models, tmp_path):
    small = [Saved(model, tmp_path) for model in models]
    pictures = Model(dim=2).fit(*synthetic.people(8), color="rgb", thresholds=False)
    large = [Saved(model, tmp_path) for model in (Model(), pictures)]

    def attempt(rng):
        model = Model.load(rng.choice(large if rng.random() < 0.03 else small).damaged(rng))
        given = works(model)
        if model.cameras:
            model.adapt(given, color="rgb", camera="new")
            assert np.isfinite(model.embed(given, color="rgb", camera="new")).all()

    fuzz(attempt)


def test_gallery_files(fuzz, models, tmp_path):
    files = []
    for model in models:
        gallery = Gallery(model)
        gallery.add(embedded(model, slice(5)), [1, 1, "two", 3, 4])
        files.append((model, Saved(gallery, tmp_path)))

    def attempt(rng):
        model, saved = rng.choice(files)
        works(model, gallery=Gallery.load(saved.damaged(rng), model))

    fuzz(attempt)


def test_identity_files(fuzz, models, tmp_path):
    files = []
    for model in models:
        limit = {} if state(model).strangers else {"max_distance": 0.5}
        people = Identities(model, transit={(1, 2): (0, 60)}, overlapping=[(2, 3)], **limit)
        for track in range(5):
            people.update(embedded(model, [3 * track]), [track], camera=track % 3, time=track)
            people.end_track(track, camera=track % 3)
        files.append((model, Saved(people, tmp_path)))

    def attempt(rng):
        model, saved = rng.choice(files)
        people = Identities.load(saved.damaged(rng), model)
        if len(known := list(people)) > 2:
            people.merge(*known[:2])
            people.forget(known[2])
        works(model, people=people)

    fuzz(attempt)

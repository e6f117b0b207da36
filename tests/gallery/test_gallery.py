import tempfile

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from spaces import assert_ranks, draw, model_of

import selfreid
from selfreid import Gallery, synthetic
from selfreid.embedding.space import Space

KEYS = st.sampled_from([0, 1, -1, -2, 2**62, -(2**62) - 1, 2**70, "", "1", "ann", "\ud800\0"])


@pytest.fixture
def gallery():
    gallery = Gallery(selfreid.Model(descriptor=None))
    gallery.add(np.eye(4)[:3], ["ann", "bo", 7])
    return gallery


class AgainstADict(RuleBasedStateMachine):
    """The dict maps a serial number to each live entry's key and row."""

    @initialize(paper=st.booleans(), seed=st.integers(0, 99))
    def start(self, paper, seed):
        self.rng = np.random.default_rng(seed)
        references = draw(Space(12, unit=True), 50, self.rng)
        self.space = Space(12, unit=True, references=references)
        if paper:
            self.space = Space(12, unit=False, categories=2, alpha=0.5)
        self.gallery, self.entries, self.serial = Gallery(model_of(self.space)), {}, 0

    def keys(self):
        return [key for key, _ in self.entries.values()]

    @rule(
        keys=st.lists(KEYS, max_size=4),
        each=st.sampled_from([1, 150]),
        shape=st.sampled_from(["normal", "duplicates"]),
    )
    def add(self, keys, each, shape):
        rows = draw(self.space, len(keys) * each, self.rng, shape)
        rows[2::5] = 0
        assert np.array_equal(self.gallery.add(rows, keys * each), rows.any(1))
        for key, row in zip(keys * each, rows, strict=True):
            self.serial += 1
            if row.any():
                self.entries[self.serial] = key, row

    @rule(keys=st.lists(KEYS, max_size=2))
    def remove(self, keys):
        if set(keys) <= set(self.keys()):
            self.gallery.remove(keys)
            self.entries = {n: entry for n, entry in self.entries.items() if entry[0] not in keys}
        else:
            with pytest.raises(KeyError, match="nothing was removed"):
                self.gallery.remove(keys)

    @rule()
    def reload(self):
        with tempfile.TemporaryDirectory() as folder:
            self.gallery.save(f"{folder}/people")
            self.gallery = Gallery.load(f"{folder}/people", self.gallery.model)

    @rule(k=st.integers(1, 10), among=st.none() | st.lists(KEYS))
    def search(self, k, among):
        chosen = [entry for entry in self.entries.values() if among is None or entry[0] in among]
        probes = draw(self.space, 3, self.rng)
        distances = self.space.distances(probes, [row for _, row in chosen])
        assert_ranks(self.gallery.search(probes, k, among), distances, [e[0] for e in chosen], k)

    @invariant()
    def agrees(self):
        assert list(self.gallery) == list(dict.fromkeys(self.keys()))
        assert (len(self.gallery), self.gallery.entries) == (len({*self.keys()}), len(self.entries))
        self.search(4, None)


TestAgainstADict = AgainstADict.TestCase
TestAgainstADict.settings = settings(stateful_step_count=25)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_search_agrees_with_a_fitted_models_distances_until_it_is_refitted(preset, tmp_path):
    crops, ids, cameras = synthetic.people(30)
    model = selfreid.Model.preset(preset)
    model.fit(crops[:40], ids[:40], cameras[:40], color="rgb", thresholds=False)
    rows, gallery = model.embed(crops, color="rgb", camera=cameras), Gallery(model)
    gallery.add(rows[10:], ids[10:])
    assert_ranks(gallery.search(rows, 5), model.distances(rows, rows[10:]), ids[10:], 5)
    model.fit(crops[20:], ids[20:], cameras[20:], color="rgb", thresholds=False)
    for call in (
        lambda: gallery.search(rows),
        lambda: gallery.add(rows, 1),
        lambda: gallery.identify(rows, max_distance=1),
        lambda: gallery.save(tmp_path / "people"),
    ):
        with pytest.raises(ValueError, match="refitted"):
            call()


def test_rows_added_one_at_a_time_are_as_if_added_together():
    rng = np.random.default_rng(0)
    space = Space(12, unit=True, references=draw(Space(12, unit=True), 50, rng))
    rows, gallery = draw(space, 400, rng), Gallery(model_of(space))
    rows[5] = 0
    added = [gallery.add(row, [key // 2]).item() for key, row in enumerate(rows)]
    assert added == rows.any(axis=1).tolist()
    kept = np.flatnonzero(added)
    assert_ranks(gallery.search(rows[:9], 7), space.distances(rows[:9], rows[kept]), kept // 2, 7)


def test_there_are_never_more_results_than_keys(gallery):
    hits = gallery.search(np.eye(4)[1], k=10)
    assert hits.keys.tolist() == [["bo", "ann", 7]]
    assert hits.distances.tolist() == [[0, 2, 2]]
    assert gallery.search([], k=10).keys.shape == (0, 3)
    gallery.remove(list(gallery))
    for empty in (gallery, Gallery(gallery.model)):
        assert empty.search(np.eye(4)).keys.shape == (4, 0)
        assert empty.identify(np.eye(4), max_distance=9) == [None] * 4


def test_a_zero_row_finds_nobody(gallery):
    hits = gallery.search(np.zeros((1, 4), np.float32), k=2)
    assert hits.keys.tolist() == [[None, None]]
    assert np.isinf(hits.distances).all()
    assert gallery.identify(np.zeros(4), max_distance=np.inf) == [None]


def test_a_stranger_is_none(gallery):
    assert gallery.identify(np.eye(4), max_distance=0) == ["ann", "bo", 7, None]
    assert gallery.identify(np.eye(4), max_distance=1, among=7) == [None, None, 7, None]
    with pytest.raises(ValueError, match="max_distance="):
        gallery.identify(np.eye(4))
    with pytest.raises(ValueError, match="between 0 and 1"):
        gallery.identify(np.eye(4), false_accept=5)
    with pytest.raises(ValueError, match="must be a finite number"):
        gallery.identify(np.eye(4), max_distance=np.nan)


def test_the_threshold_is_asked_for_the_size_that_is_searched():
    asked = []

    class Strangers:
        def threshold(self, false_accept, *, keys, entries):
            asked.append((false_accept, keys, entries))
            return 1.0

        def among(self, false_accept, chances):
            return 1.0

    gallery = Gallery(model_of(Space(4, unit=True), Strangers()))
    gallery.add(np.eye(4)[:3], [1, 1, 2])
    assert gallery.identify(np.eye(4)) == [1, 1, 2, None]
    assert gallery.identify(np.eye(4), 0.1, among=[1, 9]) == [1, 1, None, None]
    assert asked == [(0.01, 2, 3), (0.1, 1, 2)]


def test_numpys_keys_are_pythons(gallery):
    gallery.add(np.eye(4)[2:], np.float32([7, 8]))
    gallery.add(np.eye(4)[:2], [np.str_("ann"), np.uint8(8)])
    assert [(key, type(key)) for key in gallery] == [("ann", str), ("bo", str), (7, int), (8, int)]
    assert np.int32(7) in gallery
    assert not any(key in gallery for key in ("7", None, [7], 7.5))
    assert gallery.search(np.eye(4)[3], 9, among=np.array([8, 8, 5])).keys.tolist() == [[8]]


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        (np.eye(4), [1, 2, 3], "each of 4 rows"),
        (np.eye(4), [1, 2, 3, None], "int or a str, not None"),
        (np.eye(4), [1, 2, 3, 4.5], "int or a str"),
        (np.eye(4), True, "int or a str"),
        (np.eye(4), b"abcd", "int or a str"),
        (np.eye(4), {1, 2, 3, 4}, "no order"),
        (np.eye(5), 1, r"shape \(n, 4\)"),
        (np.diag([1, 1, 1, np.nan]), 1, "row 3 of embeddings holds NaN"),
    ],
)
def test_a_refused_add_changes_nothing(gallery, rows, keys, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gallery.add(rows, keys)
    assert gallery.entries == 3
    assert gallery.search(np.eye(4), 1).keys.tolist() == [["ann"], ["bo"], [7], ["ann"]]


def test_bad_searches_are_refused(gallery):
    probes = np.eye(4, dtype=np.float32)
    for k in (0, 1.5, True):
        with pytest.raises(ValueError, match="k must be"):
            gallery.search(probes, k)
    with pytest.raises(ValueError, match="workers must be"):
        gallery.search(probes, workers=0)
    with pytest.raises(ValueError, match=r"shape \(n, 4\)"):
        gallery.search(probes[:, :3].copy())
    probes[2, 0] = np.inf
    with pytest.raises(ValueError, match="row 2 of probes"):
        gallery.search(probes)


@pytest.mark.parametrize("count", [30, 3000])
def test_among_gives_what_a_gallery_of_those_keys_would(count):
    space, rng = Space(20, unit=True), np.random.default_rng(0)
    rows, probes, keys = draw(space, 9000, rng), draw(space, 7, rng), np.arange(9000) % 4500
    gallery, among = Gallery(model_of(space)), rng.permutation(4500)[:count]
    gallery.add(rows, keys)
    chosen = np.isin(keys, among)
    hits = gallery.search(probes, among=among, workers=2)
    assert_ranks(hits, space.distances(probes, rows[chosen]), keys[chosen], 10)

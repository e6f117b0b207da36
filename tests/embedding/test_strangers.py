import numpy as np
import pytest

import selfreid
from selfreid.embedding.strangers import KNOTS, Tail
from selfreid.learning import tails
from selfreid.state import state


def crowd(count, cameras, images, seed, width=24):
    """Synthetic vectors, with their ids and cameras."""
    rng = np.random.default_rng(seed)
    ids, seen_by, _ = np.indices((count, cameras, images)).reshape(3, -1)
    rows = rng.normal(size=(count, width))[ids] + 0.4 * rng.normal(size=(len(ids), width))
    return rows.astype(np.float32), ids, seen_by


def fitted(count=120, cameras=2, images=3, **settings):
    return selfreid.Model(descriptor=None, **settings).fit(*crowd(count, cameras, images, 0))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"cameras": 1},
        {"images": 1},
        {"categories": 2},
        {"learner": "lfda"},
        {"learner": "kissme"},
        {"learner": "lfda", "categories": 2},
    ],
    ids=str,
)
@pytest.mark.parametrize(("keys", "entries"), [(10, 1), (200, 1), (30, 20)])
def test_the_rate_holds_and_known_people_are_found(settings, keys, entries):
    model = fitted(**settings)
    rows, ids, _ = crowd(keys + 3000, 1, entries + 1, 1)
    enrolled = (np.arange(len(ids)) % (entries + 1) > 0) & (ids < keys)
    gallery = selfreid.Gallery(model)
    gallery.add(model.embed(rows[enrolled], camera=0), ids[enrolled])
    probes = model.embed(rows[:: entries + 1], camera=0)
    for asked, most in ((0.01, 0.02), (0.1, 0.15)):
        who = gallery.identify(probes, asked)
        assert np.mean([key is not None for key in who[keys:]]) <= most
    assert np.mean([key == i for i, key in enumerate(who[:keys])]) > 0.5


def test_the_rate_holds_under_keys_that_each_hold_a_group():
    model = fitted()
    rows, ids, _ = crowd(3300, 1, 1, 1)
    rows, gallery = model.embed(rows, camera=0), selfreid.Gallery(model)
    gallery.add(rows[:300], ids[:300] % 2)
    assert gallery.identify(rows[300:], 0.1).count(None) >= 0.85 * 3000
    assert gallery.identify(rows[:4], 0.1) == [0, 1, 0, 1]


@pytest.mark.parametrize(("entry", "probe"), [(8, 1), (1, 8)])
def test_the_rate_holds_for_sums_of_embeddings(entry, probe):
    model = fitted()
    rows, gallery = model.embed(crowd(1030, 1, 1, 1)[0], camera=0), selfreid.Gallery(model)
    gallery.add(entry * rows[:30], range(30))
    assert gallery.identify(probe * rows[30:], 0.1).count(None) >= 850
    assert gallery.identify(probe * rows[:4], 0.1) == [0, 1, 2, 3]


def test_a_threshold_tightens_with_the_rate_the_keys_and_the_entries():
    threshold = state(fitted()).strangers.threshold
    asked = [(0.999, 1, 1), (0.1, 1, 1), (0.01, 1, 1), (0.01, 1, 50), (0.01, 50, 50)]
    found = [threshold(rate, keys=keys, entries=entries) for rate, keys, entries in asked]
    assert (np.diff(found) < 0).all()


def test_a_tail_is_continuous_and_stays_above_its_floor():
    tail = Tail(-0.5, 4.0, 0.6, tuple(np.linspace(1.5, 0.4, KNOTS)))
    distances = np.array([tail.at(rarity) for rarity in np.linspace(-3, 40, 4000)])
    assert distances[0] == 1.5 and distances[-1] > -0.5
    assert ((np.diff(distances) <= 0) & (np.diff(distances) > -0.01)).all()


def test_a_rate_far_past_the_evidence_is_refused():
    with pytest.raises(ValueError, match=r"far past.*max_distance="):
        state(fitted()).strangers.threshold(1e-9, keys=100, entries=100)


def test_too_few_people_give_no_thresholds():
    assert state(fitted(count=7)).strangers is None


@pytest.mark.parametrize("count", [8, 9, 12])
@pytest.mark.parametrize("cameras", [None, [0], [0, 1], range(99)], ids=str)
def test_the_smallest_sets_give_finite_thresholds(count, cameras):
    rows, ids, _ = crowd(count, 2, 1, 0)
    model = selfreid.Model(descriptor=None).fit(rows, ids, cameras and np.resize(cameras, len(ids)))
    strangers = state(model).strangers
    found = [strangers.threshold(0.1, keys=5, entries=9), strangers.among(0.1, 9)]
    assert np.isfinite(found).all()


def test_tracks_seen_together_keep_returns_from_passing_for_strangers():
    rows, ids, visits = crowd(10, 8, 4, 0)
    blank, limits = selfreid.Model(descriptor=None), []
    for times in (None, 100.0 * visits):
        model = selfreid.calibrate(rows, 10 * visits + ids, "door", times, model=blank)
        limits.append(state(model).evidence.appearance.spread[1])
    assert limits[1] < 1.2 * limits[0]


def test_thresholds_are_saved_with_the_model(tmp_path):
    model = fitted()
    model.save(path := tmp_path / "model.npz")
    ours, loaded = state(model).strangers, state(selfreid.Model.load(path)).strangers
    assert vars(loaded) == vars(ours)
    with np.load(path) as file:
        arrays = {**file, "strangers_tails": -file["strangers_tails"]}
    np.savez(path, **arrays)
    with pytest.raises(ValueError, match="damaged"):
        selfreid.Model.load(path)


def test_thresholds_are_measured_on_every_cameras_tracks(monkeypatch):
    folds, make = [], tails._Fold
    monkeypatch.setattr(tails, "MAX_ROWS", 30)
    monkeypatch.setattr(tails, "_Fold", lambda *given: folds.append(make(*given)) or folds[-1])
    rng, (camera, person, _) = np.random.default_rng(0), np.indices((4, 160, 2)).reshape(3, -1)
    rows = rng.normal(size=(160, 32))[person] + 0.3 * rng.normal(size=(len(person), 32))
    selfreid.calibrate(rows, person, camera, model=selfreid.Model(descriptor=None))
    assert [set(fold.camera) for fold in folds] == [{0, 1, 2, 3}] * 4

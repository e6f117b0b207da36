import shutil

import numpy as np
import pytest

import on_disk
from selfreid import Dataset, Model, evaluate, score
from selfreid.embedding.linkage import track_means
from selfreid.embedding.space import Space
from selfreid.evaluation import trials
from selfreid.evaluation.protocols import split


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return Dataset.open(on_disk.people(tmp_path_factory.mktemp("data") / "site", 24, images=2))


def paths(data, rows):
    return [data.paths[row] for row in rows]


def test_a_trial_is_a_fit_on_half_the_people_and_a_score_on_the_rest(data):
    model = Model.preset("lf")
    result = evaluate(model, data, trials=2, seed=5)
    assert not model.fitted

    train, [(p, g)] = split(data, 6)
    model.fit(paths(data, train), data.ids[train], data.cameras[train], thresholds=False)
    distances = model.distances(model.embed(paths(data, p)), model.embed(paths(data, g)))
    expected = score(distances, data.ids[p], data.ids[g])
    assert result.trials[1].cmc.tolist() == expected.cmc.tolist()
    first, second = (trial.mean_ap for trial in result.trials)
    assert second == pytest.approx(expected.mean_ap)
    assert result.mean_ap == pytest.approx((first + second) / 2)
    assert result.mean_ap_spread == pytest.approx(abs(first - second) / 2)
    assert (result.probes, result.skipped) == (48, 0)


def test_large_data_is_read_from_its_files_to_the_same_result(data, monkeypatch):
    held = evaluate(Model.preset("paper"), data, trials=2)
    monkeypatch.setattr(trials, "MAX_DECODED_BYTES", 0)
    assert evaluate(Model.preset("paper"), data, trials=2).cmc.tolist() == held.cmc.tolist()


def test_without_cameras_an_image_never_finds_itself(data):
    ids = np.random.default_rng(0).permutation(data.ids)
    assert evaluate(Model(), Dataset(data.paths, ids), trials=1, train=None).rank(1) < 0.4
    assert evaluate(Model(), Dataset(data.paths, data.ids), trials=1, train=None).rank(1) > 0.7


def test_tracks_are_matched_as_the_mean_of_their_images(data):
    train, [sides] = split(data, 0)
    model = Model.preset("lf").fit(paths(data, train), data.ids[train], thresholds=False)
    means = [model.embed(paths(data, rows)).reshape(12, 2, -1).mean(1) for rows in sides]
    expected = score(model.distances(*means), range(12), range(12))
    result = evaluate(model, data, trials=1, train=None, unit="track")
    assert result.cmc.tolist() == expected.cmc.tolist()


def test_a_tracks_mean_is_renormalised_and_takes_the_majority_category():
    rows = np.array([[1, 0, 1, 0, 0, 1, 1], [0, 1, 1, 0, 0, 1, 0], [0, 1, 1, 0, 0, 1, 1]], "f")
    [mean] = track_means(Space(2, unit=True, categories=2), rows, np.zeros(3, int))
    np.testing.assert_allclose(mean, [0.2**0.5, 0.8**0.5, 1, 0, 0, 1, 1], rtol=1e-6)


def test_training_on_tracks_is_told_nothing_about_people(data, monkeypatch):
    from selfreid import calibration

    calibrate, given = calibration.calibrate, []

    def spy(crops, tracks, cameras, **options):
        given.extend(zip(tracks.tolist(), cameras.tolist(), strict=True))
        assert options["workers"] == 2
        return calibrate(crops, tracks, cameras, **options)

    monkeypatch.setattr(calibration, "calibrate", spy)
    assert evaluate(Model(), data, trials=1, train="tracks", workers=2).rank(1) > 0.5
    assert len(set(given)) == len(dict(given)) == 24


def test_markets_fixed_split_runs_once_even_with_a_camera_unseen_in_training(data, tmp_path):
    for row, path in enumerate(data.paths):
        person, camera = row // 4, row // 2 % 2 + 1
        folder = "query" if camera == 1 and row % 2 else "bounding_box_test"
        if person < 12:
            folder = "bounding_box_train"
        elif camera == 2:
            camera = 6
        (tmp_path / folder).mkdir(exist_ok=True)
        shutil.copy(path, tmp_path / folder / f"{person + 1:04}_c{camera}s1_{row:06}_00.bmp")
    result = evaluate(Model(), Dataset.open(tmp_path))
    assert (len(result.trials), result.probes, len(result.cmc)) == (1, 12, 36)
    assert result.rank(5) > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": 0}, "trials"),
        ({"seed": -1}, "seed"),
        ({"train": "ids"}, "train must be"),
        ({"unit": "person"}, "unit must be"),
        ({"unit": "track"}, "tracks need cameras"),
        ({"train": "tracks"}, "tracks need cameras"),
    ],
)
def test_bad_options_are_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(Model(), Dataset(data.paths, data.ids), **options)


def test_a_model_of_users_vectors_is_pointed_to_score(data):
    with pytest.raises(ValueError, match="distances to score"):
        evaluate(Model(descriptor=None), data)

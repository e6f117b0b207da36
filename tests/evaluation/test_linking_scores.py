import json

import numpy as np
import pytest

import on_disk
from selfreid import Dataset, Model, calibration, evaluate, rerank, score
from selfreid.cli import main
from selfreid.evaluation.linking import score_links, true_tracks
from selfreid.identities import offline


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    """40 synthetic people with times and a split, listed by id. They pass in another order."""
    file = on_disk.people(tmp_path_factory.mktemp("data") / "site", 40, images=3)
    header, *lines = file.read_text().splitlines()
    arrives = 20 * np.random.default_rng(0).permutation(40)
    lines = [
        f"{line},{arrives[n // 6] + 10 * (n // 3 % 2) + n % 3},{'train' if n < 144 else 'test'}"
        for n, line in enumerate(lines)
    ]
    file.write_text("\n".join([f"{header},time,split", *lines]))
    return file


def test_scores_count_tracks_and_pairs_of_them():
    ids, tracks = np.array([*"aaaabb"]), np.array([0, 0, 1, 2, 3, 4])
    assert score_links(ids, tracks, [1, 1, 2, 2, 2]) == (4 / 5, 2 / 4, 2 / 4, 2, 2)
    assert score_links(ids, tracks, [None] * 5) == (2 / 5, 0, 0, 5, 2)


def test_a_track_is_one_person_in_one_camera_until_a_long_gap():
    ids, cameras = np.array([1, 1, 1, 1, 2]), np.array([*"aaabb"])
    tracks = true_tracks(ids, cameras, np.array([0, 61, 30, 0, 0.0]))
    assert (tracks[0], sorted(tracks[1:])) == (tracks[2], [0, 1, 2, 3])
    assert len(set(true_tracks(ids, cameras, None))) == 3


@pytest.mark.parametrize("timed", [True, False])
def test_neither_numbers_nor_order_tell_who_a_track_is(manifest, monkeypatch, timed):
    data, given = Dataset.open(manifest), {}
    data.times = data.times if timed else None
    calibrate, cluster = calibration.calibrate, offline.cluster

    def calibrating(crops, tracks, cameras, **options):
        given["trained"] = tracks, cameras, options["times"]
        return calibrate(crops, tracks, cameras, **options)

    def clustering(model, tracks, **options):
        given["people"] = cluster(model, tracks, **options)
        return given["people"]

    monkeypatch.setattr(calibration, "calibrate", calibrating)
    monkeypatch.setattr(offline, "cluster", clustering)
    linking = evaluate(Model(), data, train="tracks", link=True).linking
    assert linking.true_people == 16
    assert linking.idf1 > 0.7

    # In the manifest, each person's two tracks follow one another.
    tracks, cameras, times = given["trained"]
    assert (np.diff(times if timed else tracks) >= 0).all()
    by_number = cameras[np.unique(tracks, return_index=True)[1]]
    assert (by_number[1:] == by_number[:-1]).mean() > 0.25
    assert (np.diff(given["people"]) == 0).mean() < 0.2


def test_distractors_are_not_linked(manifest):
    data = Dataset.open(manifest)
    data.distractor = "p39"
    assert evaluate(Model.preset("lf"), data, link=True).linking.true_people == 15


def test_evaluate_reranks_as_rerank_does(manifest):
    data, model = Dataset.open(manifest), Model()
    sides = [(data.roles == "test") & (data.cameras == name) for name in ("c0", "c1")]
    p, g = (model.embed(np.array(data.paths)[side].tolist()) for side in sides)
    expected = score(rerank(model, p, g), *(data.ids[side] for side in sides)).mean_ap
    assert evaluate(model, data, train=None, rerank=True).mean_ap == pytest.approx(expected)
    assert evaluate(model, data, train=None).mean_ap != pytest.approx(expected)


def test_the_command_prints_both_kinds_of_score(manifest, capsys):
    assert main(["evaluate", str(manifest), "--rerank", "--link", "--json"]) == 0
    fields = json.loads(capsys.readouterr().out)
    assert (fields["rerank"], fields["trials"], fields["linking"]["true_people"]) == (True, 1, 16)
    assert main(["evaluate", str(manifest), "--link"]) == 0
    assert f"linking  {fields['linking']['idf1']:.1%}" in capsys.readouterr().out


def test_what_cannot_work_is_refused_before_any_image_is_read():
    given = "0123", [1, 1, 2, 2]
    with pytest.raises(ValueError, match="tracks need cameras"):
        evaluate(Model(), Dataset(*given), link=True)
    with pytest.raises(ValueError, match="linking needs a fitted model"):
        evaluate(Model(), Dataset(*given, [*"abab"]), train=None, link=True)
    with pytest.raises(ValueError, match="marks no image as train"):
        evaluate(Model(), Dataset(*given, roles="test"))

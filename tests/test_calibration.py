import numpy as np
import pytest

import selfreid
from selfreid import Model, calibrate, synthetic
from selfreid.identities import Track, cluster
from selfreid.state import state


def tracks(people, seed, width=40):
    """Synthetic vectors: five frames of each person in two cameras, which tilt them differently."""
    rng = np.random.default_rng(seed)
    person, camera, _ = np.indices((people, 2, 5)).reshape(3, -1)
    view = rng.normal(size=(people * 2, width)) * np.repeat([0.1, 1], width // 2)
    frames = 0.3 * rng.normal(size=(len(person), width))
    rows = rng.normal(size=(people, width))[person] + view[person * 2 + camera] + frames
    # A track's id says nothing about its id in the other camera.
    return rows + 3 * camera[:, None], rng.permutation(people * 2)[person * 2 + camera], camera


def rank_one(model, rows, camera):
    e = model.embed(rows[::5], camera=camera[::5])
    return (model.distances(e[::2], e[1::2]).argmin(axis=1) == np.arange(len(e) // 2)).mean()


def test_joining_tracks_teaches_how_cameras_differ():
    model = calibrate(*tracks(80, 0), model=Model(descriptor=None))
    rows, _, camera = tracks(300, 1)
    means_alone = rank_one(Model(descriptor=None), rows - 3 * camera[:, None], camera)
    assert rank_one(model, rows, camera) > means_alone + 0.05
    assert model.report["tracks"] == 160
    assert model.report["tracks_joined"] > 140
    assert state(model).strangers is not None


def test_cameras_that_share_nobody_join_few_tracks():
    rows, ids, camera = tracks(160, 0)
    keep = (np.arange(len(rows)) < len(rows) // 2) == camera
    model = calibrate(rows[keep], ids[keep], camera[keep], model=Model(descriptor=None))
    assert model.report["tracks_joined"] < 0.6 * model.report["tracks"]


def test_a_stream_gives_the_same_model_as_arrays():
    crops, ids, cameras = synthetic.people(6, images=3)
    times = np.arange(len(ids)) / 2
    keywords = {"color": "rgb", "model": Model(dim=16), "thresholds": False}
    whole = calibrate(crops, ids, cameras, times, **keywords)
    batches = ((crops[i : i + 3], ids[i], cameras[i], times[i : i + 3]) for i in range(0, 36, 3))
    assert calibrate(batches, **keywords).fingerprint == whole.fingerprint
    assert whole.cameras == ("0", "1")
    assert not keywords["model"].fitted


def test_the_report_says_what_could_not_be_measured():
    rows, ids, _ = tracks(2, 0)
    unknown = " ".join(
        calibrate(rows, ids, "door", model=Model(descriptor=None)).report["not_measured"]
    )
    assert all(
        part in unknown for part in ("no labels", "between cameras", "no times", "strangers")
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([-1, -1, -1, -1], "a"), "has a track id"),
        (([1, 1, 2, 2], "a", 1.8e12), "milliseconds"),
        (([1, 1, 2, 2],), "needs cameras"),
        (([1, 1, 2, 2], "a", [0, 1, np.nan, 3]), "NaN"),
        ((), "each batch must be"),
    ],
)
def test_bad_tracks_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        calibrate(synthetic.people(2)[0], *arguments, color="rgb")


def test_on_ward_it_beats_camera_means_alone(real_data):
    data = selfreid.Dataset.open(real_data("ward"))
    assert selfreid.evaluate(Model(), data, trials=1, train="tracks", unit="track").rank(1) > 0.91


@pytest.mark.parametrize("cameras", [16, 100])
def test_groups_stay_people_when_most_cameras_share_nobody(cameras):
    rng, people = np.random.default_rng(0), 5 * cameras
    camera = np.ravel([rng.permutation(cameras)[:3] for _ in range(people)]).repeat(3)
    person = np.arange(people).repeat(9)
    rows = rng.normal(size=(people, 64))[person] + 0.4 * rng.normal(size=(len(person), 64))
    ids = rng.permutation(3 * people).repeat(3)
    model = calibrate(rows, ids, camera, person * 60 + camera, model=Model(descriptor=None))
    assert 0.95 * people <= model.report["people"] <= 1.2 * people


@pytest.mark.parametrize("ids", [[1, 1, 1, 1], [1, 2, 3, 4], [1, 1, 2, 2], [1, -1, -1, -1]])
def test_little_evidence_gives_cautious_answers(ids):
    model = calibrate(synthetic.people(2)[0], ids, "a", [0, 1, 50, 51], color="rgb")
    rows = model.embed(synthetic.people(6, 1, seed=1)[0], color="rgb", camera="a")
    tracks = [Track("a", row, 100 * i, 100 * i) for i, row in enumerate(rows)]
    assert len(set(cluster(model, tracks))) >= 5

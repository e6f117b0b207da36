"""Times and paths as evidence. People are synthetic vectors, too noisy for appearance alone."""

import numpy as np
import pytest

import selfreid
from selfreid import Model
from selfreid.evaluation.tracking import matched_rows
from selfreid.identities import Track, cluster
from selfreid.identities.appearance import rarity

CROPS = 3


def street(seed, people=300, error=0.0, timed=True):
    """People walk one way or the other between two cameras, in about 40 s."""
    rng = np.random.default_rng(seed)
    person, camera = np.divmod(np.arange(2 * people), 2)
    way = rng.choice([-1, 1], people)[person]
    start = 8.0 * person + camera * (way * rng.normal(40, 2, len(person)) + error)
    start = start if timed else rng.permutation(start)
    rows = rng.normal(size=(people, 48))[person] + 0.9 * rng.normal(size=(len(person), 48))
    rows = rows.repeat(CROPS, 0) + 0.3 * rng.normal(size=(CROPS * len(person), 48))
    left = (300 + 250 * way[:, None] * np.linspace(-1, 1, CROPS)).ravel()
    boxes = np.column_stack([left, 0 * left, left + 40, 0 * left + 100])
    times = (start[:, None] + np.arange(CROPS)).ravel()
    return rows, person.repeat(CROPS), camera.repeat(CROPS), times, boxes


def calibrated(rows, person, camera, times, boxes):
    tracks = np.random.default_rng(0).permutation(len(rows) // CROPS).repeat(CROPS)
    return selfreid.calibrate(
        rows, tracks, camera, times, boxes=boxes, model=Model(descriptor=None)
    )


def fitted(rows, person, camera, times, boxes):
    return Model(descriptor=None).fit(rows, person, camera, times=times, boxes=boxes)


def idf1(model, site, **rules):
    rows, person, camera, times, boxes = site
    rows = model.embed(rows, camera=camera)
    tracks = [
        Track(camera[i], rows[i : i + CROPS], times[i], times[i + CROPS - 1], boxes[i : i + CROPS])
        for i in range(0, len(rows), CROPS)
    ]
    return matched_rows(person[::CROPS], np.array(cluster(model, tracks, **rules))) / len(tracks)


@pytest.mark.parametrize("learn", [calibrated, fitted])
@pytest.mark.parametrize("error", [0, -40, 7200])
def test_times_are_learned_whatever_the_clocks_say(learn, error, tmp_path):
    site, unseen = street(0, error=error), street(1, error=error)
    learn(*site).save(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    assert idf1(model, unseen) > max(0.9, idf1(learn(*site[:3], None, None), unseen) + 0.05)


def test_the_report_has_each_routes_times_and_places():
    routes = {(r["from"], r["to"]): r for r in calibrated(*street(0)).report["transits"]}
    there, back = routes["0", "1"], routes["1", "0"]
    assert min(there["passed"], back["passed"]) > 110
    assert 35 < there["seconds"][0] < there["seconds"][2] < 41
    assert there["leave"] == back["enter"] == [570, 50]


def test_times_that_say_nothing_do_no_harm():
    site, unseen = street(0, timed=False), street(1, timed=False)
    without = idf1(fitted(*site[:3], None, None), unseen, overlapping=True)
    assert idf1(fitted(*site), unseen, overlapping=True) > without - 0.02


def test_a_given_transit_still_binds():
    transit = {(0, 1): (5000, 6000), (1, 0): (5000, 6000)}
    assert idf1(fitted(*street(0)), street(1), transit=transit) == 0.5


def test_strangers_who_keep_to_the_usual_times_are_seldom_joined():
    model, (rows, *rest) = fitted(*street(0)), street(1)
    rows[rest[1] == 1] = street(2)[0][rest[1] == 1]
    assert idf1(model, (rows, *rest), false_accept=0.05) < 0.5 + 0.05


def test_live_confidence_is_the_share_that_is_right():
    model, (rows, person, camera, times, _) = fitted(*street(0)[:4], None), street(1)
    people, first, answers = selfreid.Identities(model), {}, []
    rows = model.embed(rows, camera=camera)
    for i in np.argsort(times, kind="stable"):
        people.update(rows[i], [i // CROPS], camera=camera[i], time=times[i])
        if i % CROPS == CROPS - 1:
            seen = people.end_track(i // CROPS, camera=camera[i])
            if seen.status == "matched":
                answers.append((seen.confidence, first.get(seen.person) == person[i]))
            first.setdefault(seen.person, person[i])
    confidence, right = np.mean(answers, axis=0)
    assert len(answers) > 200 and abs(confidence - right) < 0.08


def test_rarity_never_overstates_a_normal_tail():
    from scipy.special import log_ndtr

    z = np.linspace(0, 8, 50)
    assert (abs(-log_ndtr(-z) - rarity(z) - 0.04) < 0.0401).all()

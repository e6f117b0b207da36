import sys
import threading
import time
from functools import cache

import numpy as np
import pytest
import staged
from staged import ids, walk

import selfreid
from selfreid import Site, synthetic
from selfreid.site import SiteWarning, study
from selfreid.site.naming import named
from selfreid.synthetic.sites import FPS


@cache
def footage():
    """(time, camera, frame, rows of the tracker's output), in order of time."""
    cameras, shots = synthetic.site(10, cameras=2), []
    for number, camera in enumerate(cameras):
        frames = np.unique(camera.tracks[:, 0])
        for at, frame in zip(frames, camera.frames(frames - 1), strict=True):
            shots.append((at / FPS, number, frame, camera.tracks[camera.tracks[:, 0] == at]))
    return cameras, sorted(shots, key=lambda shot: shot[:2])


def play(site, shots):
    given = set()
    for now, camera, frame, rows in shots:
        known = {"track_ids": rows[:, 1], "camera": camera, "time": now, "color": "rgb"}
        sightings = site.update(frame, rows[:, 2:] - (1, 1, 0, 0), box_format="xywh", **known)
        people = [one.person for one in sightings if one.person]
        assert len(set(people)) == len(people)
        given.update(people)
    return given


@pytest.mark.parametrize("restarted", [False, True])
def test_it_learns_from_nothing_and_every_id_leads_to_todays(tmp_path, restarted):
    """A restart this early loses the crops of half of the people, so some are counted twice."""
    (cameras, shots), given = footage(), set()
    for part in (shots[: len(shots) // 2], shots[len(shots) // 2 :]) if restarted else [shots]:
        with Site(tmp_path / "site.db", learn="inline") as site:
            given |= play(site, part)
    with Site(tmp_path / "site.db") as site:
        assert site.model.fitted and (restarted or abs(site.count() - 10) <= 3)
        today = {site.resolve(person) for person in given}
        assert None not in today and all(site.visits(person) for person in today)
        results = {}
        for number, camera in enumerate(cameras):
            rows, result = camera.tracks, camera.tracks * (1, 0, 1, 1, 1, 1) - (0, 1, 0, 0, 0, 0)
            for person, _, track, start, end in site.visits(camera=number):
                during = (start <= rows[:, 0] / FPS) & (rows[:, 0] / FPS <= end)
                result[during & (rows[:, 1] == track), 1] = person
            results[number] = result, camera.truth
    alone = {n: (one.tracks + np.eye(6)[1] * 100 * n, one.truth) for n, one in enumerate(cameras)}
    assert selfreid.score_tracks(results).idf1 > selfreid.score_tracks(alone).idf1 + (
        0.1 if restarted else 0.4
    )


def test_ids_survive_a_model_that_another_process_has_learned(tmp_path):
    who = {track: track for track in range(6)}
    with Site(tmp_path / "site.db") as site:
        people, start = ids(site, who, 0, 8), time.monotonic()
        while not site.model.fitted and time.monotonic() < start + 120:
            time.sleep(0.02)
        assert site.model.fitted
        assert {tuple(one.person for one in seen) for seen in walk(site, who, 8)} == {(*people,)}
        assert ids(site, {10 + track: track for track in who}, 60) == people


def test_people_who_are_not_in_the_sample_are_carried_to_a_new_model(tmp_path):
    with Site(tmp_path / "site.db", learn="never") as site:
        people = ids(site, {1: 0, 2: 1}, 0, 6)
    with Site(tmp_path / "site.db", learn="never") as site:
        for turn in range(1, 6):
            walk(site, {10 * turn + i: 6 * turn + i for i in range(6)}, 20 * turn)
        site.learn()
        assert site.model.fitted
    with Site(tmp_path / "site.db", learn="never") as site:
        assert ids(site, {1: 1, 2: 0}, 200) == people[::-1]


def test_a_model_of_passers_by_knows_them_again_and_not_strangers(tmp_path):
    with Site(tmp_path / "site.db", learn="never") as site:
        known = [ids(site, {person: person}, 50 * person, 2)[0] for person in range(20)]
        site.learn()
        known = list(map(site.resolve, known))
        later = [ids(site, {99 + i: 12 + i}, 2000 + 50 * i, 2)[0] for i in range(18)]
        assert site.model.fitted and later[:8] == known[12:]
        assert len(set(later[8:]) - set(known)) >= 8


def test_a_good_model_is_not_given_up_for_one_of_a_few_people(tmp_path):
    with Site(tmp_path / "site.db", staged.model(), learn="never") as site:
        walk(site, {track: track for track in range(4)}, 0, 10)
        site.learn()
        assert site.model.fingerprint == staged.model().fingerprint


def test_a_result_that_has_seen_someone_forgotten_is_dropped(tmp_path, monkeypatch):
    begun, forgotten, jobs, plain = threading.Event(), threading.Event(), [], study.study

    def slow(job):
        jobs.append(job)
        begun.set()
        forgotten.wait(60)
        return plain(job)

    monkeypatch.setattr(study, "study", slow)
    with Site(tmp_path / "site.db", staged.model(), learn="never") as site:
        a, b = ids(site, {1: 0, 2: 1}, 0, 6)
        (thread := threading.Thread(target=site.learn)).start()
        begun.wait(60)
        site.forget(a)
        forgotten.set()
        thread.join()
        assert [set(job.person.tolist()) for job in jobs] == [{a, b}, {b}]
        assert {visit.person for visit in site.visits()} == {b}


def test_matching_goes_on_if_it_cannot_learn(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/bin/false")
    with pytest.warns(SiteWarning, match="could not learn"), Site(tmp_path / "site.db") as site:
        people = ids(site, {1: 0, 2: 1}, 0, 6)
        with pytest.raises(ChildProcessError):
            site.learn()
        assert ids(site, {1: 0, 2: 1}, 6) == people


@pytest.mark.filterwarnings("ignore:.*ground truth marks")
def test_a_real_trackers_output_from_nothing(real_data):
    pytest.importorskip("av")
    import live_site

    row = live_site.row(real_data("pets2009") / "tracks" / "frcnn_bytetrack.txt", trials=1)
    given, logged = (float(cell.split()[0]) for cell in row[2:4])
    assert given > 45 and logged > 62  # the tracker alone has 32.6


def test_a_revision_changes_as_few_ids_as_it_can():
    person, group = np.array([[7, 7, 7, 8, 0, 9, 9, 0], [0, 0, 1, 0, 0, 2, 3, 4]])
    counted = np.array([1, 1, 1, 1, 1, 1, 0, 0], bool)
    new, aliases = named(person, np.ones(8), group, counted, lambda: 10)
    assert (new.tolist(), aliases) == ([7, 7, 10, 7, 7, 9, 9, 0], {8: 7})

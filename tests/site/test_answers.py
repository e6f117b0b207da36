"""Answers from files whose visits and vectors the tests make up."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timezone

import numpy as np
import pytest
from logged import Log

from selfreid.site import Answers, Visit, finding


@pytest.fixture
def log(tmp_path):
    with closing(Log(tmp_path / "site?#%.db")) as log:
        yield log


@pytest.fixture
def site(log):
    with Answers(log.path) as site:
        yield site


def test_counts_and_visits_are_those_of_a_plain_search(log, site):
    rng = np.random.default_rng(0)
    rows = [
        (int(rng.integers(1, 150)), "abc"[n % 3], n, start, start + round(rng.lognormal(1, 2.5)))
        for n, start in enumerate(rng.integers(-100, 3000, 400).tolist())
    ]
    log.add(rows)
    log.add([(999, "a", 0, -500, 1e7)], counted=False)
    assert site.span == (min(row[3] for row in rows), max(row[4] for row in rows))

    def plain(camera, start, end):
        return [r for r in rows if camera in (None, r[1]) and r[3] <= end and r[4] >= start]

    for camera in (None, "b", "unknown"):
        for start, end in [(-1e9, 1e9), (7, 7), *np.sort(rng.integers(-200, 9000, (30, 2)))]:
            found = plain(camera, start, end)
            assert site.visits(None, camera, start, end) == sorted(found, key=lambda r: r[3])
            assert site.count(start, end, camera) == len({row[0] for row in found})
        assert site.count(camera=camera) == len({row[0] for row in plain(camera, -1e9, 1e9)})
    for keywords in ({}, {"by_camera": True}, {"camera": "c"}):
        counts = site.counts(end=2999.5, every=250, **keywords)
        assert len(counts) == 13 * (3 if "by_camera" in keywords else 1)
        for start, end, camera, people in counts:
            assert people == len({row[0] for row in plain(camera, start, end - 0.1)})


def test_intervals_share_no_moment_and_keep_to_the_window(log, site):
    log.add([(1, "a", 1, 5, 10), (2, "a", 2, 10, 12), (3, "a", 3, 30, 30)])
    assert [(c.start, c.people) for c in site.counts(every=10)] == [
        (0, 1),
        (10, 2),
        (20, 0),
        (30, 1),
    ]
    assert [c.people for c in site.counts(10, 30, every=10)] == [2, 1]
    assert site.counts(3, 9, every=4) == [(3, 7, None, 1), (7, 9, None, 1)]
    assert site.counts(start=31, every=10) == []
    with pytest.raises(ValueError, match="give longer ones"):
        site.counts(every=1e-6)


def test_a_person_is_found_by_any_id_and_by_scraps_only_if_there_is_no_more(log, site):
    log.add([(1, "a", "007", 0, 1), (2, "b", 7, 2, 3)])
    log.add([(1, "a", 8, 4, 5), (3, "a", 9, 6, 7)], counted=False)
    with log.file.transaction():
        log.file.alias([(2, 1)])
    assert [site.resolve(n) for n in (1, 2, 3, 4, 2**70)] == [1, 1, 3, None, None]
    assert site.visits(2) == site.visits() == [Visit(1, "a", "007", 0, 1), Visit(1, "b", 7, 2, 3)]
    assert (site.visits(3), site.visits(4), site.count()) == ([(3, "a", 9, 6, 7)], [], 1)
    assert site.count(datetime.fromtimestamp(3.5, timezone.utc)) == 0


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"start": 2, "end": 1}, "before"),
        ({"start": "noon"}, "start must be"),
        ({"end": np.nan}, "end must be"),
        ({"person": "1"}, "whole number"),
        ({"camera": ["a", "b"]}, "one label"),
    ],
)
def test_a_bad_question_is_refused(site, keywords, message):
    with pytest.raises(ValueError, match=message):
        site.visits(**keywords)


def test_an_empty_site_has_answers(log, site):
    answers = site.count(), site.visits(), site.counts(every=1), site.find(log.look(1)), site.span
    assert answers == (0, [], [], [], None)


def test_find_names_a_person_or_nobody(log, site):
    log.add([(n % 300 + 1, "a", n, n, n) for n in range(900)])
    (match,) = site.find(log.look(7))
    assert (match.person, match.visits) == (7, site.visits(7)) and match.confidence > 0.9
    assert site.find(log.look(1000)) == []
    nearest = [one.confidence for one in site.find(log.look(1000), k=4, always=True)]
    assert len(nearest) == 4 and nearest == sorted(nearest, reverse=True) and sum(nearest) < 0.1
    between = site.find(log.look(7) + log.look(8))
    assert {one.person for one in between} == {7, 8}
    assert sum(one.confidence for one in between) <= 1
    with pytest.raises(ValueError, match="nothing to find"):
        site.find(0 * log.look(7))


def test_find_follows_the_writer(log, site, monkeypatch):
    monkeypatch.setattr(finding, "_BLOCK", 8 * log.WIDTH)

    def found(person, turn=lambda look: look):
        return [match.person for match in site.find(turn(log.look(person)))]

    log.add([(n, "a", n, n, n) for n in range(1, 31)])
    assert (found(30), found(31)) == ([30], [])
    log.add([(31, "a", 30, 30, 30)], first=30)  # the last visit is revised
    assert (found(30), found(31)) == ([], [31])
    held = [block.looks for block in site._finder._looks._blocks]
    with log.file.transaction():
        log.file.expire(3.5)
        log.file.alias([(9, 10)])
    assert (found(3), found(9), len(site.visits(3))) == ([], [10], 1)
    assert not held[0].any() and held[1].any()

    with log.file.transaction():
        log.file.put_model(log.model, np.eye(log.WIDTH, dtype=np.float32)[::-1])
    log.add([(40, "a", 40, 40, 40)])
    assert (found(5), found(5, np.flip), found(40)) == ([], [5], [40])
    held = [block.looks for block in site._finder._looks._blocks]
    site.release()
    assert not any(looks.any() for looks in held) and found(40) == [40]


def test_threads_ask_while_it_is_written_and_leave_the_wal_free(log, site):
    def ask(_):
        return site.count(), site.find(log.look(1))[0].person

    log.add([(1, "a", 1, 0, 1)])
    with ThreadPoolExecutor(3) as threads:
        answers = threads.map(ask, range(60))
        for n in range(1, 20):
            log.add([(2 * n, "a", n, 0, 1), (2 * n + 1, "b", n, 0, 1)])
        assert all(count % 2 and person == 1 for count, person in answers)
    assert log.file.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
    site.close()
    with pytest.raises(ValueError, match="closed"):
        site.count()


@pytest.mark.parametrize("writable", [True, False])
def test_reading_changes_nothing(log, tmp_path, monkeypatch, writable):
    log.add([(1, "a", 1, 0, 1)])
    log.close()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(os, "access", lambda *_: writable)  # root may write anywhere
    with Answers(log.path) as site:
        assert site.count() == len(site.find(log.look(1))) == 1
        assert writable or list(tmp_path.iterdir()) == list(before)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before

    with Answers(log.path) as site, closing(Log(log.path)) as later:
        later.add([(2, "a", 2, 0, 1)])
        assert site.count() == 2


def test_other_files_are_refused_by_name(log, tmp_path):
    log.close()
    with closing(sqlite3.connect(tmp_path / "other.db")) as db:
        db.execute("CREATE TABLE t (x)")
    (tmp_path / "empty.db").touch()
    (tmp_path / "text.db").write_text("person,camera\n" * 20)
    (tmp_path / "cut.db").write_bytes(log.path.read_bytes()[:5000])
    for name in ("other.db", "empty.db", "text.db", "cut.db", "absent.db", ""):
        with pytest.raises((ValueError, FileNotFoundError), match=str(tmp_path / name)):
            Answers(tmp_path / name)
    assert not (tmp_path / "absent.db").exists()

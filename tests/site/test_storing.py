import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
import staged
from staged import ids, on_disk, walk

import selfreid
from selfreid import Site
from selfreid.site import Answers, SiteWarning, constants, keeper


@pytest.fixture
def path(tmp_path):
    return tmp_path / "site.db"


def opened(path, **keywords):
    return Site(path, staged.model(), learn="never", **keywords)


def looks(path):
    with closing(sqlite3.connect(path)) as db:
        return [look for (look,) in db.execute("SELECT look FROM looks")]


def test_a_restart_keeps_those_in_view_and_those_away(path):
    with opened(path) as site:
        away, (a, b) = ids(site, {1: 0}, 0), ids(site, {2: 1, 3: 2}, 20)
    assert os.listdir(path.parent) == ["site.db"] and path.stat().st_mode & 0o777 == 0o600
    with Site(path, learn="never") as site:
        assert ids(site, {1: 1, 2: 2}, 25) == [a, b]  # the tracker has started again too
        assert ids(site, {7: 0}, 60) == away
        assert (site.count(), len(site.visits())) == (3, 6)


def test_one_writer_and_any_readers(path):
    with opened(path) as site:
        walk(site, {1: 0}, 0)
        with pytest.raises(OSError, match="one writer"):
            Site(path)
        site.count()
        command = [sys.executable, "-m", "selfreid", "visits", path, "--csv"]
        assert b"door" in subprocess.check_output(command)
        walk(site, {2: 1}, 10)
        assert site.count() == 2


def test_a_file_keeps_the_model_that_it_began_with(path):
    opened(path).close()
    with pytest.raises(ValueError, match="began with another model"):
        Site(path, selfreid.Model())
    opened(path).close()


@pytest.mark.parametrize("kind", ["text", "database", "newer", "truncated"])
def test_other_files_are_refused_and_left_as_they_are(path, kind):
    if kind == "text":
        path.write_text("frame,id\n" * 100)
    if kind in ("newer", "truncated"):
        opened(path).close()
    if kind == "truncated":
        os.truncate(path, 20_000)
    if kind in ("database", "newer"):
        with closing(sqlite3.connect(path)) as db:
            db.executescript("CREATE TABLE other (a); PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(ValueError, match={"newer": "newer"}.get(kind, "not a site file")):
        Site(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE looks SET look = x'00'",
        "UPDATE looks SET shape = 5",
        "DELETE FROM cameras",
        "DELETE FROM facts",
        "UPDATE facts SET value = 'text' WHERE name != 'model'",
        "DROP TABLE apart",
    ],
)
def test_a_damaged_file_is_named(path, damage):
    with opened(path) as site:
        walk(site, {1: 0}, 0, 1)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(damage)
    with pytest.raises(ValueError, match=r"site\.db is .*damaged"):
        Site(path)


VICTIM = """
import sys, staged, selfreid
from selfreid.site import constants
constants.STORING = 0.02
site = selfreid.Site(sys.argv[1], learn="never")
for turn in range(10**6):
    who = {2 * turn: turn % 20, 2 * turn + 1: 20 + turn % 20}
    sightings = staged.walk(site, who, float(sys.argv[2]) + 8 * turn)[-1]
    print(*(one.person for one in sightings if one.status == "new"), flush=True)
"""


def test_a_kill_loses_little_and_no_id_is_given_again(path):
    opened(path).close()
    founded, environment = [], os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    for run in range(2):
        command = [sys.executable, "-c", VICTIM, path, str(1e5 * run)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as child:
            first = int(child.stdout.readline().split()[0]) if not run else founded[0]
            with Answers(path) as answers:
                deadline = time.monotonic() + 60
                while not answers.count(start=1e5 * run + 16) and time.monotonic() < deadline:
                    time.sleep(0.01)
            child.kill()
            founded += [first] * (not run) + list(map(int, child.stdout.read().split()))
        with Site(path, learn="never") as site:
            assert site.resolve(first) and site.count(start=1e5 * run)
    assert len(set(founded)) == len(founded)


def test_a_full_disk_is_reported_and_caught_up_with(path):
    with opened(path) as site:
        (known,) = ids(site, {0: 0}, 0)
        site.count()
        db = site._service.keeper.file.db
        db.execute("PRAGMA max_page_count = 1")
        with pytest.warns(SiteWarning, match="full"):
            for turn in range(1, 12):
                walk(site, {10 * turn + lane: 1 + lane for lane in range(6)}, 10 * turn, 1.5)
                site.count()
        assert ids(site, {1: 0}, 200) == [known]
        assert len(site.visits()) < 68
        db.execute("PRAGMA max_page_count = 1000000")
        assert (len(site.visits()), site.count()) == (68, 7)


def test_vectors_go_after_keep_and_visits_stay(path):
    with opened(path, keep=100) as site:
        (person,) = ids(site, {1: 0}, 0)
        site.count()
        (look,) = looks(path)
        for start in (60, 120):
            walk(site, {start: 1}, start)
        assert len(site.visits(person)) == 1
        assert look not in on_disk(path) and len(looks(path)) == 2
        held = site._service.site
        assert held.log.rows["start"].min() == 60
        assert held.sample.crops["time"][held.sample.held()].min() == 60
        assert ids(site, {2: 0}, 130) != [person]


def test_vectors_go_while_no_frames_come(path):
    with opened(path, keep=100) as site:
        walk(site, {1: 0}, 0)
        site._service._arrived -= 200
        assert site.count() == 1 and not looks(path)
        held = site._service.site
        assert not (len(held.sample) or held.linker.every() or held.linker.memory.looks.any())


def test_no_descriptor_reaches_the_disk(path):
    with opened(path) as site:
        walk(site, {1: 0}, 0)
        site.count()
        codes = site._service.site.sample.codes[0]
        assert codes.any() and codes[-200:-100].tobytes() not in on_disk(path)


def test_nothing_leaves_memory_before_the_file_has_it(path, monkeypatch):
    monkeypatch.setattr(constants, "RECENT", 2)
    monkeypatch.setattr(constants, "OLDER", 1)
    monkeypatch.setattr(keeper, "_SLACK", 0)
    with opened(path) as site:
        for turn in range(8):
            walk(site, {turn: 0}, 10 * turn, 1)
        site._service.site.settle()
        site._service.keeper.tidy(idle=0)
        assert len(site.visits()) == 8


def test_memory_is_bounded_and_the_file_has_everything(path, monkeypatch):
    monkeypatch.setattr(constants, "RECENT", 12)
    monkeypatch.setattr(constants, "OLDER", 2)
    monkeypatch.setattr(constants, "CROPS", 64)
    monkeypatch.setattr(keeper, "_SLACK", 4)
    with opened(path) as site:
        people = ids(site, {0: 0, 1: 1}, 0, seconds=40)
        for turn in range(1, 30):
            assert ids(site, {2 * turn: 0, 2 * turn + 1: 1}, 40 + 10 * turn, 2.5) == people
            site.count()
        held = site._service.site
        assert len(held.log.rows) < 30 and len(held.log.tracks) < 30
        assert held.sample.crops["time"][held.sample.held()].min() > 200
        visits = site.visits(people[0])
        assert [visit.track_id for visit in visits] == list(range(0, 60, 2))
        assert np.allclose([visit.end - visit.start for visit in visits], [39.875] + [2.375] * 29)

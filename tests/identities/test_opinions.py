import gc

import networks
import numpy as np
import pytest

import selfreid
from selfreid import Model, synthetic
from selfreid.identities import opinions
from selfreid.io.images import as_crops
from selfreid.site import describing
from selfreid.state import state

PEOPLE = synthetic.people(30, cameras=1)[0]


@pytest.fixture
def model(tmp_path):
    return Model(network=networks.write(tmp_path / "tiny.onnx"))


def followed(model, people, occluded=None, **keywords):
    """The vectors of one track that shows these people, five times a second, and its runs."""
    asking, count = opinions.Opinions(state(model).settings.describer), len(people)
    known = [asking.held(0)] * count, np.arange(count) / 5, occluded or [False] * count
    with pytest.MonkeyPatch.context() as patch:
        counts = networks.count_runs(patch)
        codes, usable = asking.codes(as_crops(PEOPLE[people], color="rgb"), *known, **keywords)
    assert usable.all()
    return codes[:, -networks.WIDTH :], sum(counts)


def test_a_steady_track_is_run_on_few_crops(model):
    assert followed(model, [0] * 100)[1] == opinions.FEW
    assert followed(model, [0] * 100, doubted=[True] * 100)[1] == opinions.MOST
    assert followed(model, [0] * 100, [True] * 100)[1] == 1
    assert followed(model, [0] * 100, [True] * 50 + [False] * 50)[1] == 1 + opinions.FEW


def test_a_track_that_changes_person_does_not_keep_the_vector(model):
    vectors, runs = followed(model, [0] * 20 + [1] * 20)
    assert runs == opinions.FEW + 1
    assert np.array_equal(vectors[20:], followed(model, [1] * 20)[0])
    assert not np.array_equal(vectors[19], vectors[20])


def test_calibrating_runs_few_crops_of_each_track(model, monkeypatch):
    counts, tracks = networks.count_runs(monkeypatch), np.arange(200) // 20
    crops = PEOPLE[tracks] + np.random.default_rng(0).integers(2, size=(200, 128, 64, 3), dtype="B")
    for times in np.arange(200) / 5, None:
        counts.clear()
        learned = selfreid.calibrate(crops, tracks, "c", times, color="rgb", model=model)
        assert sum(counts) == 10 * opinions.FEW and learned.report["crops"] == 200


def crowd(site, frames):
    """Each frame's answers, when 30 people walk in at once."""
    frame = np.hstack(PEOPLE)
    boxes = [[64 * i, 0, 64 * i + 64, 128] for i in range(len(PEOPLE))]
    for number in frames:
        given = {"track_ids": range(len(PEOPLE)), "camera": "c", "time": number / 25}
        yield site.update(frame, boxes, color="rgb", **given)


def test_a_site_keeps_to_its_budget_when_a_crowd_walks_in(model, tmp_path, monkeypatch):
    counts, spent = networks.count_runs(monkeypatch), []
    with selfreid.Site(tmp_path / "site.db", model, learn="never") as site:
        for answers in crowd(site, range(150)):
            assert "unusable" not in {one.status for one in answers}
            spent.append(sum(counts))
            counts.clear()
    assert max(spent) == describing.BUDGET and sum(spent) <= len(PEOPLE) * opinions.MOST
    assert len({one.person for one in answers} - {None}) == len(PEOPLE)


def test_a_site_learns_with_a_network_and_reopens_after_it_has_moved(tmp_path):
    (tmp_path / "old").mkdir()
    path, file = networks.write(tmp_path / "old" / "n.onnx", seed=7), tmp_path / "site.db"
    with selfreid.Site(file, Model(network=path)) as site:
        first = list(crowd(site, range(100)))[-1]
        site.learn()
        assert site.model.fitted
    moved = path.rename(tmp_path / "old" / "moved.onnx")
    del site
    gc.collect()
    with pytest.raises(ValueError, match=r"site\.db needs the network n\.onnx"):
        selfreid.Site(file, learn="never")
    with selfreid.Site(file, Model(network=moved), learn="never") as site:
        again = list(crowd(site, range(100, 200)))[-1]
        assert site.find(PEOPLE[3], color="rgb", camera="c")[0].person == again[3].person
        assert [one.person for one in again] == [site.resolve(one.person) for one in first]

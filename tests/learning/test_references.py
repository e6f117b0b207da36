import numpy as np
import pytest

import selfreid
from selfreid import Model, synthetic
from selfreid.embedding.linkage import directions
from selfreid.learning.references import choose_references


def crops_of(people, crops=6, width=256, seed=0):
    """Each person's direction, each crop's person, and the crops."""
    rng = np.random.default_rng(seed)
    looks, person = rng.normal(size=(people, width)), np.repeat(np.arange(people), crops)
    embedded = looks[person] + rng.normal(0, 0.3, (len(person), width))
    return directions(looks), person, directions(embedded)


@pytest.mark.parametrize("people", [2, 3, 5, 6, 7, 40])
@pytest.mark.parametrize("split", [False, True])
def test_no_reference_is_one_persons_even_if_they_were_taken_for_several(people, split):
    looks, person, embedded = crops_of(people)
    references, _ = choose_references(np.arange(len(person)) if split else person, embedded, 0)
    assert np.abs(directions(references) @ looks.T).max() < 0.7


def test_no_sum_of_references_parts_a_person_from_their_group():
    looks, person, embedded = crops_of(40)
    span = np.linalg.qr(choose_references(person, embedded, 0)[0].T)[0]
    assert np.linalg.norm(looks @ span, axis=1).max() < 0.8  # a third of the square, and chance


def test_a_crowd_of_lookalikes_is_still_corrected_for():
    looks, person, embedded = crops_of(60)
    embedded[person < 30] = directions(embedded[person < 30] + 0.7 * looks[0])
    nearness = choose_references(person, embedded, 0)[0] @ looks[0]
    assert np.count_nonzero(nearness > 0.6) >= 8


def stored_rows(model, folder):
    model.save(folder / "model.npz")
    return np.load(folder / "model.npz")["space_references"]


def test_a_tiny_site_still_embeds_and_stores_nobody(tmp_path):
    crops, ids, cameras = synthetic.people(3, images=2)
    model = Model().fit(crops, ids, cameras, color="rgb")
    e = model.embed(crops, color="rgb", camera=cameras)
    assert np.abs(e @ stored_rows(model, tmp_path).T).max() < 0.1
    assert (ids[model.distances(e, e).argmin(axis=1)] == ids).all()


def test_wards_people_cannot_pick_out_a_row_of_their_own(real_data, tmp_path):
    data = selfreid.Dataset.open(real_data("ward") / "manifest.csv")
    paths, people = np.array(data.paths), np.unique(data.ids)[::2]
    learned, unseen = data.cameras != data.cameras[-1], data.cameras == data.cameras[-1]
    rows = learned & np.isin(data.ids, people)
    model = selfreid.calibrate(
        list(paths[rows]), data.ids[rows], data.cameras[rows], thresholds=False
    )

    def means(seen):
        crops = (list(paths[seen & (data.ids == person)]) for person in people)
        return directions(np.array([model.embed(c, camera=None).mean(axis=0) for c in crops]))

    references = stored_rows(model, tmp_path)
    owner = (references @ means(learned).T).argmax(axis=1)
    picked = (means(unseen) @ references.T).argmax(axis=1)
    assert np.mean(owner[picked] == np.arange(len(people))) < 0.4

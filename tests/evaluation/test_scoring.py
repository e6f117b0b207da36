import numpy as np
import pytest

from reference import score as reference
from selfreid import score
from selfreid.evaluation import scoring


@pytest.fixture
def case():
    rng = np.random.default_rng(0)
    ids, cameras = rng.integers(40, size=150), rng.integers(3, size=150)
    return rng.random((50, 100), np.float32), ids[:50], ids[50:], cameras[:50], cameras[50:]


def assert_matches(result, case):
    cmc, mean_ap, skipped = reference.score(*case)
    np.testing.assert_allclose(result.cmc, cmc)
    assert (result.mean_ap, result.skipped) == (pytest.approx(mean_ap), skipped)


def test_matches_the_usual_method_in_any_number_of_parts(case, monkeypatch):
    assert_matches(score(*case), case)
    monkeypatch.setattr(scoring, "_CHUNK_DISTANCES", 700)
    assert_matches(score(*case, workers=2), case)


def test_labels_and_matrices_of_any_type_agree(case):
    distances, probe_ids, gallery_ids, probe_cameras, gallery_cameras = case
    result = score(
        np.asfortranarray(distances, np.float64),
        probe_ids.astype(float),
        [str(person) for person in gallery_ids],
        probe_cameras.astype(np.uint8),
        gallery_cameras.tolist(),
    )
    assert_matches(result, case)


def test_a_miss_then_a_hit_has_half_the_precision():
    result = score([[1, 2]], ["ann"], ["bob", "ann"])
    assert (result.mean_ap, result.rank(1), result.rank(2), result.rank(20)) == (0.5, 0, 1, 1)


def test_ties_never_favour_the_true_match():
    assert score(np.zeros((3, 3)), [0, 1, 2], [0, 1, 2]).cmc.tolist() == [0, 0, 1]


def test_doubles_are_not_rounded_into_ties():
    assert score([[1.0, 1.0 + 1e-12]], [0], [0, 1]).rank(1) == 1


def test_probes_without_a_match_are_skipped_and_counted():
    result = score([[0, 1], [0, 1], [0, 1]], [0, 7, 1], [0, 1], ["a", "a", "b"], "b")
    assert (result.probes, result.skipped, result.rank(1)) == (1, 2, 1)


def test_the_same_camera_rule_drops_only_the_probes_own_person():
    result = score([[1, 2, 3]], [0], [0, 1, 0], ["a"], ["a", "a", "b"])
    assert result.cmc.tolist() == [0, 1, 1]


def test_one_camera_names_the_rule_and_how_to_turn_it_off():
    with pytest.raises(ValueError, match=r"same-camera rule.*leave out the cameras"):
        score(np.eye(2), [0, 1], [0, 1], "door", "door")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, np.nan]], [0], [0, 1]), "NaN"),
        (([0, 1], [0], [0, 1]), "matrix"),
        ((np.empty((1, 0)), [0], []), "matrix"),
        (([[0, 1]], [0, 1], [0]), "probe_ids must be"),
        (([[0, 1]], [5], [0, 1]), "no probe's id"),
        (([[0, 1]], [0], [0, 1], ["a"]), "both probe_cameras and gallery_cameras"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        score(*arguments)

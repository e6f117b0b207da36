import numpy as np
import pytest

from selfreid import Model, synthetic
from selfreid.learning.default import hold_out, prepare
from selfreid.learning.pieces import Pieces
from selfreid.learning.reduction import reduce
from selfreid.learning.span import Span
from selfreid.learning.training_set import gather
from selfreid.state import state


def vectors(people, width, rank=None):
    rng, ids = np.random.default_rng(0), np.arange(people).repeat(3)
    rows = rng.normal(size=(people, width))[ids] + rng.normal(size=(len(ids), width))
    rows[:, rank or width :] = 0
    return gather(None, rows, ids, np.arange(len(ids)) % 3, None, 0)


def crops(people):
    return gather(state(Model()).settings.describer, *synthetic.people(people), "rgb", 0)


@pytest.mark.parametrize("training", [crops(5), vectors(6, 700), vectors(6, 700, rank=4)])
def test_a_span_keeps_the_inner_products_of_rows_and_pieces(training):
    weights, which = training.centring(per_camera=True)
    means = training.combined(weights)
    rows, pieces = training.values(slice(None)) - means[which], Pieces(training, means, which)
    span = Span(rows, pieces)
    given = np.vstack([rows, pieces.matrix()])
    added = span.pieces.shape[1] - span.rows.shape[1]
    found = np.vstack([np.pad(span.rows, ((0, 0), (0, added))), span.pieces])
    gram = given @ given.T
    np.testing.assert_allclose(found @ found.T, gram, atol=1e-4 * gram.max())
    np.testing.assert_allclose(given @ span.lift(found.T.copy()), gram, atol=1e-3 * gram.max())


@pytest.mark.parametrize(("width", "with_pieces"), [(20, False), (200, False), (2000, True)])
def test_the_lifted_matrix_does_to_rows_what_the_matrix_does_to_coordinates(width, with_pieces):
    training = vectors(20, width)
    reduced = reduce(training, with_pieces)
    matrix = np.vstack([reduced.y[:4].T, np.zeros((reduced.pieces.shape[1] - len(reduced.y.T), 4))])
    raw = training.values(slice(None)) @ reduced.lift(matrix.astype(np.float32))
    weights, which = training.centring(per_camera=True)
    found, expected = raw - (weights @ raw)[which], reduced.y @ reduced.y[:4].T
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=5e-3)


@pytest.mark.parametrize("people", [24, 60])  # the second reuses the ridge search's metrics
def test_a_fold_is_embedded_as_by_a_model_that_never_saw_it(people):
    pixels, ids, cameras = synthetic.people(people)
    model = Model(dim=32)
    reduced, tuning = prepare(crops(people), state(model).settings)
    rows, _, embedded = hold_out(reduced, state(model).settings, tuning)[0]
    model.fit(pixels[~rows], ids[~rows], cameras[~rows], color="rgb", thresholds=False)
    unseen = model.embed(pixels[rows], color="rgb", camera=cameras[rows])
    same = ids[rows, None] == ids[rows]
    ours, theirs = embedded @ embedded.T, unseen @ unseen.T
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.95
    assert ours[same].mean() == pytest.approx(theirs[same].mean(), abs=0.03)

import numpy as np
import pytest
from embeddings import case
from timing import reading

from reference import distance as reference
from selfreid.state import state


@pytest.mark.parametrize("probes", [1, 256])
@pytest.mark.parametrize(("source", "dim"), [("paper", 100), ("random", 96), ("random", 256)])
def test_distances(race, source, dim, probes):
    model, gallery, p = case(source, dim, 10_000, probes)
    kind = "the paper's model" if source == "paper" else f"cosine in {dim}"
    race(
        f"distances, {probes} x 10,000, {kind}",
        lambda: model.distances(p, gallery),
        {"NumPy": lambda: reference.distances(state(model).space, p, gallery)},
    )


@pytest.mark.parametrize(("probes", "count"), [(1, 100), (20, 20), (100, 1000)])
@pytest.mark.parametrize("source", ["paper", "random"])
def test_few_rows(race, source, probes, count):
    model, gallery, p = case(source, 100, count, probes)
    kind = "the paper's model" if source == "paper" else "cosine in 100"
    race(
        f"distances, {probes} x {count:,}, {kind}",
        lambda: model.distances(p, gallery),
        {"NumPy": lambda: reference.distances(state(model).space, p, gallery)},
    )


@pytest.mark.parametrize("probes", [1, 256])
def test_default_model_on_a_new_gallery(race, probes):
    """The gallery turns over on each call, so every row's bias is paid for."""
    model, gallery, p = case("real", 96, 10_000, probes)
    galleries = [gallery, gallery[::-1].copy()]
    race(
        f"distances, {probes} x 10,000 new rows, default model",
        lambda: galleries.reverse() or model.distances(p, galleries[0]),
        {"NumPy": lambda: reference.distances(state(model).space, p, gallery)},
    )


def test_default_model_on_the_same_gallery(race):
    """Both sides reuse the biases, once they have seen that the rows are the same."""
    model, gallery, p = case("real", 96, 10_000, 1)
    last, bias = gallery.copy(), model.bias(gallery)

    def remembered():
        known = bias if np.array_equal(gallery, last) else None
        return reference.distances(state(model).space, p, gallery, known)

    race(
        "distances, 1 x 10,000 rows seen before, default model",
        lambda: model.distances(p, gallery),
        {"NumPy": remembered},
    )


@pytest.mark.parametrize("count", [1, 1000])
@pytest.mark.parametrize("dim", [96, 256])
def test_bias(race, dim, count):
    model, rows, _ = case("real", dim, count, 0)
    race(
        f"bias, {count:,} real rows of {dim}, {len(state(model).space.references):,} references",
        lambda: model.bias(rows),
        {"NumPy": lambda: reference.bias(state(model).space, rows)},
    )


@pytest.mark.parametrize("probes", [1, 256])
def test_limit(against_limit, multiply_add, probes):
    model, gallery, p = case("random", 256, 10_000, probes)
    if probes == 1:
        limit = reading(gallery.nbytes), "reading the rows"
    else:
        limit = probes * np.size(gallery) * multiply_add, "float multiply-adds"
    against_limit(
        f"distances, {probes} x 10,000 of 256", lambda: model.distances(p, gallery), *limit
    )

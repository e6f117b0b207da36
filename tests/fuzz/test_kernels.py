"""No arguments crash a kernel. Good calls are recorded from the library, and then changed.

Run this under .ci/sanitizers to see reads and writes out of bounds that happen not to crash.
"""

import copy
import inspect
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from fuzz import mutations

from selfreid import Gallery, Identities, Model, _kernels, score, synthetic
from selfreid.embedding.projection import Projection
from selfreid.identities import Track, cluster

KERNELS = sorted({stub.stem for stub in Path(_kernels.__file__).parent.glob("*.pyi")} - {"cpu"})
FUNCTIONS = [
    (kernel, name)
    for kernel in KERNELS
    for name, value in vars(_kernels.load(kernel)).items()
    if inspect.isbuiltin(value) and value.__module__ == _kernels.load(kernel).__name__
    if not name.startswith("__")  # Cython's own, for pickle
]
# A RuntimeWarning is NumPy's, on casting NaN to an index, which is then out of range.
REFUSALS = (ValueError, TypeError, OverflowError, KeyError, BufferError, MemoryError)
REFUSALS += (RuntimeWarning,)


def is_refusal(error):
    """The checked build's "Out of bounds" is not one: there the release build would stray."""
    if isinstance(error, IndexError):
        return "out of bounds" not in str(error).lower()
    return isinstance(error, REFUSALS)


def use_every_kernel(folder):
    crops, ids, cameras = synthetic.people(12)
    vectors = np.random.default_rng(0).normal(size=(24, 6)).astype(np.float32)
    for model in (Model(), Model(descriptor="cells")):
        model.describe(crops[:1, ::9, ::9], color="rgb")
        model.embed([crops[0, :5, :3]], color="bgr")
        model.embed(crops[0, :20, :30], [[2.5, 3, 12, 19]], color="rgb")
    codes = np.arange(5 * 21, dtype=np.uint8).reshape(5, 21)
    Projection.quantised([vectors[:21]])(codes)
    for count in (1, 5):
        Projection.packed(vectors[:21])(codes[:count])
    Projection.compact(vectors[:6])(vectors)
    Projection.sketch(21, 8, (16, 5), (1, 2))(codes)
    layout = np.array([16, 5]), np.ones(2, np.float32)
    _kernels.project.scaled(codes, *layout, np.empty(codes.shape, np.float32))
    for keywords in ({}, {"learner": "lfda", "categories": 2}):
        model = Model(descriptor=None, dim=4, **keywords).fit(vectors, ids, cameras)
        rows = model.embed(vectors, camera=cameras)
        score(model.distances(rows[:5], rows), ids[:5], ids, cameras[:5], cameras)
        gallery = Gallery(model)
        gallery.add(rows, ids.astype(str))
        gallery.save(folder / "people.npz")
        Gallery.load(folder / "people.npz", model)
        people = Identities(model, max_distance=1)
        for time in range(12):
            boxes = [[0, 0, 9, 9], [8, 0, 20, 9]]
            people.update(rows[:2], [time // 6, 2], camera=0, time=time, boxes=boxes)
        cluster(model, [Track(0, rows[:2], time, time) for time in (0, 9)], max_distance=1)
    Model().adapt(crops[:3], color="rgb", camera=0)
    crops, ids, cameras = synthetic.people(20)
    Model(dim=32).fit(crops, ids, cameras, color="rgb").embed(crops[:2], color="rgb", camera=0)


@pytest.fixture(scope="module")
def good_calls(tmp_path_factory):
    """The smallest few calls that the library makes to each function."""
    calls = defaultdict(dict)

    def recording(function, key):
        def record(*args):
            shapes = tuple(a.shape for a in args if isinstance(a, np.ndarray))
            calls[key].setdefault((sum(map(np.prod, shapes)), shapes), copy.deepcopy(args))
            return function(*args)

        return record

    with pytest.MonkeyPatch.context() as patch:
        for kernel, name in FUNCTIONS:
            module = _kernels.load(kernel)
            patch.setattr(module, name, recording(getattr(module, name), (kernel, name)))
        use_every_kernel(tmp_path_factory.mktemp("kernels"))
    return {
        key: [found[size] for size in sorted(found)[:8] if size[0] < min(found)[0] + 2000]
        for key, found in calls.items()
    }


def changed(rng, args):
    args = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
    shapes = [a.shape for a in args if isinstance(a, np.ndarray)]
    if shapes and rng.random() < 0.3:  # one length in every array, to get past the checks of shape
        old = rng.choice(rng.choice(shapes))
        new = mutations.near(rng, old)
        args = [mutations.relengthed(arg, old, new) for arg in args]
    for _ in range(rng.choice((0, 1, 1, 1, 2))):
        at = rng.randrange(len(args))
        args[at] = mutations.of_value(rng, args[at])
    return args


@pytest.mark.parametrize(("kernel", "name"), FUNCTIONS)
def test_functions(fuzz, good_calls, level, kernel, name):
    function, calls = getattr(_kernels.load(kernel, level), name), good_calls[kernel, name]

    def attempt(rng):
        if function(*changed(rng, rng.choice(calls))) is False:
            raise ValueError("a refusal, given as a result")

    fuzz(attempt, is_refusal)


def test_the_index_in_any_order_of_calls(fuzz, level):
    scan = _kernels.load("scan", level)
    pool = np.random.default_rng(0).normal(size=(80, 130)).astype(np.float32)

    def attempt(rng):
        width, categories = rng.choice((1, 3, 8, 33)), rng.choice((0, 0, 2))
        form, capacity = (width, categories, rng.random() < 0.5, 0.5), rng.choice((1, 33, 80))
        if rng.random() < 0.1:
            form = mutations.of_value(rng, form)
        index = scan.Index(form, rng.choice((0, -1, 2**62)) if rng.random() < 0.02 else capacity)
        if index.dim > pool.shape[1]:
            return
        rows = pool[: rng.randint(1, capacity), : index.dim].copy()
        if categories:
            rows[:, -1] = 1
        probes, count, part = rows[:5], len(rows), rng.randint(0, categories)
        index.owners[:count] = np.arange(count) // 5 * rng.choice((1, -1))
        calls = [
            (index.write, rows, rng.choice((None, np.zeros(count, np.float32))), 0),
            (index.search, probes, rng.choice((1, count)), count, part, rng.choice((1, 2, 5))),
            (index.search, probes, 1, count, part, 2.0, np.arange(count, dtype=np.int32) // 2),
            (scan.Index, form, count, rows.copy()),
            (index.erase, count - 1),
        ]
        for call, *args in calls[: rng.choice((0, 1, 1, 1))] + rng.choices(calls, k=5):
            try:
                call(*(changed(rng, args) if rng.random() < 0.4 else args))
            except Exception as error:
                if not is_refusal(error):
                    raise
        assert len(index.rows) == index.capacity <= len(index.bias)

    fuzz(attempt, is_refusal)

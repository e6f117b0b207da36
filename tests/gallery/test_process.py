import copy
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from spaces import draw, model_of

from selfreid import Gallery, Model, _kernels, synthetic
from selfreid.embedding.space import Space
from selfreid.gallery.keys import KeyTable
from selfreid.io import storage

SPACE = Space(64, unit=True)
ROWS = draw(SPACE, 8000, np.random.default_rng(0))


@pytest.fixture
def gallery():
    gallery = Gallery(model_of(SPACE))
    gallery.add(ROWS, np.arange(len(ROWS)))
    return gallery


def same(hits, expected):
    return all(map(np.array_equal, hits, expected))


@contextmanager
def churning(gallery):
    """Another thread adds and removes two keys together, which are the nearest to -ROWS[0]."""
    stop = threading.Event()

    def churn():
        while not stop.is_set():
            gallery.add(np.tile(-ROWS[0], (600, 1)), ["left", "right"] * 300)
            gallery.remove(["left", "right"])

    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(churn)
        try:
            yield
        finally:
            stop.set()
        done.result()


def test_threads_see_each_change_whole_or_not_at_all(gallery):
    probes = np.r_[-ROWS[:1], ROWS[:1].repeat(40, 0)]
    before = gallery.search(probes, 2)

    def search(turn):
        count = (1, len(probes))[turn % 2]
        hits = gallery.search(probes[:count], 2, workers=1 + turn % 3 // 2)
        assert hits.keys[0].tolist() in (["left", "right"], before.keys[0].tolist())
        assert same([part[1:] for part in hits], [part[1:count] for part in before])

    with churning(gallery), ThreadPoolExecutor(4) as pool:
        list(pool.map(search, range(300)))


def test_no_row_is_lost_when_threads_add_one_at_a_time_amid_rebuilds():
    gallery = Gallery(model_of(SPACE))

    def enrol(first):
        for key in range(first, 3000, 3):
            gallery.add(ROWS[key], key)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with churning(gallery), ThreadPoolExecutor(3) as pool:
            list(pool.map(enrol, range(3)))
    finally:
        sys.setswitchinterval(interval)
    assert gallery.entries == 3000
    assert gallery.search(ROWS[:3000], 1).keys.ravel().tolist() == list(range(3000))


def test_an_earlier_save_never_replaces_a_later_one(gallery, tmp_path, monkeypatch):
    write, copied = storage.write, threading.Event()

    def slow_at_first(*args):
        if not copied.is_set():
            copied.set()
            time.sleep(0.2)
        write(*args)

    monkeypatch.setattr(storage, "write", slow_at_first)
    with ThreadPoolExecutor(1) as pool:
        earlier = pool.submit(gallery.save, tmp_path / "people.npz")
        copied.wait()
        gallery.remove(7)
        gallery.save(tmp_path / "people.npz")
        earlier.result()
    assert 7 not in Gallery.load(tmp_path / "people.npz", gallery.model)


@pytest.mark.parametrize(
    "twin", [copy.copy, copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))]
)
def test_a_copy_has_its_own_entries(gallery, twin):
    gallery.add(ROWS[:2], "ann")
    expected, other = gallery.search(ROWS[:9]), twin(gallery)
    assert same(other.search(ROWS[:9]), expected)
    other.remove([0, "ann"])
    other.add(ROWS[5], "bo")
    assert same(gallery.search(ROWS[:9]), expected)
    assert len(twin(Gallery(Model(descriptor=None)))) == 0


@pytest.mark.parametrize("kind", ["crops", "vectors"])
def test_a_pickled_gallery_and_model_work_at_another_cpu_level(kind, tmp_path):
    given, ids, _ = synthetic.people(24)
    model = Model() if kind == "crops" else Model(descriptor=None)
    given = given if kind == "crops" else given[:, ::16, 32].reshape(len(ids), -1)
    rows = model.fit(given, ids, color="rgb", thresholds=False).embed(given, color="rgb")
    gallery = Gallery(model)
    gallery.add(rows, range(len(rows)))
    (path := tmp_path / "gallery").write_bytes(pickle.dumps((gallery, given, rows)))
    assert b"_kernels" not in path.read_bytes()
    script = f"""if True:
        import pickle
        g, given, rows = pickle.load(open({str(path)!r}, "rb"))
        again = g.model.embed(given, color="rgb")
        print(abs(again - rows).max() < 0.01, *g.search(again, 1).keys.flat)
    """
    found = run(script, SELFREID_CPU=_kernels.LEVELS[0]).split()
    assert found == ["True", *map(str, gallery.search(rows, 1).keys.flat)]


def test_ctrl_c_among_the_keys_leaves_the_table_as_it_was():
    class Interrupting(int):
        def __hash__(self):
            raise KeyboardInterrupt

    table = KeyTable(np.zeros(9, np.int32))
    table.extend(["ann", "ann"])
    with pytest.raises(KeyboardInterrupt):
        table.extend(["ann", "bo", Interrupting()])
    assert (table.used, table.live, table.entries(["ann", "bo"])) == (2, 2, ([0, 1], 1))


def test_ctrl_c_during_remove_finishes_it(gallery, monkeypatch):
    def interrupted(*args):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(KeyTable, "discard", interrupted)
    with pytest.raises(KeyboardInterrupt):
        gallery.remove([0, 1])
    assert (len(gallery), gallery.entries, 0 in gallery) == (7998, 7998, False)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_amid_searches_and_changes_carries_on(gallery):
    probes = ROWS[:300]
    expected = gallery.search(probes, 1, workers=2)
    with churning(gallery), ThreadPoolExecutor(1) as pool:
        for _ in range(5):
            pool.submit(gallery.search, probes)
            time.sleep(0.001)
            if not (child := os.fork()):
                try:
                    signal.signal(signal.SIGALRM, signal.SIG_DFL)
                    signal.alarm(30)
                    gallery.add(-ROWS[0], "child")
                    os._exit(not same(gallery.search(probes, 1, workers=2), expected))
                finally:
                    os._exit(2)
            assert os.waitpid(child, 0)[1] == 0


def test_a_default_search_runs_on_the_calling_thread(gallery):
    process, thread = time.process_time(), time.thread_time()
    gallery.search(ROWS)
    assert time.thread_time() - thread > 0.5 * (time.process_time() - process)


def test_ctrl_c_during_add_enrols_nothing(gallery, monkeypatch):
    def interrupted(job, count, chunk):
        job(0, count // 2)
        raise KeyboardInterrupt

    gallery.add(ROWS[:50], "grows the index, so that the next rows are written into it")
    expected = gallery.search(-ROWS[:5])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("selfreid.gallery.entries.in_chunks", interrupted)
        gallery.add(-ROWS[:1000], "late")
    assert same(gallery.search(-ROWS[:5]), expected)
    gallery.add(-ROWS[4], "next")
    assert gallery.search(-ROWS[4], 1).keys.tolist() == [["next"]]


def run(script, **environment):
    prelude = (
        "import numpy as np, selfreid; g = selfreid.Gallery(selfreid.Model(descriptor=None))\n"
    )
    command = [sys.executable, "-c", prelude + script]
    return subprocess.check_output(command, env={**os.environ, **environment}, text=True)


def test_a_file_from_one_cpu_is_searched_on_the_plainest(tmp_path):
    path = str(tmp_path / "people.npz")
    run(f"g.add(np.eye(40), range(40)); g.save({path!r})")
    script = f"print(*g.load({path!r}, g.model).search(np.eye(40), 1).keys.flat)"
    assert run(script, SELFREID_CPU=_kernels.LEVELS[0]).split() == [str(n) for n in range(40)]


@pytest.mark.resources
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_at_most_one_and_a_half_times_the_rows():
    script = """if True:
        import resource
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
        rows, count = np.ones((1000, 192), np.float32), 400_000
        before = resident()
        for start in range(0, count, 1000):
            g.add(rows, np.arange(start, start + 1000))
        print((resident() - before) / (count * 192 * 4))
    """
    assert 1 < float(run(script)) <= 1.5

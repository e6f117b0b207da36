import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from spaces import model_of

import selfreid
from selfreid import Gallery
from selfreid.embedding.space import Space
from selfreid.io import storage

COSINE = selfreid.Model(descriptor=None)
ROWS = np.random.default_rng(0).standard_normal((3, 16), np.float32)


@pytest.fixture
def saved(tmp_path):
    gallery = Gallery(COSINE)
    gallery.add(ROWS, ["ann", "a removed person", 7])
    gallery.save(tmp_path / "people.npz")
    return tmp_path / "people.npz"


def test_what_was_removed_is_gone_from_the_next_save(saved):
    gallery = Gallery.load(saved, COSINE)
    assert ROWS[1].tobytes() in saved.read_bytes()
    gallery.remove("a removed person")
    gallery.save(saved)
    assert ROWS[1, :2].tobytes() not in saved.read_bytes()
    assert b"removed person" not in saved.read_bytes()
    assert Gallery.load(saved, COSINE).search(ROWS[::2], 1).keys.tolist() == [["ann"], [7]]


def test_the_width_is_kept_once_it_is_known(saved):
    gallery = Gallery.load(saved, COSINE)
    gallery.remove(list(gallery))
    gallery.save(saved)
    with pytest.raises(ValueError, match=r"\(n, 16\)"):
        Gallery.load(saved, COSINE).add(np.eye(3), 1)
    Gallery(COSINE).save(saved)
    assert Gallery.load(saved, COSINE).add(np.eye(3), 1).all()


def test_a_wrong_file_is_refused_with_the_reason(saved, monkeypatch):
    gallery = Gallery.load(saved, COSINE)
    with pytest.raises(ValueError, match="another model"):
        Gallery.load(saved, model_of(Space(16, unit=True)))
    saved.write_bytes(saved.read_bytes()[:-40])
    with pytest.raises(ValueError, match="truncated"):
        Gallery.load(saved, COSINE)
    storage.write(saved, "model", COSINE.fingerprint, {}, {})
    with pytest.raises(ValueError, match="wrong kind"):
        Gallery.load(saved, COSINE)
    with monkeypatch.context() as future:
        future.setattr(storage, "FORMAT_VERSION", 99)
        gallery.save(saved)
    with pytest.raises(ValueError, match="newer"):
        Gallery.load(saved, COSINE)


@pytest.mark.parametrize(
    ("keys", "rows"),
    [([1, 2], ROWS), ([1, 2, None], ROWS), ([1, 2, 3], 0 * ROWS), ([1, 2, 3], ROWS * 1e20)],
)
def test_a_file_that_save_could_not_have_written_is_refused(saved, keys, rows):
    arrays = {"rows": rows, "bias": np.zeros(3, np.float32)}
    storage.write(saved, "gallery", COSINE.fingerprint, {"keys": keys, "dim": 16}, arrays)
    with pytest.raises(ValueError, match="damaged"):
        Gallery.load(saved, COSINE)


def test_a_full_disk_leaves_the_previous_file(saved):
    """The kernel refuses the write part-way, as it does on a full disk, by a limit on file size."""
    gallery, before = Gallery(COSINE), saved.read_bytes()
    gallery.add(np.ones((50_000, 16)), 1)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"people\.npz"):
            gallery.save(saved)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert saved.read_bytes() == before
    assert os.listdir(saved.parent) == [saved.name]


def test_a_kill_during_save_leaves_the_previous_file(saved):
    script = """if True:
        import sys, numpy, selfreid
        gallery = selfreid.Gallery(selfreid.Model(descriptor=None))
        gallery.add(numpy.ones((100_000, 256), numpy.float32), 1)
        gallery.save(sys.argv[1])
    """
    with subprocess.Popen([sys.executable, "-c", script, saved]) as child:
        while child.poll() is None and not any(p.stat().st_size for p in saved.parent.glob(".*")):
            time.sleep(0.001)
        child.kill()
    assert child.returncode == -signal.SIGKILL
    assert list(Gallery.load(saved, COSINE)) == ["ann", "a removed person", 7]

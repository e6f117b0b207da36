"""Ctrl-C is heard within a second, and leaves no half-written file.

Python hears a signal only between calls into compiled code. So a timer signals all through each
job, and the longest silence, in CPU time, is the longest that Ctrl-C could have waited.
SELFREID_SCALE multiplies the sizes.
"""

import gc
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import filmed
import numpy as np
import pytest

import on_disk
from selfreid import Gallery, Identities, Model, calibrate, score, synthetic
from selfreid.cli import main
from selfreid.identities import Track, cluster
from selfreid.io.recordings import mot

pytestmark = pytest.mark.resources
SCALE = int(os.environ.get("SELFREID_SCALE", 1))


@contextmanager
def signalled(handler, after, every=0):
    before = signal.signal(signal.SIGPROF, handler)
    signal.setitimer(signal.ITIMER_PROF, after, every)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def assert_listens(job, *args, **keywords):
    heard = [(time.process_time(), "")]

    def hear(_, frame):
        heard.append((time.process_time(), f"{frame.f_code.co_filename}:{frame.f_lineno}"))

    with signalled(hear, 0.02, 0.02):
        result = job(*args, **keywords)
    times, places = zip(*heard, (time.process_time(), "the end"), strict=True)
    silences = np.diff(times)
    longest = f"{job.__name__}: {silences.max():.2f} s at {places[silences.argmax() + 1]}"
    print(longest)
    assert silences.max() < 1, longest
    return result


def vectors(count, width=128):
    return np.random.default_rng(count).standard_normal((count, width), np.float32)


def test_describing_embedding_and_adapting():
    crop, model = synthetic.people(1)[0][0], Model()
    crops = np.broadcast_to(crop, (3000 * SCALE, *crop.shape))
    assert_listens(model.describe, crops[: len(crops) // 4], color="rgb")
    assert_listens(model.embed, crops, color="rgb")
    assert_listens(model.adapt, crops, color="rgb", camera="door")
    frame = np.zeros((2160, 3840, 3), np.uint8)
    assert_listens(model.embed, frame, [[0, 0, 3840, 2160]] * 40, color="rgb", camera="door")


def test_learning():
    crops, ids, cameras = synthetic.people(20 * SCALE, images=2)
    assert_listens(Model().fit, crops, ids, cameras, color="rgb")
    assert_listens(Model.preset("paper").fit, crops, ids, cameras, color="rgb")
    assert_listens(calibrate, crops, ids, cameras, color="rgb")


def test_searching_and_scoring(tmp_path):
    model, rows, probes = Model(descriptor=None), vectors(50_000 * SCALE), vectors(200)
    gallery, ids = Gallery(model), np.arange(len(rows))
    distances = assert_listens(model.distances, probes, rows)
    assert_listens(score, distances, ids[:200], ids % 200)
    assert_listens(gallery.add, rows, ids)
    assert_listens(gallery.search, probes, k=1000)
    assert_listens(gallery.save, tmp_path / "people.npz")
    assert_listens(Gallery.load, tmp_path / "people.npz", model)
    assert_listens(gallery.remove, ids[::2])


def test_linking(tmp_path):
    model = Model(descriptor=None)
    rows = model.embed(vectors(1000 * SCALE, 16))
    tracks = [Track(n % 3, row, n, n + 0.5) for n, row in enumerate(rows)]
    assert_listens(cluster, model, tracks, max_distance=0.8)
    people = Identities(model, max_distance=0.8, patience=0.01)
    for now in range(4):
        assert_listens(people.update, rows[::5], range(len(rows) // 5), camera=0, time=now)
    (path := tmp_path / "tracks.txt").write_text(
        "".join(f"{n // 9 + 1},{n % 9},5,5,9,20\n" for n in range(30_000 * SCALE))
    )
    assert_listens(mot.read, path)


@pytest.fixture
def commands(tmp_path, tmp_path_factory, monkeypatch):
    """Commands that write into the current folder, which is empty."""
    site, data = filmed.calibrated_site(tmp_path_factory), on_disk.people(tmp_path / "data", 60)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    door = ["--camera", "door", site / "door.mp4", site / "door.txt"]
    words = [
        ["demo"],
        ["evaluate", data],
        ["fit", data, "-o", "site.npz"],
        ["search", tmp_path / "data" / "p0", "--gallery", data, "--save-gallery", "people.npz"],
        ["calibrate", *door, "-o", "site.npz"],
        ["link", *door, "--model", site / "site.npz", "-o", ".", "--picture", "people.png"],
    ]
    return {command[0]: list(map(str, command)) for command in words}


@pytest.mark.parametrize("name", ["demo", "evaluate", "fit", "search", "calibrate", "link"])
def test_an_interrupted_command_stops_quietly(commands, capsys, name):
    gc.collect()  # Python drops an interrupt that lands in a finaliser of earlier tests' garbage
    callbacks, gc.callbacks[:] = gc.callbacks[:], []  # or in the one that Hypothesis has added
    start = time.process_time()
    try:
        with signalled(signal.default_int_handler, 0.01):
            status = main(commands[name])
    finally:
        gc.callbacks[:] = callbacks
    assert (status, capsys.readouterr().out) == (130, "")
    assert time.process_time() - start < 1
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("name", ["demo", "fit", "search", "calibrate", "link"])
def test_an_interrupt_while_writing_leaves_nothing(commands, monkeypatch, name):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert main(commands[name]) == 130
    finally:
        signal.signal(signal.SIGINT, before)
    assert not list(Path().iterdir())


def test_ctrl_c_from_outside_stops_a_command(commands):
    script = "import signal, sys; from selfreid.cli import main, calibrate; "
    script += "signal.signal(signal.SIGINT, signal.default_int_handler); "
    script += "print(flush=True); sys.exit(main())"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, *commands["calibrate"]], **pipes) as child:
        child.stdout.readline()
        time.sleep(0.3)
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=60) == (b"", b"")
    assert child.returncode == 130
    assert not list(Path().iterdir())

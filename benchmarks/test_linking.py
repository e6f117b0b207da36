"""Linking: a live frame, a recording, and the whole command on real footage."""

import os
import subprocess
import sys
from itertools import count

import av
import link_scale
import numpy as np
import pytest
import scenes
from scipy.cluster import hierarchy
from scipy.optimize import linear_sum_assignment
from test_embedding import DIM, network, numpy_embed
from unseen import DATA

import selfreid
from selfreid import synthetic
from selfreid.identities import Track, cluster

FPS, LIFE = 25, 150  # frames of a track


def test_a_frame(race):
    """The peers only match each frame's vectors with the last frame's."""
    model = selfreid.Model(dim=DIM).fit(*synthetic.people(300), color="rgb", progress=False)
    (frame, boxes), people, frames = scenes.frame(), selfreid.Identities(model), count()
    given = {"boxes": boxes, "camera": 0}

    def ours():
        for now in (next(frames) for _ in range(LIFE)):
            ids = np.arange(20) + 20 * ((now + 7 * np.arange(20)) // LIFE)
            people.update(model.embed(frame, color="bgr", **given), ids, time=now / FPS, **given)

    def plain():
        for _ in range(LIFE):
            rows = numpy_embed(scenes.cut(frame, boxes))
            linear_sum_assignment(rows @ rows.T, maximize=True)

    race(f"`embed` and `update`, {LIFE} frames of 20 boxes", ours, {"NumPy": plain})


@pytest.mark.parametrize("tracks", [300, 10_000])
def test_cluster(race, tracks):
    """The peer knows nothing of times, and is given its threshold."""
    rows, ids, cameras, times = link_scale.site(tracks, 0, np.random.default_rng(0))
    model = selfreid.calibrate(rows, ids, cameras, times, model=selfreid.Model(descriptor=None))
    rows = model.embed(rows, camera=cameras).reshape(tracks, 3, -1)
    given = list(map(Track, cameras[::3], rows, times[::3], times[2::3]))

    def plain():
        means = rows.mean(axis=1)
        distances = (1 - means @ means.T)[~np.tri(tracks, dtype=bool)]
        return hierarchy.fcluster(hierarchy.average(distances), 0.7, "distance")

    race(f"`cluster`, {tracks:,} tracks", lambda: cluster(model, given), {"NumPy": plain})


def test_link(race, tmp_path):
    """Real footage. The peers only decode it and embed every box, with no start-up."""
    folder = DATA / "pets2009"
    if not folder.is_dir():
        pytest.skip("needs the real data set pets2009")
    files = folder / "video.mp4", folder / "tracks" / "frcnn_bytetrack.txt"
    rows = np.loadtxt(files[1], delimiter=",")
    edges = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]).clip(0)

    def crops():
        with av.open(files[0]) as video:
            video.streams.video[0].thread_count = 1
            for number, frame in enumerate(video.decode(video=0), 1):
                yield scenes.cut(frame.to_ndarray(format="bgr24"), edges[rows[:, 0] == number])

    def osnet():
        waiting = []
        for some in crops():
            waiting += some
            if len(waiting) >= 16:  # whole batches, in case the network's size is fixed
                network()(waiting[:16], 1)
                del waiting[:16]

    peers, goal = {"NumPy": lambda: [numpy_embed(some) for some in crops() if some]}, {}
    if "SELFREID_ONNX" in os.environ:
        peers["OSNet"], goal = osnet, {"target": 5, "against": "OSNet"}
    command = [sys.executable, "-m", "selfreid", "link", "--camera", "c", *files, "-o", tmp_path]
    race("`link`, PETS2009 and ByteTrack", lambda: subprocess.check_output(command), peers, **goal)

"""Linking and adapting: beside peers, beside `embed`, and over a long run. People are synthetic."""

import copy
import itertools
import os
import time
from pathlib import Path

import numpy as np
import pytest
import scenes
import timing
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.cluster import AgglomerativeClustering

import selfreid
from reference import bands, linking
from selfreid import synthetic
from selfreid.embedding import linkage
from selfreid.identities import Track, cluster
from selfreid.io import storage
from selfreid.state import state

BOXES, FPS, REMEMBERED = 20, 25, 2000
LIFE = 60  # frames of a track, so that every third frame ends one track and decides another


@pytest.fixture(scope="module")
def model():
    return selfreid.Model().fit(*synthetic.people(16, 3, 2), color="rgb")


def strangers(model, count, seed=0):
    rows = np.random.default_rng(seed).normal(size=(count, model.dim)).astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def remembering(model, views, count=REMEMBERED):
    people, rows = selfreid.Identities(model, max_people=count, ttl=1e9), strangers(model, count)
    for view in range(views):
        for first in range(0, count, 100):
            for frame in range(3):
                some, when = slice(first, first + 100), -2000 + 200 * view + first / 10 + frame
                people.update(rows[some], range(count)[some], camera=view, time=when)
    assert len(people) == count
    return people


def tracks_in(frame, boxes=BOXES):
    return (frame + np.arange(boxes) * LIFE // boxes) // LIFE * boxes + np.arange(boxes)


@pytest.mark.parametrize(
    ("boxes", "count"), [(1, 10), (1, 10_000), (20, 100), (20, 2000), (100, 200), (100, 10_000)]
)
def test_update(race, model, boxes, count):
    """Half of the tracks are of someone who is remembered."""
    looks = np.vstack([strangers(model, count), strangers(model, count, seed=1)])
    looks = np.random.default_rng(0).permutation(looks)
    period = 10 * LIFE
    tracks = [tracks_in(frame, boxes) % (10 * boxes) for frame in range(period)]
    noise = 0.3 * strangers(model, 7 * boxes, seed=2).reshape(7, boxes, -1)
    rows = [linking.unit(looks[ids % len(looks)] + noise[i % 7]) for i, ids in enumerate(tracks)]

    def playing(update):
        frames = itertools.count()

        def play():
            for frame in itertools.islice(frames, LIFE):
                update(rows[frame % period], tracks[frame % period], frame / FPS)

        return play

    people, known = remembering(model, 1, count), strangers(model, count)
    race(
        f"update, {LIFE} frames of {boxes} row{'s' * (boxes > 1)}, {count:,} people",
        playing(lambda rows, tracks, time: people.update(rows, tracks, camera=0, time=time)),
        {
            "NumPy + SciPy, once a track": playing(linking.Tracks(known).update),
            "NumPy + SciPy, every frame": playing(linking.People(known).update),
        },
    )


@pytest.mark.parametrize("count", [10, 10_000])
def test_end_track_merge_and_forget(race, model, count):
    """These undo each other, so they are timed as one round that can be repeated."""
    people, peer = remembering(model, 1, count), linking.Tracks(strangers(model, count))
    rows, tracks, clock = strangers(model, 2, seed=1), np.array([1, 2]), itertools.count()

    def ours():
        people.update(rows, tracks, camera=0, time=next(clock))
        keep, other = (people.end_track(track, camera=0).person for track in (1, 2))
        people.merge(keep, other)
        people.forget(keep)

    def theirs():
        peer.update(rows, tracks, next(clock))
        keep, other = (peer.end_track(track) for track in (1, 2))
        peer.merge(keep, other)
        peer.forget(keep)

    race(f"end_track twice, merge and forget, {count:,} people", ours, {"NumPy + SciPy": theirs})


@pytest.mark.parametrize("count", [100, 10_000])
@pytest.mark.parametrize("call", ["save", "load"])
def test_files(race, model, tmp_path, call, count):
    people, peer = remembering(model, 1, count), linking.People(strangers(model, count))
    ours, theirs = tmp_path / "ours.npz", tmp_path / "theirs.npz"
    people.save(ours)
    peer.save(theirs)
    calls = {
        "save": (lambda: people.save(ours), lambda: peer.save(theirs)),
        "load": (lambda: selfreid.Identities.load(ours, model), lambda: peer.load(theirs)),
    }[call]
    race(f"Identities {call}, {count:,} people", calls[0], {"NumPy": calls[1]})


@pytest.mark.parametrize("count", [100, 10_000])
@pytest.mark.parametrize("call", ["save", "load"])
def test_files_against_their_input_and_output(against_limit, model, tmp_path, call, count):
    """All of the peer's time is input and output. This is the share of ours that is."""
    people, path = remembering(model, 1, count), tmp_path / "people.npz"
    people.save(path)
    arrays = linking.People.load(path)
    del arrays["header"]
    ours, least = {
        "save": (
            lambda: people.save(path),
            lambda: storage.write(path, "identities", "", {}, arrays),
        ),
        "load": (
            lambda: selfreid.Identities.load(path, model),
            lambda: storage.Stored(path, "identities"),
        ),
    }[call]
    bound = {"save": "writing and syncing", "load": "reading and checksumming"}[call]
    work = f"Identities {call}, {count:,} people"
    against_limit(work, ours, timing.seconds(least), f"{bound} its arrays")


@pytest.mark.parametrize(("count", "tracked"), [(1, True), (BOXES, True), (BOXES, False)])
def test_adapt(race, benchmark, model, count, tracked):
    """The peer keeps a plain running mean, which one person who lingers would take over."""
    model, (frame, boxes) = copy.copy(model), scenes.frame()
    model.adapt(synthetic.people(100, 1, seed=2)[0], color="rgb", camera=0)
    boxes, tracks = boxes[:count], np.arange(count) if tracked else None
    matrix = np.ones((state(model).settings.describer.width, model.dim), np.float32)
    mean = np.zeros(model.dim, np.float32)

    def ours():
        model.adapt(frame, boxes, color="rgb", camera=0, track_ids=tracks)

    def theirs():
        codes = bands.codes(
            scenes.opencv_planes(scenes.cut(frame, boxes), state(model).settings.describer.size)
        )
        mean[:] += 0.01 * (codes.mean(axis=0, dtype=np.float32) @ matrix - mean)

    work = f"{count} box{'es' * (count > 1)} {'with' if tracked else 'without'} track ids"
    race(f"adapt, {work}", ours, {"OpenCV + NumPy": theirs})
    embed = timing.seconds(lambda: model.embed(frame, boxes, color="rgb", camera=0))
    result = f"{timing.seconds(ours) / embed:.2f}x the time of `embed`"
    benchmark.extra_info.update(live=f"`adapt`, {work}", result=result)
    print(result)


def visits(model, count):
    """Four tracks of each person, with ten rows each."""
    looks = strangers(model, count // 4)[np.arange(count) % (count // 4)]
    looks += 0.2 * strangers(model, count, seed=1)
    noise = 0.2 * strangers(model, 10, seed=2)
    return [Track(i % 3, look + noise, 10 * i, 10 * i + 5) for i, look in enumerate(looks)]


@pytest.mark.parametrize("count", [40, 400, 4000])
def test_cluster(race, model, count):
    tracks = visits(model, count)

    def distances():
        looks = linking.unit(np.array([track.embeddings.sum(axis=0) for track in tracks]))
        return np.maximum(1 - looks @ looks.T, 0)

    def scipy():
        tree = hierarchy.linkage(squareform(distances(), checks=False), "average")
        return hierarchy.fcluster(tree, 0.5, "distance")

    learner = AgglomerativeClustering(
        None, metric="precomputed", linkage="average", distance_threshold=0.5
    )
    assert max(cluster(model, tracks)) == max(scipy()) == count // 4
    race(
        f"cluster, {count:,} tracks",
        lambda: cluster(model, tracks),
        {"NumPy + SciPy": scipy, "scikit-learn": lambda: learner.fit(distances())},
    )


@pytest.mark.parametrize("count", [40, 400])
def test_cluster_against_its_arithmetic(against_limit, model, count):
    """The peers check no row and take no bias."""
    tracks = visits(model, count)
    rows = np.vstack([track.embeddings for track in tracks])
    owners = np.arange(len(rows)) // len(tracks[0].embeddings)

    def arithmetic():
        looks = linkage.directions(
            linkage.track_sums(state(model).space.check(rows), owners, count)
        )
        bias = linkage.track_bias(state(model).space, looks)
        linkage.track_distances(looks[: count // 2], bias[: count // 2], looks, bias)

    bound = "checking and summing the rows, the biases, and each pair's distance"
    work, least = f"cluster, {count:,} tracks", timing.seconds(arithmetic)
    against_limit(work, lambda: cluster(model, tracks), least, bound)


def frame_times(model, views):
    """Microseconds of `embed` and of `update`, (2, frames). Every replay does the same work."""
    crops = synthetic.people(200, 1, seed=1)[0].repeat(2, 1).repeat(2, 2)
    corners = np.array([(180 * (i % 10), 500 * (i // 10)) for i in range(BOXES)])
    boxes = np.hstack([corners, corners + np.array([128, 256])]).astype(np.float32)
    pixels, people = np.zeros((1080, 1920, 3), np.uint8), remembering(model, views)
    seconds = []
    for frame in range(1000):
        tracks = tracks_in(frame)
        for (left, top), track in zip(corners, tracks, strict=True):
            pixels[top : top + 256, left : left + 128] = crops[track % len(crops)]
        start = time.perf_counter()
        rows = model.embed(pixels, boxes, color="rgb", camera=0)
        embedded = time.perf_counter()
        people.update(rows, tracks, camera=0, time=frame / FPS, boxes=boxes)
        seconds.append((embedded - start, time.perf_counter() - embedded))
    assert len(people) == REMEMBERED
    return 1e6 * np.array(seconds).T


@pytest.mark.parametrize("views", [1, 3])
def test_embed_and_update_against_embed_alone(model, views, benchmark):
    """Each frame's quickest of three replays leaves out the machine's own stalls, and not ours."""
    replays = np.array([frame_times(model, views) for _ in range(3)])
    (embed, update), quickest = np.hstack(replays), replays.min(axis=0)
    ratio = np.percentile(embed + update, 99) / np.median(embed)
    steady = np.percentile(quickest.sum(axis=0), 99) / np.median(quickest[0])
    record(
        benchmark,
        f"`embed` + `update`, 20 boxes, 2,000 people of {views} view{'s' * (views > 1)}",
        f"99th percentile {ratio:.2f}x the median of `embed` (target 1.5x"
        f"{', **missed**' * int(ratio > 1.5)}), and {steady:.2f}x by each frame's quickest of "
        f"three replays. Medians: `embed` {np.median(embed):.0f} µs, "
        f"`update` {np.median(update):.0f} µs. 99th percentiles: `embed` "
        f"{np.percentile(embed, 99):.0f} µs, `update` {np.percentile(update, 99):.0f} µs",
    )


def test_a_million_updates(model, benchmark):
    """A million rows; with SELFREID_LONG=1, a million frames."""
    frames = 1_000_000 // (1 if os.environ.get("SELFREID_LONG") else BOXES)
    people, rows = remembering(model, 1), strangers(model, 10_007, seed=1)
    fifths, seconds = [], np.ones(frames // 5)
    for fifth in range(5):
        for frame in range(fifth * len(seconds), (fifth + 1) * len(seconds)):
            tracks = tracks_in(frame)
            some = rows[tracks % len(rows)]
            start = time.perf_counter()
            people.update(some, tracks, camera=0, time=frame / FPS)
            seconds[frame % len(seconds)] = time.perf_counter() - start
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        megabytes = pages * os.sysconf("SC_PAGE_SIZE") / 1e6
        fifths.append(f"{1e6 * seconds.mean():.0f} µs, {megabytes:.0f} MB")
    record(benchmark, f"{frames:,} updates of 20 rows, in fifths", "; ".join(fifths))
    assert len(people) == REMEMBERED


def test_clustering_20000_tracks(model, benchmark):
    tracks = visits(model, 20_000)
    start = time.perf_counter()
    assert max(cluster(model, tracks)) == 5000
    record(benchmark, "`cluster`, 20,000 tracks", f"{time.perf_counter() - start:.1f} s")


def record(benchmark, live, result):
    benchmark.extra_info.update(live=live, result=result)
    benchmark.pedantic(print, (f"\n{live}: {result}",))

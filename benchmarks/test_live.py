"""The latency of `Identities` beside `embed`, and over a long run. People here are synthetic."""

import os
import time
from pathlib import Path

import numpy as np
import pytest

import selfreid
from selfreid import synthetic
from selfreid.identities import Track, cluster

BOXES, FPS, REMEMBERED = 20, 25, 2000
LIFE = 60  # frames of a track, so that every third frame ends one track and decides another


@pytest.fixture(scope="module")
def model():
    return selfreid.Model().fit(*synthetic.people(16, 3, 2), color="rgb")


def strangers(model, count, seed=0):
    rows = np.random.default_rng(seed).normal(size=(count, model.dim)).astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def remembering(model, views):
    people, rows = selfreid.Identities(model, max_people=REMEMBERED), strangers(model, REMEMBERED)
    for view in range(views):
        for first in range(0, REMEMBERED, 100):
            for frame in range(3):
                some, when = slice(first, first + 100), -900 + 200 * view + first / 10 + frame
                people.update(rows[some], range(REMEMBERED)[some], camera=view, time=when)
    assert len(people) == REMEMBERED
    return people


def tracks_in(frame):
    return (frame + np.arange(BOXES) * (LIFE // BOXES)) // LIFE * BOXES + np.arange(BOXES)


@pytest.mark.parametrize("views", [1, 3])
def test_embed_and_update_against_embed_alone(model, views, benchmark):
    crops = synthetic.people(200, 1, seed=1)[0].repeat(2, 1).repeat(2, 2)
    corners = np.array([(180 * (i % 10), 500 * (i // 10)) for i in range(BOXES)])
    boxes = np.hstack([corners, corners + np.array([128, 256])]).astype(np.float32)
    pixels, people = np.zeros((1080, 1920, 3), np.uint8), remembering(model, views)
    seconds = []
    for frame in range(1500):
        tracks = tracks_in(frame)
        for (left, top), track in zip(corners, tracks, strict=True):
            pixels[top : top + 256, left : left + 128] = crops[track % len(crops)]
        start = time.perf_counter()
        rows = model.embed(pixels, boxes, color="rgb", camera=0)
        embedded = time.perf_counter()
        people.update(rows, tracks, camera=0, time=frame / FPS, boxes=boxes)
        seconds.append((embedded - start, time.perf_counter() - embedded))
    embed, update = 1e6 * np.array(seconds).T
    ratio = np.percentile(embed + update, 99) / np.median(embed)
    record(
        benchmark,
        f"`embed` + `update`, 20 boxes, 2,000 people of {views} view{'s' * (views > 1)}",
        f"99th percentile {ratio:.2f}x the median of `embed` (target 1.5x"
        f"{', **missed**' * int(ratio > 1.5)}). Medians: `embed` {np.median(embed):.0f} µs, "
        f"`update` {np.median(update):.0f} µs. 99th percentiles: `embed` "
        f"{np.percentile(embed, 99):.0f} µs, `update` {np.percentile(update, 99):.0f} µs",
    )
    assert len(people) == REMEMBERED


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
    rows = strangers(model, 5000)[np.arange(20_000) % 5000] + 0.2 * strangers(model, 20_000, 1)
    tracks = [Track(i % 3, row, 10 * i, 10 * i + 5) for i, row in enumerate(rows)]
    start = time.perf_counter()
    assert max(cluster(model, tracks)) == 5000
    record(benchmark, "`cluster`, 20,000 tracks", f"{time.perf_counter() - start:.1f} s")


def record(benchmark, live, result):
    benchmark.extra_info.update(live=live, result=result)
    benchmark.pedantic(print, (f"\n{live}: {result}",))

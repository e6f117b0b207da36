"""Side-by-side timing: each benchmark races selfreid against its peers in one run."""

import os
import statistics
import time
from pathlib import Path

import numpy as np
import pytest
import timing
from threadpoolctl import threadpool_limits

DATA = Path(os.environ.get("SELFREID_DATA", Path(__file__).parents[2] / "shared" / "data"))
RACES = []


def _seconds(call, repeats):
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


@pytest.fixture
def race(benchmark):
    """`race(work, ours, {peer's name: call}, target=2)` records the ratio to the fastest peer.

    Contestants take turns, so that a noisy neighbour slows all alike, and medians are compared.
    """

    def run(work, ours, peers, target=2, threads=1):
        calls = {"selfreid": ours, **peers}
        for call in calls.values():
            call()  # loads each library, so that its threads can be limited
        with threadpool_limits(threads):
            once = {"selfreid": benchmark.pedantic(_seconds, (ours, 1))}
            once |= {name: _seconds(call, 1) for name, call in peers.items()}
            repeats = {name: max(1, int(0.02 / seconds)) for name, seconds in once.items()}
            times, rounds = [], 7 if sum(once.values()) < 0.3 else 3
            if min(once.values()) > 0.1:  # long enough for the first timing to count
                times, rounds = [once], 2
            for _ in range(rounds):
                times.append({name: _seconds(call, repeats[name]) for name, call in calls.items()})
        medians = {name: statistics.median(row[name] for row in times) for name in calls}
        peer = min(peers, key=medians.get)
        ratio = medians[peer] / medians["selfreid"]
        result = {"work": work, "seconds": medians, "peer": peer, "ratio": ratio, "target": target}
        benchmark.extra_info.update(result)
        RACES.append(result)
        return ratio

    return run


@pytest.fixture(scope="module")
def multiply_add():
    """Seconds for one float32 multiply-add."""
    square = np.ones((768, 768), np.float32)
    with threadpool_limits(1):
        return timing.seconds(lambda: square @ square) / 768**3


@pytest.fixture
def against_limit(benchmark, capsys):
    def record(kernel, call, least, bound):
        took = timing.seconds(call)
        benchmark.pedantic(call)
        benchmark.extra_info.update(kernel=kernel, took=took, least=least, bound=bound)
        with capsys.disabled():
            print(f"\n{kernel:<44}{1e6 * took:9.1f} us, {least / took:4.0%} of the limit: {bound}")

    return record


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("against the fastest peer")
    for row in RACES:
        ours, theirs = (1e6 * row["seconds"][name] for name in ("selfreid", row["peer"]))
        verdict = "" if row["ratio"] >= row["target"] else "  MISSED"
        terminalreporter.line(
            f"{row['work']:<64} {ours:11.1f} us  {row['peer']:>22} {theirs:11.1f} us"
            f"  {row['ratio']:6.1f}x (target {row['target']}x){verdict}"
        )

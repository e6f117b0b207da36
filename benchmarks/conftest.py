"""Side-by-side timing: each benchmark races selfreid against its peers in one run."""

import os
import statistics
import time
from pathlib import Path

import pytest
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
    """`race(work, ours, {peer's name: call}, target=None)` records each contestant's time.

    One peer should have "NumPy" in its name. `target` is a ratio to the fastest peer, or to the one
    named by `against`. Contestants take turns, so that a noisy neighbour slows all alike, and
    medians are compared.
    """

    def run(work, ours, peers, target=None, threads=1, against=None):
        calls = {"selfreid": ours, **peers}
        first = {name: _seconds(call, 1) for name, call in calls.items()}  # loads each library
        with threadpool_limits(threads):
            once = {"selfreid": benchmark.pedantic(_seconds, (ours, 1))}
            once |= {name: _seconds(call, 1) for name, call in peers.items()}
            repeats = {name: max(1, int(0.02 / seconds)) for name, seconds in once.items()}
            times, rounds = [], 15 if sum(once.values()) < 0.1 else 5
            if sum(first.values()) > 1:  # long enough for the first timing to count
                times, rounds = [once], 2
            for _ in range(rounds):
                times.append({name: _seconds(call, repeats[name]) for name, call in calls.items()})
        medians = {name: statistics.median(row[name] for row in times) for name in calls}
        peer = against or min(peers, key=medians.get)
        ratio = medians[peer] / medians["selfreid"]
        result = {"work": work, "seconds": medians, "peer": peer, "ratio": ratio, "target": target}
        benchmark.extra_info.update(result)
        RACES.append(result)
        return ratio

    return run


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("against the peers")
    for row in RACES:
        ours, theirs = (1e6 * row["seconds"][name] for name in ("selfreid", row["peer"]))
        verdict = f" (target {row['target']}x)" if row["target"] else ""
        verdict += "  MISSED" * (row["ratio"] < (row["target"] or 0))
        terminalreporter.line(
            f"{row['work']:<48} {ours:11.1f} us  {row['peer']:>14} {theirs:11.1f} us"
            f"  {row['ratio']:6.1f}x{verdict}"
        )

"""What a `Site` costs: a frame, its slowest frames while it learns, a week, and being killed.

The people are synthetic.
"""

import argparse
import os
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from itertools import count, islice
from pathlib import Path

import numpy as np
from PIL import Image
from unseen import print_table

import selfreid
from selfreid import synthetic
from selfreid.site import Answers

FPS, BOXES, SIZE, POSES = 25, 20, (100, 250), 3
DAY = 86400


def crowd(seconds, people=240, seed=1):
    """Endless 1080p frames of 20 people, whose tracks last so long: (time, frame, boxes, ids)."""
    drawn = synthetic.people(people, cameras=1, images=POSES, seed=seed)[0]
    figures = np.array([Image.fromarray(crop).resize(SIZE) for crop in drawn])
    frame, lanes, life = np.zeros((1080, 1920, 3), np.uint8), np.arange(BOXES), int(seconds * FPS)
    for number in count():
        turn, age = np.divmod(number + lanes * life // BOXES, life)
        ids = lanes + BOXES * turn
        corners = np.column_stack([190 * (lanes // 2), 540 * (lanes % 2)])
        corners += np.outer(age / life, (80, 280)).astype(int)
        for track, (left, top) in zip(ids, corners, strict=True):
            figure = figures[track % people * POSES + number // 4 % POSES]
            frame[top : top + SIZE[1], left : left + SIZE[0]] = figure
        yield number / FPS, frame, np.float32(np.hstack([corners, corners + SIZE])), ids


def timed(call, *given, **keywords):
    start = time.perf_counter()
    call(*given, **keywords)
    return time.perf_counter() - start


def update(site, now, frame, boxes, ids):
    return timed(site.update, frame, boxes, track_ids=ids, camera=0, time=now, color="bgr")


def frames(folder, args):
    """`update` and `embed` take turns at three seconds of frames. Storing follows each."""
    model = selfreid.Model().fit(*synthetic.people(300), color="rgb", progress=False)
    rows = []
    for life in (6, 60):
        scenes, spent = (crowd(life), crowd(life)), np.zeros((args.seconds // 3 + 10, 3))
        with selfreid.Site(folder / f"{life}.db", model, learn="never") as site:
            for turn in spent:
                turn[0] = sum(update(site, *shown) for shown in islice(scenes[0], 3 * FPS))
                turn[1] -= time.process_time()
                site.resolve(0)  # which stores first. No frame waits for the disk
                turn[1] += time.process_time()
                for _, frame, boxes, _ in islice(scenes[1], 3 * FPS):
                    turn[2] += timed(model.embed, frame, boxes, color="bgr", camera=0)
        updating, storing, embedding = 1e6 * spent[10:].mean(axis=0) / (3 * FPS)
        both = updating + storing
        cells = (f"{one:.0f} µs" for one in (updating, storing, embedding))
        rows.append([f"{life} s", *cells, f"{embedding / both:.1f}x", f"{1e6 / FPS / both:.0f}"])
    header = ["Tracks last", "`update`", "Storing", "`embed`", "Ratio", "Cameras to a core"]
    print_table(header, rows)


def latency(folder, args):
    """From nothing, at four times the camera's pace, so that it is nearly always learning."""
    spent, start = [], time.monotonic()
    with selfreid.Site(folder / "learning.db") as site:
        models, learning = set(), 0
        for shown in islice(crowd(6), 4 * FPS * args.seconds):
            time.sleep(max(start + shown[0] / 4 - time.monotonic(), 0))
            spent.append(update(site, *shown))
            models.add(site.model.fingerprint)
            learning += bool(children())
    cells = [f"{1e3 * one:.2f} ms" for one in np.quantile(spent, [0.5, 0.99, 0.999, 1])]
    header = ["Frames", "With its process alive", "Models", "Median", "99%", "99.9%", "Most"]
    print_table(header, [[len(spent), learning, len(models), *cells]])


def children():
    tasks = Path("/proc/self/task").glob("*/children")
    return [pid for task in tasks for pid in task.read_text().split()]


def resident():
    """Of this process and its children together, in MB."""
    total = 0
    for pid in ["self", *children()]:
        try:
            total += int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        except OSError:
            continue
    return total * resource.getpagesize() / 1e6


def week(folder, args):
    """Each visitor passes four of 16 cameras, and each track is given as two crops."""
    drawn = synthetic.people(300, cameras=1, images=2, seed=2)[0][:, ::2, ::2]
    rng, peak, done, rows = np.random.default_rng(0), [0.0], threading.Event(), []
    walks = args.tracks // 4

    def watch():
        while not done.wait(0.1):
            peak[0] = max(peak[0], resident())

    threading.Thread(target=watch, daemon=True).start()
    with selfreid.Site(folder / "week.db") as site:
        for day in range(args.days):
            outfits, first = rng.integers(300, size=(walks, 2)), rng.integers(13, size=walks)
            walk, leg = np.divmod(np.arange(4 * walks), 4)
            starts = DAY * (day + rng.random(walks))[walk] + 20 * leg + rng.normal(0, 2, len(leg))
            spent = np.zeros((len(leg), 2))
            for number, at in enumerate(np.argsort(starts).tolist()):
                top, bottom = (drawn[2 * one : 2 * one + 2] for one in outfits[walk[at]])
                given = {"track_ids": [day * len(leg) + number], "color": "rgb"}
                given["camera"] = int(first[walk[at]] + leg[at])
                for i, crop in enumerate(np.concatenate([top[:, :32], bottom[:, 32:]], axis=1)):
                    spent[number, i] = timed(site.update, crop, time=starts[at] + i / 2, **given)
            cells = [f"{1e3 * one:.2f} ms" for one in (spent.mean(), np.quantile(spent, 0.999))]
            size = (folder / "week.db").stat().st_size / 1e6
            rows.append([day + 1, *cells, f"{peak[0]:.0f} MB", f"{size:.0f} MB"])
            print(*rows[-1], file=sys.stderr)
            peak[0] = 0
    done.set()
    print_table(["Day", "Mean `update`", "99.9%", "Peak memory, both processes", "File"], rows)


def victim(path, run):
    """Prints each new id until it is killed. It stores five times a second of its footage."""
    with selfreid.Site(path) as site:
        for now, frame, boxes, ids in crowd(2, people=40, seed=run):
            given = {"track_ids": ids, "camera": 0, "time": 1000 * run + now, "color": "rgb"}
            founded = {one.person for one in site.update(frame, boxes, **given) if one[1] == "new"}
            os.write(1, f"{' '.join(map(str, founded))}\n".encode())
            if round(now * FPS) % 5 == 0:
                site.resolve(0)


def kills(folder, args):
    """An id that is new in two runs has been given to two people."""
    path, rng, founder, twice = folder / "killed.db", np.random.default_rng(0), {}, 0
    for run in range(args.kills):
        program = f"import site_load; site_load.victim({str(path)!r}, {run})"
        with tempfile.TemporaryFile() as output:
            child = subprocess.Popen(
                [sys.executable, "-c", program], stdout=output, cwd=Path(__file__).parent
            )
            time.sleep(rng.uniform(0.2, 2))
            child.kill()
            assert child.wait() == -signal.SIGKILL
            output.seek(0)
            twice += sum(founder.setdefault(one, run) != run for one in set(output.read().split()))
        selfreid.Site(path, learn="never").close()
    with Answers(path) as answers:
        cells = [args.kills, len(founder), twice, len(answers.visits())]
    print_table(["Kills, after which it opened", "New ids", "Given twice", "Visits"], [cells])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (frames, latency, week, kills)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    for name, value in {"seconds": 120, "days": 7, "tracks": 100_000, "kills": 100}.items():
        parser.add_argument(f"--{name}", type=int, default=value)
    args = parser.parse_args()
    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), args)

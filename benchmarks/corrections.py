"""What answering the first questions of `link --report` gains, and what the report costs."""

import csv
import json
import re
import resource
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from real_tracks import FILES, command, scored
from scipy.optimize import linear_sum_assignment
from unseen import DATA, options, print_table

from selfreid.corrections.table import COLUMNS, DIFFERENT, SAME
from selfreid.evaluation.tracking import LEAST_IOU
from selfreid.io.images.overlap import iou
from selfreid.io.recordings import Recording, mot


def true_people(boxes, truth):
    """Each box's person, under the best match of its frame, or -1."""
    people = np.full(len(boxes.ids), -1)
    for frame in np.unique(boxes.frames):
        i, j = np.flatnonzero(boxes.frames == frame), np.flatnonzero(truth.frames == frame)
        a, b = (
            np.hstack([one[:, :2], one[:, :2] + one[:, 2:]])
            for one in (boxes.boxes[i], truth.boxes[j])
        )
        overlap = np.nan_to_num(iou(a[:, None], b))
        worth = (overlap >= LEAST_IOU) * (len(i) + overlap)
        rows, columns = linear_sum_assignment(worth, maximize=True)
        matched = worth[rows, columns] > 0
        people[i[rows[matched]]] = truth.ids[j[columns[matched]]]
    return people


def answers(page, recording, people, count):
    """Rows for the page's first questions. A side is whoever most of its boxes are.

    A question is used up, and left unanswered, if that is nobody in the ground truth.
    """
    data = json.loads(re.search(r'application/json">(.*?)</script>', page.read_text())[1])
    times = recording.times().round(4)
    for doubt in data["doubts"][:count]:
        cells, who = [], []
        for side in doubt["sides"]:
            start, end = side["parts"][0][0], side["parts"][-1][1]
            own = (recording.boxes.ids == int(side["track"])) & (times >= start) & (times <= end)
            cells += ["c", side["track"], start, end]
            who.append(np.bincount(people[own] + 1).argmax())
        if min(who):
            yield [SAME if who[0] == who[1] else DIFFERENT, *cells]


def gains(tracks, counts, folder):
    site = tracks.parents[1]
    recording = Recording("c", str(site / "video.mp4"), mot.read(tracks))
    people = true_people(recording.boxes, mot.read(site / "gt" / "people.txt"))
    perfect = np.column_stack([recording.boxes.rows[:, 0], people, recording.boxes.rows[:, 2:6]])
    command("link", tracks, "-o", folder, "--report", page := folder / "page.html")
    before, best = scored(folder / "c.txt", tracks).idf1, scored(perfect, tracks).idf1
    cells = [f"{100 * before:.1f}", f"{100 * best:.1f}"]
    for count in counts:
        with open(marks := folder / "marks.csv", "w", newline="") as file:
            csv.writer(file).writerows([COLUMNS, *answers(page, recording, people, count)])
        command("link", tracks, "-o", folder, "--corrections", marks)
        after = scored(folder / "c.txt", tracks).idf1
        cells.append(f"{100 * after:.1f} ({(after - before) / (best - before):.0%})")
    return cells


def processor_time():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def cost(tracks, folder, trials, *given):
    """The least of several runs of the whole command, with and without the page in turn."""
    words = [sys.executable, "-m", "selfreid", "link", "-o", folder, "--camera", "c"]
    words += [tracks.parents[1] / "video.mp4", tracks, *given]
    seconds = []
    for more in [[], ["--report", folder / "page.html"]] * trials:
        start = processor_time()
        subprocess.run([*words, *more], check=True, capture_output=True)
        seconds.append(processor_time() - start)
    plain, paged = min(seconds[::2]), min(seconds[1::2])
    size = f"{(folder / 'page.html').stat().st_size / 1e6:.1f} MB"
    return [f"{plain:.2f} s", f"{paged:.2f} s", f"{paged / plain - 1:.0%}", size]


if __name__ == "__main__":
    parser = options(__doc__)
    parser.set_defaults(trials=5)
    parser.add_argument("--only", default="", help="the files whose names have this in them")
    parser.add_argument("--questions", type=int, nargs="+", default=[10, 30])
    args = parser.parse_args()
    warnings.filterwarnings("ignore", ".*ground truth marks")
    files = [DATA / name for name in FILES if args.only in name and re.search("frcnn|mog2", name)]
    with tempfile.TemporaryDirectory() as folder:
        header = ["Tracks", "`link`", "Best possible", *(f"{n} questions" for n in args.questions)]
        rows = ([one.relative_to(DATA), *gains(one, args.questions, Path(folder))] for one in files)
        print_table(header, rows)
        command("calibrate", files[0], "-o", model := Path(folder, "model.npz"))
        rows = (
            [name, *cost(files[0], Path(folder), args.trials, *given)]
            for name, given in (("`link`", []), ("`link --model`", ["--model", model]))
        )
        print_table([files[0].relative_to(DATA), "Alone", "With `--report`", "Added", "Page"], rows)

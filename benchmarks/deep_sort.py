"""Which cosine threshold suits our vectors in examples/with_deep_sort.py, on PETS2009.

python benchmarks/deep_sort.py DATA [MODEL]

The detections are the true boxes, with each person hidden for 2 s in every 6, since overlap alone
tracks the rest. A switch is a change of id along a true track; a takeover is an id that passes
from one person to another.
"""

import io
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from dusk import PETS_PERSON

from selfreid import Model

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
from footage import detected
from with_deep_sort import track

THRESHOLDS = (0.2, 0.4, 0.5, 0.6)


def changes(sequences):
    return sum(np.count_nonzero(np.diff(sequence)) for sequence in sequences.values())


def main(data, model_file=None):
    video, truth = Path(data, "pets2009", "video.mp4"), Path(data, "pets2009", "gt", "gt.txt")
    rows = np.loadtxt(truth, delimiter=",")
    shown = io.StringIO()
    np.savetxt(shown, rows[(rows[:, 0] + 11 * rows[:, 1]) % 42 >= 14], delimiter=",")
    for threshold in THRESHOLDS:
        model = Model.load(model_file) if model_file else Model()
        given, followed = defaultdict(list), defaultdict(list)
        frames = detected(video, shown.getvalue().splitlines())
        for frame, tracks in enumerate(track(model, "view", frames, threshold), 1):
            here = rows[rows[:, 0] == frame]
            for number, box in tracks:
                true = here[np.abs(here[:, 2:6] - box).sum(axis=1).argmin(), 1]
                given[true].append(number)
                followed[number].append(PETS_PERSON.get(true, true))
        print(f"{threshold}: {changes(given)} switches, {changes(followed)} takeovers", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

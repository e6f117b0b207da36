"""Fail unless loading a model and matching adds at most 30 ms and 15 MB to importing NumPy."""

import json
import subprocess
import sys
import tempfile

import selfreid
from selfreid import synthetic

MAX_MILLISECONDS, MAX_MEGABYTES = 30, 15
NUMPY_MILLISECONDS = 80  # where NumPy takes longer to import, the budget grows in proportion
HEAVY = {"scipy", "PIL", "matplotlib", "sklearn", "tqdm"}

MATCH = """
import sys, time
start = time.perf_counter()
import numpy as np
numpy_time = time.perf_counter() - start

def peak():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024e-6

crops = np.arange(2 * 128 * 64 * 3).astype(np.uint8).reshape(2, 128, 64, 3)
before, start = peak(), time.perf_counter()

import selfreid
model = selfreid.Model.load(sys.argv[1])
embeddings = model.embed(crops, color="rgb", camera=None)
gallery = selfreid.Gallery(model)
gallery.add(embeddings, ["a", "b"])
gallery.search(embeddings)

added = time.perf_counter() - start
measured = [1000 * added, 1000 * numpy_time, peak() - before, list(sys.modules)]
import json
print(json.dumps(measured))
"""

with tempfile.TemporaryDirectory() as folder:
    path = f"{folder}/model.npz"
    selfreid.Model().fit(*synthetic.people(150), color="rgb").save(path)
    command = [sys.executable, "-c", MATCH, path]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(30)]

# Other work on the machine only ever adds time, so the quickest run is the measure.
milliseconds, _, megabytes, modules = min(runs)
budget = MAX_MILLISECONDS * max(1, min(run[1] for run in runs) / NUMPY_MILLISECONDS)
heavy = sorted(HEAVY.intersection(modules))
print(f"loading and matching adds {milliseconds:.1f} ms and {megabytes:.1f} MB to NumPy")
if heavy:
    sys.exit(f"matching imported {', '.join(heavy)}")
if milliseconds > budget or megabytes > MAX_MEGABYTES:
    sys.exit(f"the budget is {budget:.0f} ms and {MAX_MEGABYTES} MB")

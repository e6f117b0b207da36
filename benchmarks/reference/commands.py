"""The short script that one would write in place of each command: a peer to time, not an oracle.

    python -m reference.commands COMMAND ARGUMENT...

It fits once, with no search of settings and no thresholds, and checks no input. A model is
an ONNX network or a matrix in a .npy file. Each library is imported only by a job that needs it.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from numpy.linalg import eigh

from reference import bands, score

cv2.setNumThreads(1)
DIM = 128


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def describe(crops):
    small = np.array([cv2.resize(crop, (48, 128), interpolation=cv2.INTER_AREA) for crop in crops])
    planes = small.transpose(0, 3, 1, 2)
    return np.vstack(
        [bands.codes(planes[i : i + 16]) for i in range(0, len(planes), 16)], dtype="f"
    )


def embedder(model):
    """A function from crops to unit rows."""
    if model.endswith(".npy"):
        matrix = np.load(model, mmap_mode="r")
        return lambda crops: unit(describe(crops) @ matrix[:-1] - matrix[-1])
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)

    def run(crop):
        blob = cv2.dnn.blobFromImage(crop, 1 / 255, (128, 256), swapRB=True)
        return session.run(None, {session.get_inputs()[0].name: blob})[0]

    return lambda crops: unit(np.vstack([run(crop) for crop in crops]))


def learn(rows, ids):
    """PCA and then Fisher's directions, as one matrix whose last row is the offset."""
    mean, ids = rows.mean(axis=0), np.unique(ids, return_inverse=True)[1]
    rows = rows - mean
    energy, vectors = (part[..., -min(2 * DIM, len(rows) - 1) :] for part in eigh(rows @ rows.T))
    scores = vectors * energy**0.5
    people = np.float32([scores[ids == i].mean(axis=0) for i in range(ids.max() + 1)])
    within = (scores - people[ids]).T @ (scores - people[ids])
    spread, axes = eigh(within)
    whitening = axes / np.sqrt(spread + 0.25 * spread.mean())
    directions = whitening @ eigh((people @ whitening).T @ (people @ whitening))[1][:, -DIM:]
    matrix = rows.T @ (vectors / energy**0.5 @ directions)
    return np.vstack([matrix, mean @ matrix])


def folder(path):
    """The files under a folder, or the one file; their pixels; and their folders' names."""
    files = sorted(Path(path).rglob("*.jpg")) or [Path(path)]
    return files, [cv2.imread(str(f)) for f in files], np.array([f.parent.name for f in files])


def search(probes, gallery, model):
    embed = embedder(model)
    files, crops, _ = folder(probes)
    probes = embed(crops)
    if gallery.endswith(".faiss"):
        import faiss

        alike, nearest = faiss.read_index(gallery, faiss.IO_FLAG_MMAP).search(probes, 10)
    else:
        alike = probes @ np.load(gallery, mmap_mode="r").T
        nearest = np.argpartition(alike, -10)[:, -10:]
        alike = np.take_along_axis(alike, nearest, 1)
    for file, keys, values in zip(files, nearest.tolist(), alike.tolist(), strict=True):
        for value, key in sorted(zip(values, keys, strict=True), reverse=True):
            print(file, key, f"{2 - 2 * value:.4f}")


def fit(data, output):
    _, crops, ids = folder(data)
    np.save(output, learn(describe(crops), ids))


def evaluate(data, trials):
    _, crops, ids = folder(data)
    rows, (people, firsts) = describe(crops), np.unique(ids, return_index=True)
    first = np.isin(np.arange(len(ids)), firsts)
    for trial in range(int(trials)):
        train = np.isin(ids, np.random.default_rng(trial).permutation(people)[: len(people) // 2])
        matrix = learn(rows[train], ids[train])
        p, g = np.flatnonzero(~train & first), np.flatnonzero(~train & ~first)
        probes, gallery = (unit(rows[some] @ matrix[:-1] - matrix[-1]) for some in (p, g))
        cmc, mean_ap, _ = score.score(-probes @ gallery.T, ids[p], ids[g], p, g)
        print(cmc[0], mean_ap)


if __name__ == "__main__":
    {job.__name__: job for job in (search, fit, evaluate)}[sys.argv[1]](*sys.argv[2:])

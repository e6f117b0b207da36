"""The short script that one would write in place of each command: a peer to time, not an oracle.

    python -m reference.commands COMMAND ARGUMENT...

It fits once, with no search of settings and no thresholds, and checks no input. A model is "none",
an ONNX network, or a matrix in a .npy file. Each library is imported only by a job that needs it.
"""

import os
import sys
from pathlib import Path

import cv2
import numpy as np

from reference import bands, score

cv2.setNumThreads(1)
DIM, PER_TRACK = 128, 24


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
    if model == "none":
        return lambda crops: unit(describe(crops) - 32)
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
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    pca = PCA(min(2 * DIM, len(rows) - 1), svd_solver="randomized", iterated_power=2)
    fisher = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.2)
    fisher.fit(pca.fit_transform(rows), ids)
    matrix = pca.components_.T @ np.float32(fisher.scalings_[:, :DIM])
    return np.vstack([matrix, pca.mean_ @ matrix])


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
        saved = gallery.endswith(".npy")
        alike = probes @ (np.load(gallery, mmap_mode="r") if saved else embed(folder(gallery)[1])).T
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


def sampled(footage, tracks):
    """The MOT table, a few crops from along each track, and the id of each."""
    table = np.loadtxt(tracks, delimiter=",")
    ids, chosen = table[:, 1], []
    for track in np.unique(ids):
        rows = np.flatnonzero(ids == track)
        chosen.append(rows[np.linspace(0, len(rows) - 1, min(PER_TRACK, len(rows))).astype(int)])
    chosen = table[np.sort(np.concatenate(chosen)), :6].astype(int)
    video = None
    if not os.path.isdir(footage):
        video = cv2.VideoCapture(footage, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    crops, at = [], 0
    for number, _, left, top, width, height in chosen.tolist():
        if number > at:
            for _ in range(number - at if video else 0):
                video.grab()
            frame = video.retrieve()[1] if video else cv2.imread(f"{footage}/{number}.jpg")
            at = number
        crops.append(frame[top - 1 : top - 1 + height, left - 1 : left - 1 + width].copy())
    return table, crops, chosen[:, 1]


def calibrate(footage, tracks, output):
    _, crops, ids = sampled(footage, tracks)
    np.save(output, learn(describe(crops), ids))


def link(footage, tracks, output, model=None):
    from scipy.cluster import hierarchy

    table, crops, ids = sampled(footage, tracks)
    if model:
        rows = embedder(model)(crops)
    else:
        matrix = learn(codes := describe(crops), ids)
        rows = unit(codes @ matrix[:-1] - matrix[-1])
    names = np.unique(ids)
    means = np.array([rows[ids == name].mean(axis=0) for name in names])
    people = hierarchy.fcluster(hierarchy.linkage(means, "average", "cosine"), 0.5, "distance")
    table[:, 1] = people[np.searchsorted(names, table[:, 1])]
    np.savetxt(output, table, "%g", ",")


if __name__ == "__main__":
    {job.__name__: job for job in (search, fit, evaluate, calibrate, link)}[sys.argv[1]](
        *sys.argv[2:]
    )

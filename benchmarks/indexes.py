"""Galleries, and FAISS's indexes set up to run as well as they can on one core."""

import faiss
import numpy as np

import selfreid

faiss.omp_set_num_threads(1)
# FAISS turns to BLAS when probes x dimensions reaches this. At its default, 256 probes are searched
# one by one, several times more slowly.
faiss.cvar.distance_compute_blas_threshold = 2100
COSINE = selfreid.Model(descriptor=None)


def filled(model, rows, keys=None):
    gallery = selfreid.Gallery(model)
    gallery.add(rows, np.arange(len(rows)) if keys is None else keys)
    return gallery


def flat(rows, ids=None):
    index = faiss.IndexFlatIP(rows.shape[1])
    if ids is None:
        index.add(rows)
        return index
    index = faiss.IndexIDMap2(index)
    index.add_with_ids(rows, ids)
    return index

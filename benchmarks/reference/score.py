"""CMC and mAP by the field's usual method: sort every row, then walk each probe's ranking."""

import numpy as np


def score(distances, probe_ids, gallery_ids, probe_cameras, gallery_cameras, ties=False):
    """Returns (cmc, mean AP, probes skipped). With `ties`, equal distances put the match last."""
    if ties:
        order = np.lexsort((probe_ids[:, None] == gallery_ids, distances))
    else:
        order = distances.argsort(1)
    ranks, precisions = [], []
    for ranking, person, camera in zip(order, probe_ids, probe_cameras, strict=True):
        places = np.flatnonzero((gallery_ids == person)[ranking])
        ignored = gallery_cameras[ranking[places]] == camera
        places = (places + 1 - ignored.cumsum())[~ignored]
        if len(places):
            ranks.append(places[0])
            precisions.append((np.arange(1, len(places) + 1) / places).sum() / len(places))
    if not ranks:
        return None, None, len(probe_ids)
    cmc = np.bincount(ranks, minlength=len(gallery_ids) + 1)[1:].cumsum() / len(ranks)
    return cmc, np.mean(precisions), len(probe_ids) - len(ranks)

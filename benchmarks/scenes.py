"""Synthetic crops and frames to time on, and OpenCV's way of resizing them."""

from functools import cache

import cv2
import numpy as np

import selfreid
from selfreid import synthetic

cv2.setNumThreads(1)
# Until a large block has been freed, glibc maps NumPy's temporaries afresh, which doubles its time.
np.empty(30 << 20, np.uint8)


@cache
def fitted(preset, dim=None):
    """A model of 300 synthetic people, which is enough for it to have all its dimensions."""
    model = selfreid.Model.preset(preset, **({"dim": dim} if dim else {}))
    crops, ids, cameras = synthetic.people(300)
    if preset == "paper":  # wrong labels make some people hard, so that there are two categories
        ids = np.where((ids < 60) & (cameras == 1), (ids + 1) % 60, ids)
    return model.fit(crops, ids, cameras, color="rgb", thresholds=False, progress=False)


def crops(sizes):
    """A crop of each (height, width), with a camera's noise."""
    rng = np.random.default_rng(0)
    drawn = synthetic.people(len(sizes), cameras=1, seed=1)[0]
    sized = [cv2.resize(crop, (w, h)) for crop, (h, w) in zip(drawn, sizes, strict=True)]
    return [np.uint8((crop + rng.normal(0, 3, crop.shape)).clip(0, 255)) for crop in sized]


def frame():
    """A 1080p frame of 20 people, each about 100 x 250, and their boxes."""
    rng = np.random.default_rng(0)
    picture, boxes = np.zeros((1080, 1920, 3), np.uint8), []
    for i, crop in enumerate(crops(rng.integers((220, 85), (281, 116), (20, 2)).tolist())):
        left, top = 190 * (i // 2) + 7, 500 * (i % 2) + 13 * i
        boxes.append((left, top, left + crop.shape[1], top + crop.shape[0]))
        picture[top : boxes[-1][3], left : boxes[-1][2]] = crop
    return picture, np.float32(boxes)


def cut(picture, boxes):
    return [picture[top:bottom, left:right] for left, top, right, bottom in boxes.astype(int)]


def opencv_planes(pictures, size):
    """What our resize gives: (n, 3, h, w), by area when shrinking and linear when enlarging."""
    out = np.empty((len(pictures), 3, *size), np.uint8)
    for picture, planes in zip(pictures, out, strict=True):
        if picture.shape[:2] != size:
            shrinks = picture.shape[0] > size[0] or picture.shape[1] > size[1]
            method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
            picture = cv2.resize(picture, size[::-1], interpolation=method)
        cv2.split(picture, list(planes))
    return out

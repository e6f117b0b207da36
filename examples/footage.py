"""Stands in for a camera and a person detector, which selfreid does not have."""

import av
import numpy as np


def detected(video, mot_file):
    """Each frame's time, its BGR pixels and its boxes (left, top, right, bottom), without ids."""
    rows = np.loadtxt(mot_file, delimiter=",", usecols=(0, 2, 3, 4, 5), ndmin=2)
    corners = rows[:, 1:3] - 1  # MOT counts pixels and frames from 1
    boxes = np.hstack([corners, corners + rows[:, 3:]])
    with av.open(str(video)) as file:
        for number, frame in enumerate(file.decode(video=0), 1):
            yield frame.time, frame.to_ndarray(format="bgr24"), boxes[rows[:, 0] == number]

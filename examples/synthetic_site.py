"""Write a recording of drawn people, to try the commands and the other examples on.

    python synthetic_site.py [FOLDER]

Each of 42 people passes the camera "door" and, four seconds later, the camera "hall". Each camera
gets a video and a MOT file, where track n of the door is track 100 + n of the hall. The people are
synthetic, so they say nothing about accuracy on real ones. This needs PyAV.
"""

import sys
from pathlib import Path

import av
import numpy as np

from selfreid import synthetic

PEOPLE, LANES, VIEWS, PERIOD, FPS = 42, 3, 12, 16, 8
HEIGHT, WIDTH = 128, 64


def film(camera, seed=0):
    """RGB frames, and MOT rows, of camera 0 (the door) or 1 (the hall)."""
    crops, _, cameras = synthetic.people(PEOPLE, cameras=2, images=VIEWS, seed=seed)
    walks = crops[cameras == camera].reshape(PEOPLE, VIEWS, HEIGHT, WIDTH, 3)
    length = PEOPLE // LANES * PERIOD + 4 * FPS
    frames = np.full((length, LANES * (HEIGHT + 8), 3 * WIDTH, 3), 120, np.uint8)
    rows = []
    for person, step in np.ndindex(PEOPLE, VIEWS):
        frame = person // LANES * PERIOD + step + camera * 4 * FPS
        left, top = 8 + 10 * step, 4 + person % LANES * (HEIGHT + 8)
        frames[frame, top : top + HEIGHT, left : left + WIDTH] = walks[person, step]
        track = 100 * camera + person + 1
        rows.append((frame + 1, track, left + 1, top + 1, WIDTH, HEIGHT, 1, -1, -1, -1))
    return frames, np.array(sorted(rows))


def write_video(path, frames):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("mpeg4", FPS, bit_rate=1_000_000)
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        file.mux(stream.encode())


def main(folder="."):
    folder = Path(folder)
    names = ("door", "hall")
    if any((folder / f"{name}.{end}").exists() for name in names for end in ("mp4", "txt")):
        sys.exit(f"{folder} already holds a door or hall recording: name another folder")
    folder.mkdir(exist_ok=True)
    for camera, name in enumerate(names):
        frames, rows = film(camera)
        write_video(folder / f"{name}.mp4", frames)
        np.savetxt(folder / f"{name}.txt", rows, "%d", ",")


if __name__ == "__main__":
    main(*sys.argv[1:])

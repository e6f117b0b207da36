"""One id per person across live cameras: for each a thread, a detector and ByteTrack, and one Site.

    pip install "selfreid[video]" trackers
    python live_cameras.py site.db  door rtsp://CAMERA/STREAM  hall rtsp://CAMERA/STREAM

It runs until Ctrl-C. Meanwhile, `selfreid count site.db` answers from another terminal.
"""

import sys
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import av
import cv2
import numpy as np
import supervision as sv
from trackers import ByteTrackTracker

import selfreid

SILENCE = 10  # seconds without data, after which a connection counts as dropped
RETRY = 2  # seconds between attempts to connect


def motion_detector():
    """A function from a BGR frame to `sv.Detections`: whatever moves and is upright.

    It needs no download, but only suits a fixed camera where people walk apart. Put a person
    detector here if you have one.
    """
    background = cv2.createBackgroundSubtractorMOG2()

    def detect(frame):
        step = max(len(frame) // 270, 1)
        # Shadows are marked 127. At OpenCV's own first rates, walkers would become background.
        moving = background.apply(frame[::step, ::step], learningRate=0.005) // 255
        moving = cv2.morphologyEx(moving, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
        moving = cv2.morphologyEx(moving, cv2.MORPH_CLOSE, np.ones((9, 3), np.uint8))
        left, top, width, height, _ = cv2.connectedComponentsWithStats(moving)[2][1:].T * step
        upright = (height > len(frame) / 16) & (height > 1.2 * width) & (height < 6 * width)
        boxes = np.column_stack([left, top, left + width, top + height])
        return sv.Detections(xyxy=boxes[upright].astype(float))

    return detect


def frames(camera, url):
    """BGR frames, for as long as one connection lasts."""
    try:
        with av.open(url, options={"rtsp_transport": "tcp"}, timeout=SILENCE) as stream:
            for packet in stream.demux(video=0):
                try:
                    yield from (frame.to_ndarray(format="bgr24") for frame in packet.decode())
                except av.InvalidDataError:  # a damaged frame is not worth a new connection
                    continue
        reason = "the stream ended"
    except av.FFmpegError as error:
        reason = error.strerror  # without the URL, which may hold a password
    print(f"{camera}: {reason}; connecting again", file=sys.stderr)


def watch(site, camera, url, stop):
    while not stop.is_set():
        # A new tracker counts from 0 again, so its ids need something of this connection's own.
        detect, tracker, connection = motion_detector(), ByteTrackTracker(), int(time.time())
        told = {}
        for frame in frames(camera, url):
            if stop.is_set():
                return
            now = time.time()
            found = tracker.update(detect(frame), timestamp=time.monotonic())
            tracks = [f"{connection}/{n}" if n >= 0 else "-1" for n in found.tracker_id]
            sightings = site.update(
                frame, found.xyxy, track_ids=tracks, camera=camera, time=now, color="bgr"
            )
            for track, (person, status, _) in zip(tracks, sightings, strict=True):
                if person is not None and told.get(track) != person:
                    print(f"{camera}: track {track} is person {person} ({status})", flush=True)
            told = {track: one.person for track, one in zip(tracks, sightings, strict=True)}
        stop.wait(RETRY)


def main(path, *words, stop=None):
    cameras, stop = dict(zip(words[::2], words[1::2], strict=True)), stop or threading.Event()
    with selfreid.Site(path) as site, ThreadPoolExecutor(len(cameras)) as threads:
        try:
            running = [threads.submit(watch, site, *camera, stop) for camera in cameras.items()]
            for thread in wait(running, return_when=FIRST_EXCEPTION).done:
                thread.result()  # an error in one camera's thread ends the program
        except KeyboardInterrupt:
            pass
        finally:
            stop.set()


if __name__ == "__main__":
    if len(sys.argv) < 4 or len(sys.argv) % 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])

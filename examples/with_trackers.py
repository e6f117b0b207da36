"""One id per person across cameras, downstream of the `trackers` and `supervision` packages.

    pip install "selfreid[video]" trackers
    python with_trackers.py site.npz  door door.mp4 door.txt  hall hall.mp4 hall.txt

`selfreid calibrate` makes site.npz. Only the boxes of the MOT files are read, as detections.
"""

import heapq
import sys

import supervision as sv
from footage import detected
from trackers import ByteTrackTracker

import selfreid


def follow(model, people, camera, frames):
    """Yields (time, camera, detections, sightings) for each frame, with a sighting for each box."""
    tracker = ByteTrackTracker()
    for time, frame, boxes in frames:
        detections = tracker.update(sv.Detections(xyxy=boxes), timestamp=time)
        boxes, tracks = detections.xyxy, detections.tracker_id  # -1 until a track is confirmed
        model.adapt(frame, boxes, color="bgr", camera=camera, track_ids=tracks, time=time)
        embeddings = model.embed(frame, boxes, color="bgr", camera=camera)
        sightings = people.update(embeddings, tracks, camera=camera, time=time, boxes=boxes)
        yield time, camera, detections, sightings


def main(model_file, *recordings):
    model = selfreid.Model.load(model_file)
    people = selfreid.Identities(model)
    cameras = [
        follow(model, people, name, detected(video, boxes))
        for name, video, boxes in zip(*[iter(recordings)] * 3, strict=True)
    ]
    # Live cameras would each run in a thread. Recordings take turns, in order of time.
    told = {}
    for time, camera, detections, sightings in heapq.merge(*cameras, key=lambda item: item[0]):
        for track, (person, status, _) in zip(detections.tracker_id, sightings, strict=True):
            if person is not None and told.get((camera, track)) != person:
                told[camera, track] = person
                print(f"{time:.1f} s: {camera} track {track} is person {person} ({status})")


if __name__ == "__main__":
    main(*sys.argv[1:])

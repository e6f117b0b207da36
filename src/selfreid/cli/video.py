"""A camera's footage with people's boxes and ids drawn on."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from selfreid.arrays import Array, Bytes, Ints
from selfreid.cli import printable, times
from selfreid.identities.tracklets import NOBODY
from selfreid.io import storage
from selfreid.io.recordings import Recording
from selfreid.io.recordings.frames import Folder
from selfreid.progress import shown
from selfreid.report.colours import Colour, colour

_GREY, _DARK = (170, 170, 170), (24, 24, 24)
_TICKS = 60_000  # a second
_HOLD = 0.5  # seconds, at most, for which boxes stay when a tracker saw only some frames


def check(recordings: Sequence[Recording]) -> None:
    for one in recordings:
        if not one.filmed:
            raise ValueError(f"--video needs footage, and camera {one.camera!r} has only vectors")
    try:
        import av  # noqa: F401
    except ImportError:
        raise ImportError("--video needs PyAV: pip install 'selfreid[video]'") from None


def write(path: str, recording: Recording, people: Ints, workers: int = 1) -> None:
    """An H.264 file that keeps the footage's own timing. `people` has one for each box."""
    import av

    width, height = (side + side % 2 for side in recording.footage.size)
    positions, seconds = _frames(recording)
    ticks = np.round((seconds - seconds[0]) * _TICKS).astype(np.int64)
    step = max(int(np.median(np.diff(ticks))), 1) if len(ticks) > 1 else _TICKS
    rate = Fraction(_TICKS / step).limit_denominator(1001)
    with storage.replacing(path) as file, av.open(file, "w", format="mp4") as container:
        options = {"preset": "superfast", "crf": "22"}
        stream: Any = container.add_stream("h264", rate, options)
        stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
        codec = stream.codec_context
        codec.time_base, codec.thread_count = Fraction(1, _TICKS), workers
        codec.colorspace = 6  # BT.601, which frames are converted by; players would guess BT.709
        for tick, pixels in zip(
            ticks.tolist(), _drawn(recording, people, positions, seconds), strict=False
        ):
            if pixels.shape[:2] != (height, width):
                pixels = np.pad(
                    pixels, [(0, side % 2) for side in pixels.shape[:2]] + [(0, 0)], "edge"
                )
            frame = av.VideoFrame.from_numpy_buffer(pixels, "rgb24")
            frame.pts, frame.time_base = tick, codec.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _frames(recording: Recording) -> tuple[Ints, Array]:
    """The position and time of every frame, with boxes or without."""
    footage, every = recording.footage, copy.copy(recording)
    positions = np.arange(len(footage))
    if isinstance(footage, Folder):
        positions = np.array(sorted(footage.numbered(0).values()))
    every.boxes = recording.boxes._replace(frames=positions)
    return positions, every.times()


def _drawn(recording: Recording, people: Ints, positions: Ints, seconds: Array) -> Iterator[Bytes]:
    tracks = recording.boxes
    rows = np.flatnonzero(np.isfinite(tracks.boxes).all(axis=1))
    corners = np.hstack([tracks.boxes[:, :2], tracks.boxes[:, :2] + tracks.boxes[:, 2:]])
    rows = rows[np.lexsort((corners[rows, 3], people[rows] != NOBODY, tracks.frames[rows]))]
    at, when = tracks.frames[rows], recording.times()[rows]
    stride = np.gcd.reduce(np.diff(at, prepend=at[:1])) or 1
    frames = recording.frames(positions)
    for number in shown(range(len(positions)), f"drawing {recording.camera}", None):
        position, time = positions[number], seconds[number]
        try:
            frame = np.array(next(frames), order="C")
        except ValueError:
            if not number or position <= at.max(initial=-1):
                raise
            return  # a recording that was cut off lists frames that it does not hold
        here = slice(*np.searchsorted(at, [position - stride, position], "right"))
        held = rows[here][time - when[here] <= _HOLD]
        caption = f"{printable(recording.camera)}  {times.shown(time, digits=0)}"
        _draw(frame, corners[held], people[held], caption)
        yield frame


def _draw(frame: Bytes, corners: Array, people: Ints, caption: str) -> None:
    """Labels go on last, so that no box crosses one."""
    height, width, _ = frame.shape
    size = max(13, round(min(height, width) / 36))
    inside = np.clip(corners.round(), 0, [width, height] * 2).astype(int).tolist()
    boxes = [
        (*box, person)
        for box, person in zip(inside, people.tolist(), strict=True)
        if box[0] < box[2] and box[1] < box[3]
    ]
    _paste(frame, _label(caption, _DARK, size), 0, 0)
    for left, top, right, bottom, person in boxes:
        line, paint = (1, _GREY) if person == NOBODY else (max(2, size // 8), colour(person))
        box = frame[top:bottom, left:right]
        box[:line] = box[-line:] = box[:, :line] = box[:, -line:] = paint
    for left, top, _, _, person in boxes:
        if person != NOBODY:
            label = _label(str(person), colour(person), size)
            _paste(frame, label, left, top - len(label))


def _paste(frame: Bytes, label: Bytes, left: int, top: int) -> None:
    """As near to this place as fits in the frame."""
    left = max(min(left, frame.shape[1] - label.shape[1]), 0)
    place = frame[max(top, 0) :, left:][: label.shape[0], : label.shape[1]]
    place[:] = label[: place.shape[0], : place.shape[1]]


@lru_cache(512)
def _label(text: str, background: Colour, size: int) -> Bytes:
    from PIL import Image, ImageDraw, ImageFont

    font, margin = ImageFont.load_default(size), size // 4
    picture = Image.new(
        "RGB", (round(font.getlength(text)) + 2 * margin, size + margin), background
    )
    ink = "black" if np.dot(background, (0.299, 0.587, 0.114)) > 125 else "white"
    middle = picture.width / 2, picture.height / 2
    ImageDraw.Draw(picture).text(middle, text, ink, font, anchor="mm")
    return np.asarray(picture)

"""Frames from a video file, or from a folder of images."""

from __future__ import annotations

import configparser
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from selfreid.arrays import Array, Bytes, Ints
from selfreid.io import images
from selfreid.io.images.files import check_size


class Video:
    """A video file. `fps` is its nominal rate, if it states one."""

    def __init__(self, path: str, workers: int = 1) -> None:
        self.path, self.files, self._workers = path, [path], workers
        with self._opened() as stream:
            try:
                check_size(stream.codec_context.height, stream.codec_context.width)
            except ValueError as error:
                raise ValueError(f"cannot read the video {path}: {error}") from None
            rate = stream.average_rate or stream.guessed_rate
        self.fps = float(rate) if rate else None

    def times(self, positions: Ints) -> Array:
        """The seconds from the first frame to those at these positions."""
        with self._opened() as stream:
            packets = (p for p in stream.container.demux(stream) if p.size and not p.is_discard)
            stamps = np.sort(np.array([packet.pts for packet in packets], float))
            stamps *= float(stream.time_base)
        if positions.max() >= len(stamps):
            raise _too_short(self.path, len(stamps), [positions.max()])
        if np.isnan(stamps).any():
            return positions / (self.fps or 25)
        return stamps[positions] - stamps[0]

    def read(self, wanted: Sequence[int]) -> Iterator[Bytes]:
        """The RGB frames at these rising positions, from 0."""
        done, count = 0, 0
        with self._opened() as stream:
            for count, frame in enumerate(stream.container.decode(stream), 1):
                if count - 1 == wanted[done]:
                    # Trackers see a phone's video upright, as players show it.
                    yield np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                    if (done := done + 1) == len(wanted):
                        return
        raise _too_short(self.path, count, wanted)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            import av
        except ImportError:
            raise ImportError("reading video needs PyAV: pip install 'selfreid[video]'") from None
        os.stat(self.path)
        # A name is never a URL, and a playlist cannot make FFmpeg fetch one.
        options = {"protocol_whitelist": "file", "max_pixels": str(images.MAX_PIXELS)}
        # Before 19, PyAV must be told to pass over a title that is not UTF-8.
        lenient: Any = (
            {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
        )
        try:
            with av.open(f"file:{self.path}", options=options, **lenient) as file:
                if not file.streams.video or file.streams.video[0].codec_context is None:
                    raise ValueError(f"{self.path} holds no video that can be decoded")
                stream = file.streams.video[0]
                stream.codec_context.thread_count = self._workers
                stream.codec_context.thread_type = "AUTO"
                yield stream
        except av.FFmpegError as error:
            raise ValueError(f"cannot read the video {self.path}: {error.strerror}") from None


class Folder:
    """A folder of images, or a MOTChallenge sequence, whose ``seqinfo.ini`` gives `fps`."""

    def __init__(self, path: str, first_frame: int = 1) -> None:
        inner = os.path.join(path, "img1")
        self.path, self._first_frame = inner if os.path.isdir(inner) else path, first_frame
        names = sorted(filter(images.is_image, os.listdir(self.path)), key=_naturally)
        if not names:
            raise ValueError(f"{self.path} holds no images")
        self.files = [os.path.join(self.path, name) for name in names]
        self.fps = _sequence_rate(os.path.join(os.path.realpath(self.path), "..", "seqinfo.ini"))

    def read(self, wanted: Sequence[int]) -> Iterator[Bytes]:
        """The RGB frames at these rising positions, from 0."""
        return map(images.read, self._chosen(wanted))

    def _chosen(self, wanted: Sequence[int]) -> list[str]:
        """Go by the numbers in the names where they count frames, so that a gap shifts nothing."""
        stems = [os.path.splitext(os.path.basename(file))[0] for file in self.files]
        if all(found := [re.findall("[0-9]{1,18}", stem) for stem in stems]):
            numbers = [int(digits[-1]) for digits in found]
            by_number = dict(zip(numbers, self.files, strict=True))
            shift = numbers[0] if numbers[0] < 2 else self._first_frame
            missing = [position for position in wanted if position + shift not in by_number]
            steps = np.diff(numbers)
            if (steps > 0).all() and not missing:
                return [by_number[position + shift] for position in wanted]
            if numbers[0] < 2 and len(steps) and steps.min() == 1 and wanted[-1] <= numbers[-1]:
                raise ValueError(f"{self.path} has no image numbered {missing[0] + shift}")
        elif any(found):
            stray = self.files[found.index([])]
            raise ValueError(f"{stray} has no number, unlike the frames beside it: move it away")
        if wanted[-1] >= len(self.files):
            raise _too_short(self.path, len(self.files), wanted)
        return [self.files[position] for position in wanted]


def _naturally(name: str) -> list[Any]:
    """A key that puts 9.jpg before 10.jpg."""
    parts = re.split("([0-9]+)", name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _sequence_rate(path: str) -> float | None:
    info = configparser.ConfigParser(interpolation=None)
    try:
        info.read(path, encoding="utf-8-sig")
        rate = next((s.getfloat("frameRate") for s in info.values() if "frameRate" in s), None)
    except (configparser.Error, ValueError) as error:
        raise ValueError(f"cannot read {os.path.normpath(path)}: {error}") from None
    return rate if rate and 0 < rate < math.inf else None


def _too_short(path: str, count: int, wanted: Sequence[int]) -> ValueError:
    return ValueError(f"{path} has {count:,} frames, but its tracks need {wanted[-1] + 1:,}")

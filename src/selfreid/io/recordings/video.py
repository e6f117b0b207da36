"""Frames from a video file, through PyAV."""

from __future__ import annotations

import array
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from selfreid.arrays import Array, Bools, Bytes, Ints
from selfreid.io.images.files import MAX_PIXELS, check_size
from selfreid.io.recordings import clock

# In these a packet is one frame with a stamp of its own, so that frames need not be counted.
_INDEXED_FORMATS, _INDEXED_CODECS = ("mov,", "matroska,"), ("h264", "hevc")


class _Packets(NamedTuple):
    """In the file's order. Stamps are in ticks, and NaN where absent."""

    shown: Array
    decoded: Array
    keys: Bools
    visible: Bools


class Video:
    """A video file. `fps` is its nominal rate, if it states one."""

    def __init__(self, path: str, workers: int = 1) -> None:
        self.path, self.files, self._workers = path, [path], workers
        with self._opened() as stream:
            from av.format import Flags

            codec, container = stream.codec_context, stream.container.format
            try:
                check_size(codec.height, codec.width)
            except ValueError as error:
                raise ValueError(f"cannot read the video {path}: {error}") from None
            # FFmpeg makes up a rate of 25 for a raw stream, whatever the stream itself says.
            raw = container.flags & Flags.no_timestamps.value
            rate = codec.framerate if raw else stream.average_rate or stream.guessed_rate
            self._tick = float(stream.time_base or math.nan)
            self._may_jump = bool(container.flags & Flags.ts_discont.value)
            self._indexed = (
                container.name.startswith(_INDEXED_FORMATS) and codec.name in _INDEXED_CODECS
            )
        self.fps = float(rate) if rate else None

    def __len__(self) -> int:
        return int(self._packets.visible.sum())

    @cached_property
    def size(self) -> tuple[int, int]:
        """The first frame's width and height, upright."""
        width, height, turns = self._first
        return (height, width) if turns % 2 else (width, height)

    def times(self, positions: Ints) -> Array:
        """The seconds from the first frame to those at these positions. Nothing is decoded."""
        shown, decoded, _, visible = self._packets
        if positions.max() >= len(visible) or not visible.any():
            raise too_short(self.path, len(self), positions.max())
        stamps = shown[visible] * self._tick, decoded[visible] * self._tick
        return clock.times(*stamps, self.fps, self._may_jump).take(positions, mode="clip")

    def read(self, wanted: Sequence[int]) -> Iterator[Bytes]:
        """The RGB frames at these rising positions, from 0, all at the first frame's size."""
        from av.video.reformatter import VideoReformatter

        (width, height, turns), converter = self._first, VideoReformatter()
        for frame in self._decoded(wanted):
            with self._named_errors():
                frame = converter.reformat(frame, width, height, "rgb24", threads=self._workers)
            yield np.rot90(frame.to_ndarray(), turns)  # trackers see a phone's video upright

    @cached_property
    def _first(self) -> tuple[int, int, int]:
        """The first frame's width and height as it is stored, and its quarter turns."""
        with self._opened() as stream:
            for frame in stream.container.decode(stream):
                return frame.width, frame.height, round(frame.rotation / 90)
        raise ValueError(f"{self.path} holds no video that can be decoded")

    def _decoded(self, wanted: Sequence[int]) -> Iterator[Any]:
        done = 0
        for frame in self._picked(wanted):
            yield frame
            done += 1
        if done == len(wanted):
            return
        count = 0
        with self._opened() as stream:
            for count, frame in enumerate(stream.container.decode(stream), 1):
                if count - 1 == wanted[done]:
                    yield frame
                    if (done := done + 1) == len(wanted):
                        return
        raise too_short(self.path, count, wanted[-1])

    def _picked(self, wanted: Sequence[int]) -> Iterator[Any]:
        """The wanted frames, found by their stamps, without decoding those they do not depend on.

        It stops early, or gives nothing, where stamps are not enough and frames must be counted.
        """
        if not self._indexed or wanted[-1] >= len(self):
            return
        shown, decoded, keys, visible = self._packets
        stamps = np.sort(shown[visible])
        if not (keys[0] and (np.diff(stamps) > 0).all()) or (np.diff(decoded) < 0).any():
            return
        stamps = stamps[wanted]
        chosen = np.isin(shown, stamps) & visible
        # A frame needs the packets since the last key frame that is shown before it.
        starts = np.flatnonzero(keys)
        starts = starts[np.maximum(np.searchsorted(shown[starts], shown[chosen], "right") - 1, 0)]
        depth = np.bincount(starts, minlength=len(keys)) - np.append(0, chosen[:-1])
        needed = np.append(np.cumsum(depth) > 0, False)
        expected = iter(stamps.tolist())
        stamp = next(expected)
        with self._opened() as stream:
            codec = stream.codec_context
            for index, packet in zip(range(len(keys)), _filled(stream), strict=False):
                if not needed[index]:
                    continue
                codec.skip_frame = "DEFAULT" if chosen[index] else "NONREF"
                frames = codec.decode(packet)
                if not needed[index + 1]:
                    frames += codec.decode(None)
                    codec.flush_buffers()
                for frame in frames:
                    if frame.pts is None or frame.pts > stamp or frame.is_corrupt:
                        return
                    if frame.pts == stamp:
                        yield frame
                        if (stamp := next(expected, None)) is None:
                            return

    @cached_property
    def _packets(self) -> _Packets:
        found = array.array("d")
        with self._opened() as stream:
            for packet in _filled(stream):
                stamps = (math.nan if one is None else one for one in (packet.pts, packet.dts))
                found.extend((*stamps, packet.is_keyframe, not packet.is_discard))
        columns = np.frombuffer(found).reshape(-1, 4).T
        shown, decoded, keys, visible = columns[0], columns[1], columns[2] > 0, columns[3] > 0
        if keys.any():  # a file that was cut begins with packets that cannot be decoded
            first = int(keys.argmax())
            visible[:first] = False
            leading = np.logical_and.accumulate(shown[first + 1 :] < shown[first])
            leading &= np.logical_and.accumulate(~(np.diff(decoded[first:]) < 0))
            visible[first + 1 :] &= ~leading
        return _Packets(shown, decoded, keys, visible)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            import av
        except ImportError:
            raise ImportError("reading video needs PyAV: pip install 'selfreid[video]'") from None
        version = tuple(map(int, av.__version__.split(".")[:2]))
        if version < (17, 1):  # which crash on MPEG-PS and FLV, and misread BT.709's colours
            raise ImportError("reading video needs PyAV 17.1 or later: pip install -U av")
        os.stat(self.path)
        # A name is never a URL, and a playlist cannot make FFmpeg fetch one.
        options = {"protocol_whitelist": "file", "max_pixels": str(MAX_PIXELS)}
        # Before 19, PyAV must be told to pass over a title that is not UTF-8.
        lenient: Any = {"metadata_errors": "ignore"} if version < (19, 0) else {}
        with self._named_errors(), av.open(f"file:{self.path}", options=options, **lenient) as file:
            if not file.streams.video or file.streams.video[0].codec_context is None:
                raise ValueError(f"{self.path} holds no video that can be decoded")
            stream = file.streams.video[0]
            stream.codec_context.thread_count = self._workers
            stream.codec_context.thread_type = "AUTO"
            yield stream

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        from av import FFmpegError

        try:
            yield
        except FFmpegError as error:
            raise ValueError(f"cannot read the video {self.path}: {error.strerror}") from None


def _filled(stream: Any) -> Iterator[Any]:
    return (packet for packet in stream.container.demux(stream) if packet.size)


def too_short(path: str, count: int, last: int) -> ValueError:
    return ValueError(f"{path} has {count:,} frames, but its tracks need {last + 1:,}")

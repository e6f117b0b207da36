"""Frames from a video file, or from a folder of images."""

from __future__ import annotations

import configparser
import math
import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NoReturn, TypeAlias

import numpy as np

from selfreid.arrays import Bytes
from selfreid.io import images
from selfreid.io.recordings.video import Video as Video
from selfreid.io.recordings.video import too_short

Footage: TypeAlias = "Video | Folder | Unfilmed"


def open_footage(path: str, first_frame: int = 1, workers: int = 1) -> Footage:
    return Folder(path, first_frame) if os.path.isdir(path) else Video(path, workers)


class Unfilmed:
    """In place of footage, for a camera that has only the vectors in `path`."""

    fps = None

    def __init__(self, path: str) -> None:
        self.path, self.files = path, [path]

    def __len__(self) -> NoReturn:
        self.read(())

    @property
    def size(self) -> NoReturn:
        self.read(())

    def read(self, wanted: Sequence[int]) -> NoReturn:
        raise ValueError(
            f"{self.path} holds vectors, but this needs the footage: give that in their place, "
            "and them as --vectors"
        )


class Folder:
    """A folder of images, or a MOTChallenge sequence, whose ``seqinfo.ini`` gives `fps`."""

    def __init__(self, path: str, first_frame: int = 1) -> None:
        inner = os.path.join(path, "img1")
        self.path, self._first_frame = inner if os.path.isdir(inner) else path, first_frame
        names = sorted(filter(images.is_image, os.listdir(self.path)), key=_naturally)
        if not names:
            raise ValueError(f"{self.path} holds no images")
        self.files = [os.path.join(self.path, name) for name in names]
        self._stems = [os.path.splitext(name)[0] for name in names]
        self.fps = _sequence_rate(os.path.join(os.path.realpath(self.path), "..", "seqinfo.ini"))

    def __len__(self) -> int:
        return len(self.files)

    @cached_property
    def size(self) -> tuple[int, int]:
        """The first image's width and height."""
        height, width, _ = images.read(self.files[0]).shape
        return width, height

    def numbered(self, first: int) -> dict[str, int]:
        """The frame of each image, by its name less the suffix, where frames count from `first`."""
        positions: Sequence[int] = range(len(self.files))
        if (numbers := self._numbers()) and min(np.diff(numbers), default=0) == 1:
            positions = [number - self._shift(numbers) for number in numbers]
        return {stem: at + first for stem, at in zip(self._stems, positions, strict=True)}

    def read(self, wanted: Sequence[int]) -> Iterator[Bytes]:
        """The RGB frames at these rising positions, from 0."""
        return map(images.read, self._chosen(wanted))

    def _chosen(self, wanted: Sequence[int]) -> list[str]:
        """Go by the numbers in the names where they count frames, so that a gap shifts nothing."""
        if numbers := self._numbers():
            by_number, shift = dict(zip(numbers, self.files, strict=True)), self._shift(numbers)
            missing = [position for position in wanted if position + shift not in by_number]
            steps = np.diff(numbers)
            if (steps > 0).all() and not missing:
                return [by_number[position + shift] for position in wanted]
            if numbers[0] < 2 and len(steps) and steps.min() == 1 and wanted[-1] <= numbers[-1]:
                raise ValueError(f"{self.path} has no image numbered {missing[0] + shift}")
        if wanted[-1] >= len(self.files):
            raise too_short(self.path, len(self.files), wanted[-1])
        return [self.files[position] for position in wanted]

    def _numbers(self) -> list[int]:
        """The last number in each name, if the names have numbers."""
        found = [re.findall("[0-9]{1,18}", stem) for stem in self._stems]
        if any(found) and not all(found):
            stray = self.files[found.index([])]
            raise ValueError(f"{stray} has no number, unlike the frames beside it: move it away")
        return [int(digits[-1]) for digits in found if digits]

    def _shift(self, numbers: list[int]) -> int:
        """The number of the frame at position 0."""
        return numbers[0] if numbers[0] < 2 else self._first_frame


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

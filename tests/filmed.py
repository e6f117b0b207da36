"""Synthetic people as footage, by the example that users are given."""

import functools
import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from selfreid.cli import main

EXAMPLES = Path(__file__).parents[1] / "examples"


@functools.cache
def site():
    """The names in examples/synthetic_site.py."""
    pytest.importorskip("av")
    return runpy.run_path(str(EXAMPLES / "synthetic_site.py"))


def write_frames(folder, frames, name="{:06}.bmp", first=1):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames, first):
        Image.fromarray(frame).save(folder / name.format(number))
    return folder


def greys(count):
    """Small frames whose brightness is 10 times their position."""
    return np.arange(0, 10 * count, 10, dtype=np.uint8)[:, None, None, None] * np.ones(
        (32, 48, 3), np.uint8
    )


def calibrated_site(tmp_path_factory):
    """A folder of door.mp4, door.txt, hall.mp4, hall.txt, and site.npz calibrated on them."""
    folder = tmp_path_factory.getbasetemp() / "filmed-site"
    if (folder / "site.npz").exists():
        return folder
    site()["main"](folder)
    words = ["calibrate", "-o", f"{folder}/site.npz"]
    for name in ("door", "hall"):
        words += ["--camera", name, f"{folder}/{name}.mp4", f"{folder}/{name}.txt"]
    assert main(words) == 0
    return folder

"""The folders and file names of public data sets."""

from __future__ import annotations

import os
import re
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from selfreid.arrays import Array, Bools
from selfreid.evaluation import manifest
from selfreid.evaluation.folders import contents, image_names, within
from selfreid.io import tables

_VIPER = re.compile(r"(\d+)_\d+\.")
_PRID = re.compile(r"person_(\d+)\.", re.IGNORECASE)
_PRID_SHARED = 200
_GRID = re.compile(r"(\d{4})_(\d)_")
_GRID_EXTRA = "0000"

_MARKET_STYLE = re.compile(r"(-0*1|\d+)_c(\d+)(?:s(\d+)_(\d+))?", re.IGNORECASE)
_MARKET_ROLES = {"bounding_box_train": "train", "query": "probe", "bounding_box_test": "gallery"}
_DUKE = re.compile(r"\d+_c\d_f\d{7}\.")
_CUHK03 = "detected", "labeled"
_MARKET_TRAINING = 12_936  # images. Other sets copy its names, but make up their frames
# Frames in each of a camera's sequences but the last. Camera 6's first includes a pause.
_MARKET_LENGTHS = {
    1: [72681, 74546, 74881, 74761, 74891],
    2: [163691, 164727],
    3: [161708, 161769],
    4: [72707, 72473, 74810, 74541, 74910],
    5: [161095, 161724],
    6: [167801, 131268, 95817],
}

_MSMT = re.compile(r"\d+_\d+_(\d+)_")
_MSMT_FOLDERS = {"V1": ("train", "test"), "V2": ("mask_train_v2", "mask_test_v2")}
_MSMT_ROLES = {"list_train.txt": "train", "list_query.txt": "probe", "list_gallery.txt": "gallery"}


class Found(NamedTuple):
    """What becomes the attributes of a `Dataset`."""

    layout: str
    paths: Any
    ids: Any
    cameras: Any = None
    times: Any = None
    roles: Any = None
    probing: Bools | None = None
    distractor: str | None = None


def recognise(root: Path, named: dict[str, Path]) -> Found | None:
    """The data set in `root`, if it is a known one. `named` has its entries, in lower case."""
    if {"cam_a", "cam_b"} <= named.keys():
        return _two_cameras(named)
    if "list_train.txt" in named:
        return _msmt(root, named)
    if named.keys() & _MARKET_ROLES.keys():
        return _market(root, named)
    if {"probe", "gallery"} <= named.keys():
        return _grid(named)
    for boxes in _CUHK03:
        if boxes in named and (named[boxes] / "query").is_dir():
            return recognise(named[boxes], entries(named[boxes]))
    return None


def entries(folder: Path) -> dict[str, Path]:
    """What a folder holds, by its name in lower case."""
    return {name.lower(): folder / name for name in os.listdir(folder)}


def market_images(folder: Path) -> tuple[list[str], Array]:
    """A folder's images, and their id, camera, sequence and frame as four rows of text."""
    files, *fields = _parsed(folder, _MARKET_STYLE, "Market-1501")
    return files, np.array(fields)


def market_times(cameras: Array, sequences: Array, frames: Array) -> Array:
    """Seconds on each camera's own clock, which may differ from another's by 100."""
    places = zip(cameras.astype(int).tolist(), sequences.astype(int).tolist(), strict=True)
    before = [sum(_MARKET_LENGTHS.get(camera, [])[: sequence - 1]) for camera, sequence in places]
    return (frames.astype(int) + before) / 25


def _two_cameras(named: dict[str, Path]) -> Found:
    prid = any(map(_PRID.match, contents(named["cam_a"])[0]))
    layout, pattern = ("PRID2011", _PRID) if prid else ("VIPeR", _VIPER)
    rows = []
    for camera in ("cam_a", "cam_b"):
        for file, number in zip(*_parsed(named[camera], pattern, layout), strict=True):
            # Past the shared numbers, PRID2011 gives one number to two different people.
            alone = prid and int(number) > _PRID_SHARED
            rows.append((file, f"{camera}/{number}" if alone else number, camera))
    paths, ids, cameras = zip(*rows, strict=True)
    probing = np.array(cameras) == "cam_a" if prid else None
    return Found(layout, paths, ids, cameras, probing=probing)


def _grid(named: dict[str, Path]) -> Found | None:
    sides = named["probe"], named["gallery"]
    if not any(name.startswith(f"{_GRID_EXTRA}_") for name in os.listdir(sides[1])):
        return None
    probes, gallery = (_parsed(side, _GRID, "GRID") for side in sides)
    paths, ids, cameras = (a + b for a, b in zip(probes, gallery, strict=True))
    probing = np.arange(len(paths)) < len(probes[0])
    return Found("GRID", paths, ids, cameras, probing=probing, distractor=_GRID_EXTRA)


def _market(root: Path, named: dict[str, Path]) -> Found:
    paths: list[str] = []
    parts, roles = [], []
    for name, role in _MARKET_ROLES.items():
        if name not in named:
            raise ValueError(f"{root} looks like Market-1501, but lacks the folder {name}")
        files, fields = market_images(named[name])
        kept = ~np.char.startswith(fields[0], "-")  # junk; person 0000, the distractors, stays
        if not kept.any():
            raise ValueError(f"{named[name]} holds only junk images, with id -1")
        paths += compress(files, kept.tolist())
        parts.append(fields[:, kept])
        roles += [role] * kept.sum()
    ids, cameras, sequences, frames = np.hstack(parts)
    layout, times = "Market-style", None
    if (frames != "").all():
        layout = "Market-1501"
        if roles.count("train") == _MARKET_TRAINING:
            times = market_times(cameras, sequences, frames)
    elif _DUKE.match(os.path.basename(paths[0])):
        layout = "DukeMTMC-reID"
    elif (boxes := root.resolve().name.lower()) in _CUHK03:
        layout = f"CUHK03-NP {boxes}"
    distractor = None if "0000" in parts[1][0] else "0000"
    return Found(layout, paths, ids, cameras, times, roles, distractor=distractor)


def _msmt(root: Path, named: dict[str, Path]) -> Found:
    version = "V2" if named.keys() & _MSMT_FOLDERS["V2"] else "V1"
    for name in (*_MSMT_FOLDERS[version], *_MSMT_ROLES):
        if name not in named:
            raise ValueError(f"{root} looks like MSMT17, but lacks {name}")
    rows = []
    for name, role in _MSMT_ROLES.items():
        listed = tables.rows(named[name], bool, "lines of a path and an id", " \t")
        lines, cells = zip(*listed, strict=True)
        folder, part = named[_MSMT_FOLDERS[version][role != "train"]], role != "train"
        with manifest.naming(named[name]):
            files = manifest.files(folder, [row[0] for row in cells], lines)
            for line, row, file in zip(lines, cells, files, strict=True):
                camera = _MSMT.match(os.path.basename(file))
                if not (camera and len(row) == 2 and row[1].isdecimal()):
                    raise manifest.RowError(line, "this is not an MSMT17 image and then its id")
                # The people who train and those who are tested are each numbered from 0.
                rows.append((file, f"{('train', 'test')[part]}/{int(row[1])}", camera[1], role))
    paths, ids, cameras, roles = zip(*rows, strict=True)
    return Found(f"MSMT17 {version}", paths, ids, cameras, roles=roles)


def _parsed(folder: Path, pattern: re.Pattern[str], layout: str) -> list[list[str]]:
    """The images of a known data set's folder, then each field of their names."""
    names = image_names(os.listdir(folder))
    if not names:
        raise ValueError(f"{folder} holds no images")
    fields = []
    for name in names:
        if not (found := pattern.match(name)):
            raise ValueError(
                f"{folder / name} is not named as {layout}'s images are: for other data, "
                "list the images in a CSV of path,id,camera"
            )
        fields.append(found.groups(""))
    return [within(folder, names), *map(list, zip(*fields, strict=True))]

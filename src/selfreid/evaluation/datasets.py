"""Labelled images on disk, in the layouts that people have."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from selfreid.arrays import Array, labels
from selfreid.evaluation import manifest
from selfreid.io import images

_VIPER = re.compile(r"(\d+)_\d+\.")
_PRID = re.compile(r"person_(\d+)\.", re.IGNORECASE)
_PRID_SHARED = 200
_MARKET = re.compile(r"(-1|\d+)_c(\d+)s\d+_")
_MARKET_ROLES = {"bounding_box_train": "train", "query": "probe", "bounding_box_test": "gallery"}
# Folders that hold a part of a data set, or one camera's images, and not one person's.
_NOT_A_PERSON = re.compile(
    r"(probes?|quer(y|ies)|galler(y|ies)|train(ing|val)?|test(ing)?|val(id|idation)?|distractors?"
    r"|images?|imgs?|crops|frames)([\W_]?(set|data|images|all))?"
    r"|(images?|bounding_box)_[a-z]+|(cam(era)?|view|channel|ch)([\W_]?\d+|[\W_][a-z]+|[a-d])"
    r"|[a-z]+[\W_]cam(era)?",
    re.IGNORECASE,
)
_ID_AND_CAMERA = re.compile(r"(\d+)_c(?:am)?\d")


class Dataset:
    """Image files, with the person in each and, if known, the camera that took it.

    `paths` is a list. `ids` and `cameras` are arrays of strings; `cameras` may be None. Where the
    data set fixes its own split, `roles` marks each image "train", "probe" or "gallery".
    `layout` names the kind of data set, and `source` is the manifest, if it has one.
    """

    def __init__(
        self, paths: Iterable[str | os.PathLike[str]], ids: Any, cameras: Any = None
    ) -> None:
        self.paths = [path if type(path) is str else os.fspath(path) for path in paths]
        if not self.paths:
            raise ValueError("a data set needs at least one image")
        self.ids = labels(ids, len(self.paths), "ids")
        self.cameras = None if cameras is None else labels(cameras, len(self.paths), "cameras")
        self.roles: Array | None = None
        self.layout = "list"
        self.source: str | None = None

    def __len__(self) -> int:
        return len(self.paths)

    def __repr__(self) -> str:
        cameras = "unknown" if self.cameras is None else len(set(self.cameras))
        return (
            f"<Dataset: {self.layout}, {len(self)} images, {len(set(self.ids))} people, "
            f"{cameras} cameras>"
        )

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Dataset:
        """Open VIPeR, PRID2011, Market-1501, a folder per person, or a CSV of path,id,camera.

        A folder that holds ``manifest.csv`` stands for that file. No image is decoded.
        """
        root = Path(path)
        if not root.is_dir():
            if images.is_image(root):
                raise ValueError(f"{root} is one image: give a folder or a CSV of path,id,camera")
            data = cls._of("manifest", *manifest.read(root))
            data.source = os.fspath(root)
            return data
        named = {name.lower(): root / name for name in os.listdir(root)}
        if "manifest.csv" in named:
            return cls.open(named["manifest.csv"])
        if "single_shot" in named:
            return cls.open(named["single_shot"])
        if {"cam_a", "cam_b"} <= named.keys():
            return cls._two_cameras({camera: named[camera] for camera in ("cam_a", "cam_b")})
        if named.keys() & _MARKET_ROLES.keys():
            return cls._market(root, named)
        files, folders = listing(root)
        if len(folders) == 1 and not files and listing(folders[0])[1]:
            return cls.open(folders[0])  # the folder that an archive unpacks into
        return cls._folder_per_person(root, files, folders)

    @classmethod
    def _of(cls, layout: str, paths: Iterable[str], ids: Any, cameras: Any = None) -> Dataset:
        data = cls(paths, ids, cameras)
        data.layout = layout
        return data

    @classmethod
    def _two_cameras(cls, folders: dict[str, Path]) -> Dataset:
        prid = any(map(_PRID.match, _contents(folders["cam_a"])[0]))
        layout, pattern = ("PRID2011", _PRID) if prid else ("VIPeR", _VIPER)
        rows = []
        for camera, folder in folders.items():
            for file, number in zip(*_parsed(folder, pattern, layout), strict=True):
                # Past the shared numbers, PRID2011 gives one number to two different people.
                alone = prid and int(number) > _PRID_SHARED
                rows.append((file, f"{camera}/{number}" if alone else number, camera))
        return cls._of(layout, *zip(*rows, strict=True))

    @classmethod
    def _market(cls, root: Path, folders: dict[str, Path]) -> Dataset:
        paths: list[str] = []
        ids, cameras, roles = [], [], []
        for name, role in _MARKET_ROLES.items():
            if name not in folders:
                raise ValueError(f"{root} looks like Market-1501, but lacks the folder {name}")
            files, people, seen_by = _parsed(folders[name], _MARKET, "Market-1501")
            person = np.array(people)
            kept = person != "-1"  # junk; person 0000, the distractors, stays
            if not kept.any():
                raise ValueError(f"{folders[name]} holds only junk images, with id -1")
            paths += compress(files, kept.tolist())
            ids.append(person[kept])
            cameras.append(np.array(seen_by)[kept])
            roles.append(np.full(kept.sum(), role))
        data = cls._of("Market-1501", paths, np.hstack(ids), np.hstack(cameras))
        data.roles = np.hstack(roles)
        return data

    @classmethod
    def _folder_per_person(cls, root: Path, loose: list[Path], folders: list[Path]) -> Dataset:
        advice = "give each person a folder of images, or list them in a CSV of path,id,camera"
        if loose:
            raise ValueError(f"{loose[0]} is in no person's folder: {advice}")
        parts = [folder.name for folder in folders if _NOT_A_PERSON.fullmatch(folder.name)]
        # One such name among people's is a name: there are people called Val.
        if len(parts) >= max(len(folders) / 2, min(len(folders), 2), 1):
            raise ValueError(
                f"the folders {', '.join(parts[:5])} of {root} look like cameras or parts of a "
                f"data set, not people: {advice}"
            )
        paths, ids = [], []
        for folder in folders:
            names, deeper = _contents(folder)
            if deeper:
                inner = folder / deeper[0]
                raise ValueError(f"{inner} is a folder inside a person's folder: {advice}")
            named = [found[1] for found in map(_ID_AND_CAMERA.match, names) if found]
            if 1 < len(set(named)) < len(named):  # numbers that never repeat only count images
                raise ValueError(f"the names in {folder} are those of several people: {advice}")
            paths += _within(folder, names)
            ids += [folder.name] * len(names)
        if not paths:
            raise ValueError(f"{root} holds no images: {advice}")
        return cls._of("folder per person", paths, ids)


def listing(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's images and its subfolders, each sorted, without what systems leave behind."""
    files, folders = _contents(folder)
    return [folder / name for name in files], [folder / name for name in folders]


def _contents(folder: Path) -> tuple[list[str], list[str]]:
    """The names in `listing`. Making a `Path` takes longer than finding a file."""
    files: list[str] = []
    folders: list[str] = []
    with os.scandir(folder) as entries:
        for entry in entries:
            (folders if entry.is_dir() else files).append(entry.name)
    folders = [name for name in folders if not name.startswith((".", "__MACOSX", "@eaDir"))]
    return _image_names(files), sorted(folders)


def _image_names(names: list[str]) -> list[str]:
    """Those that are images', in order. One name is enough to judge all that end as it does."""
    visible = [name for name in names if name[0] != "."]
    endings = {name[-6:] for name in visible}
    if others := {ending for ending in endings if not images.is_image("name" + ending)}:
        visible = [name for name in visible if name[-6:] not in others]
    return sorted(visible)


def _within(folder: Path, names: list[str]) -> list[str]:
    prefix = os.path.join(folder, "")
    return [prefix + name for name in names]


def _parsed(folder: Path, pattern: re.Pattern[str], layout: str) -> list[list[str]]:
    """The images of a known data set's folder, then each field of their names."""
    names = _image_names(os.listdir(folder))
    if not names:
        raise ValueError(f"{folder} holds no images")
    fields = []
    for name in names:
        if not (found := pattern.match(name)):
            raise ValueError(
                f"{folder / name} is not named as {layout}'s images are: for other data, "
                "list the images in a CSV of path,id,camera"
            )
        fields.append(found.groups())
    return [_within(folder, names), *map(list, zip(*fields, strict=True))]

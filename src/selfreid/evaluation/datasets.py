"""Labelled images on disk, in the layouts that people have."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from selfreid import images
from selfreid.arrays import Array, labels
from selfreid.evaluation import manifest

_VIPER = re.compile(r"(\d+)_\d+\.")
_PRID = re.compile(r"person_(\d+)\.", re.IGNORECASE)
_PRID_SHARED = 200
_MARKET = re.compile(r"(-1|\d+)_c(\d+)s\d+_")
_MARKET_ROLES = {"bounding_box_train": "train", "query": "probe", "bounding_box_test": "gallery"}


class Dataset:
    """Image files, with the person in each and, if known, the camera that took it.

    `paths` is a list. `ids` and `cameras` are arrays of strings; `cameras` may be None. Where the
    data set fixes its own split, `roles` marks each image "train", "probe" or "gallery".
    `layout` names the kind of data set, and `source` is the manifest, if it has one.
    """

    def __init__(
        self, paths: Iterable[str | os.PathLike[str]], ids: Any, cameras: Any = None
    ) -> None:
        self.paths = [os.fspath(path) for path in paths]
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
            data = cls._of("manifest", manifest.read(root))
            data.source = os.fspath(root)
            return data
        files, folders = listing(root)
        named = {entry.name.lower(): entry for entry in root.iterdir()}
        if "manifest.csv" in named:
            return cls.open(named["manifest.csv"])
        if "single_shot" in named:
            return cls.open(named["single_shot"])
        if {"cam_a", "cam_b"} <= named.keys():
            return cls._two_cameras({camera: named[camera] for camera in ("cam_a", "cam_b")})
        if named.keys() & _MARKET_ROLES.keys():
            return cls._market(root, named)
        if len(folders) == 1 and not files and listing(folders[0])[1]:
            return cls.open(folders[0])  # the folder that an archive unpacks into
        return cls._folder_per_person(root, files, folders)

    @classmethod
    def _of(cls, layout: str, rows: Iterable[tuple[Path | str, str, str | None]]) -> Dataset:
        paths, ids, cameras = zip(*rows, strict=True)
        data = cls(paths, ids, None if cameras[0] is None else cameras)
        data.layout = layout
        return data

    @classmethod
    def _two_cameras(cls, folders: dict[str, Path]) -> Dataset:
        prid = any(_PRID.match(file.name) for file in listing(folders["cam_a"])[0])
        layout, pattern = ("PRID2011", _PRID) if prid else ("VIPeR", _VIPER)
        rows = []
        for camera, folder in folders.items():
            for file, (number,) in _parsed(folder, pattern, layout):
                # Past the shared numbers, PRID2011 gives one number to two different people.
                alone = prid and int(number) > _PRID_SHARED
                rows.append((file, f"{camera}/{number}" if alone else number, camera))
        return cls._of(layout, rows)

    @classmethod
    def _market(cls, root: Path, folders: dict[str, Path]) -> Dataset:
        rows, roles = [], []
        for name, role in _MARKET_ROLES.items():
            if name not in folders:
                raise ValueError(f"{root} looks like Market-1501, but lacks the folder {name}")
            for file, (person, camera) in _parsed(folders[name], _MARKET, "Market-1501"):
                if person != "-1":  # junk; person 0000, the distractors, stays
                    rows.append((file, person, camera))
                    roles.append(role)
        if len(set(roles)) < len(_MARKET_ROLES):
            raise ValueError(f"one of the folders of {root} holds only junk images, with id -1")
        data = cls._of("Market-1501", rows)
        data.roles = labels(roles, len(roles), "roles")
        return data

    @classmethod
    def _folder_per_person(cls, root: Path, loose: list[Path], folders: list[Path]) -> Dataset:
        advice = "give each person a folder of images, or list them in a CSV of path,id,camera"
        if loose:
            raise ValueError(f"{loose[0]} is in no person's folder: {advice}")
        rows = []
        for folder in folders:
            files, deeper = listing(folder)
            if deeper:
                raise ValueError(f"{deeper[0]} is a folder inside a person's folder: {advice}")
            rows += [(file, folder.name, None) for file in files]
        if not rows:
            raise ValueError(f"{root} holds no images: {advice}")
        return cls._of("folder per person", rows)


def listing(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's images and its subfolders, each sorted, without what systems leave behind."""
    files, folders = [], []
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.is_dir():
                if not entry.name.startswith((".", "__MACOSX", "@eaDir")):
                    folders.append(folder / entry.name)
            elif images.is_image(entry.name):
                files.append(folder / entry.name)
    return files, folders


def _parsed(folder: Path, pattern: re.Pattern[str], layout: str) -> list[tuple[Path, Any]]:
    """Each image of a known data set's folder, with the fields of its name."""
    found = []
    for file in listing(folder)[0]:
        if not (match := pattern.match(file.name)):
            raise ValueError(
                f"{file} is not named as {layout}'s images are: for other data, "
                "list the images in a CSV of path,id,camera"
            )
        found.append((file, match.groups()))
    if not found:
        raise ValueError(f"{folder} holds no images")
    return found

"""Labelled images on disk, in the layouts that people have."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from selfreid.arrays import Array, Bools, labels
from selfreid.evaluation import manifest
from selfreid.evaluation.folders import contents, within
from selfreid.evaluation.layouts import Found, entries, recognise
from selfreid.identities.checks import crop_times
from selfreid.io import images

ROLES = "train", "validation", "test", "probe", "gallery"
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
    """Image files, with the person in each and, if known, the camera and the time.

    `paths` is a list. `ids` and `cameras` are arrays of strings, and `times` one of seconds. Where
    the data set fixes its own split, `roles` marks each image with one of `ROLES`. Where it fixes
    only which images may be probes, `probing` marks them. Images with the id `distractor` show
    no one person. `layout` names the kind of data set, and `source` is its manifest.
    Whatever is unknown is None.
    """

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str]],
        ids: Any,
        cameras: Any = None,
        *,
        times: Any = None,
        roles: Any = None,
    ) -> None:
        self.paths = [path if type(path) is str else os.fspath(path) for path in paths]
        if not (count := len(self.paths)):
            raise ValueError("a data set needs at least one image")
        self.ids = labels(ids, count, "ids")
        self.cameras = None if cameras is None else labels(cameras, count, "cameras")
        self.times: Array | None = None if times is None else crop_times(times, count)[:, 0]
        self.roles = None if roles is None else labels(roles, count, "roles")
        if self.roles is not None and (unknown := set(self.roles.tolist()) - set(ROLES)):
            raise ValueError(f"each role must be one of {', '.join(ROLES)}, not {min(unknown)!r}")
        self.probing: Bools | None = None
        self.distractor: str | None = None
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
        """Open a public data set's folder, a folder per person, or a CSV of path,id,camera.

        A folder that holds ``manifest.csv`` stands for that file. No image is decoded.
        """
        root = Path(path)
        if not root.is_dir():
            if images.is_image(root):
                raise ValueError(f"{root} is one image: give a folder or a CSV of path,id,camera")
            data = cls._of(Found("manifest", *manifest.read(root)))
            data.source = os.fspath(root)
            return data
        named = entries(root)
        for inner in ("manifest.csv", "single_shot"):
            if inner in named:
                return cls.open(named[inner])
        if found := recognise(root, named):
            return cls._of(found)
        files, folders = listing(root)
        if len(folders) == 1 and not files and listing(folders[0])[1]:
            return cls.open(folders[0])  # the folder that an archive unpacks into
        return cls._of(_folder_per_person(root, files, folders))

    @classmethod
    def _of(cls, found: Found) -> Dataset:
        data = cls(found.paths, found.ids, found.cameras, times=found.times, roles=found.roles)
        data.layout, data.probing, data.distractor = found.layout, found.probing, found.distractor
        return data


def _folder_per_person(root: Path, loose: list[Path], folders: list[Path]) -> Found:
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
        names, deeper = contents(folder)
        if deeper:
            inner = folder / deeper[0]
            raise ValueError(f"{inner} is a folder inside a person's folder: {advice}")
        named = [found[1] for found in map(_ID_AND_CAMERA.match, names) if found]
        if 1 < len(set(named)) < len(named):  # numbers that never repeat only count images
            raise ValueError(f"the names in {folder} are those of several people: {advice}")
        paths += within(folder, names)
        ids += [folder.name] * len(names)
    if not paths:
        raise ValueError(f"{root} holds no images: {advice}")
    return Found("folder per person", paths, ids)


def listing(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's images and its subfolders, each sorted, without what systems leave behind."""
    files, folders = contents(folder)
    return [folder / name for name in files], [folder / name for name in folders]

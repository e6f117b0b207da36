"""The images in a folder, without what systems leave behind."""

from __future__ import annotations

import os
from pathlib import Path

from selfreid.io import images


def contents(folder: Path) -> tuple[list[str], list[str]]:
    """The names of a folder's images and subfolders. A `Path` takes longer to make than to find."""
    files: list[str] = []
    folders: list[str] = []
    with os.scandir(folder) as entries:
        for entry in entries:
            (folders if entry.is_dir() else files).append(entry.name)
    folders = [name for name in folders if not name.startswith((".", "__MACOSX", "@eaDir"))]
    return image_names(files), sorted(folders)


def image_names(names: list[str]) -> list[str]:
    """Those that are images', in order. One name is enough to judge all that end as it does."""
    visible = [name for name in names if name[0] != "."]
    endings = {name[-6:] for name in visible}
    if others := {ending for ending in endings if not images.is_image("name" + ending)}:
        visible = [name for name in visible if name[-6:] not in others]
    return sorted(visible)


def within(folder: Path, names: list[str]) -> list[str]:
    prefix = os.path.join(folder, "")
    return [prefix + name for name in names]

"""Which of a table's rows are wanted: one camera's people, less those that a truth ignores."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np

from selfreid.arrays import Array, Bools
from selfreid.io.recordings.table import Table

_PERSON = re.compile(r"persons?|people|pedestrians?|humans?", re.IGNORECASE)
_TRUTH = re.compile(r"(?<![a-z])(gt|(ground)?truth)(?![a-z])", re.IGNORECASE)


def of_camera(table: Table, names: Sequence[str]) -> tuple[Bools, str | None]:
    """The rows of the camera with one of these names, or with the first one's number."""
    if "camera" not in table.layout.roles:
        return np.ones(len(table.values), bool), None
    words, codes = np.array(table.words("camera"), object), table.column("camera").astype(int)
    cameras = list(dict.fromkeys(words if table.files != [table.path] else words[np.unique(codes)]))
    fits = cameras
    if len(cameras) > 1:
        fits = [one for name in names for one in cameras if _plain(one) == _plain(name)][:1]
        if not fits and names and _number(names[0]):
            fits = [one for one in cameras if _number(one) == _number(names[0])]
        if len(fits) != 1:
            raise ValueError(
                f"{table.path} holds the cameras {', '.join(cameras[:20])}: "
                "give --camera one of these names, or a name that ends in its number"
            )
    return (words == fits[0])[codes] if fits else np.ones(0, bool), next(iter(fits), None)


def _plain(name: str) -> str:
    return re.sub(r"\W", "_", name.casefold())


def _number(name: str) -> list[str]:
    return [digits.lstrip("0") for digits in re.findall(r"([0-9]+)(?:\.0+)?$", name)]


def not_ignored(table: Table, rows: Bools, truth: bool) -> Bools:
    """`rows`, less those that ground truth marks with a 0. A tracker's confidence drops nothing."""
    roles, values = table.layout.roles, table.values
    if "flag" in roles:
        flags, truth = table.column("flag"), True
    elif "confidence" in roles and table.layout.kind == "named":
        flags = table.column("confidence")
    elif roles[6:7] == ("other",):
        flags, truth = values[:, 6], truth or _has_truths_columns(table)
    else:
        return rows
    zeros = flags == 0
    if not (zeros & rows).any() or not (ones := flags == 1).any() or not (zeros | ones).all():
        return rows
    count = int((zeros & rows).sum())
    if truth or _TRUTH.search("/".join(os.path.normpath(table.path).split(os.sep)[-2:])):
        message = f"{table.path}: left out {count:,} rows that the ground truth marks with 0"
        rows = rows & ones
    else:
        message = (
            f"{table.path}: read all rows, though {count:,} have 0 where ground truth has its "
            "flag; if they are to be ignored, name the file gt.txt"
        )
    warnings.warn(message, stacklevel=2)
    return rows


def _has_truths_columns(table: Table) -> bool:
    """A class from 1 and a visibility, as from MOT16 on, or MOT 2015's place in the world."""
    rest = table.values[:, 7:]
    if set(table.layout.roles[7:]) != {"other"}:
        return False
    if rest.shape[1] == 2:
        return bool((rest[:, 0] >= 1).all() and (np.abs(rest[:, 1]) <= 1).all())
    return rest.shape[1] == 3 and not _are_whole(rest[:, 0])


def of_class(table: Table, rows: Bools, wanted: int | str | None) -> Bools:
    """`rows`, of the class `wanted` alone, or else of the one that is named for people."""
    numbers = _class_numbers(table, wanted is not None)
    has_labels = "label" in table.layout.roles
    if numbers is not None and (not has_labels or isinstance(wanted, int)):
        distinct, codes = np.unique(numbers, return_inverse=True)
        words = [f"{value:.15g}" for value in distinct]
    elif has_labels:
        words, codes = table.words("label"), table.column("label").astype(int)
    elif wanted is not None and table.header:
        raise ValueError(f"{table.path} has no class column among {', '.join(table.header[:20])}")
    else:
        return rows
    words = [normalize("NFKC", word).casefold().rstrip(".") for word in words]
    found = list(dict.fromkeys(words[code] for code in np.flatnonzero(np.bincount(codes[rows]))))
    listed = ", ".join(word[:30] for word in found[:10])
    if not found:
        return rows
    if wanted is not None:
        if (chosen := [str(wanted).casefold()])[0] not in found:
            raise ValueError(f"{table.path} has no class {wanted}: it holds {listed}")
    elif len(found) == 1 and not has_labels:
        return rows
    elif not (chosen := list(filter(_PERSON.fullmatch, found))):
        raise ValueError(
            f"{table.path} has the classes {listed}: say which is people with --class"
            + (not has_labels) * " (1 in MOTChallenge, 0 in COCO)"
        )
    people = rows & np.array([word in chosen for word in words])[codes]
    if wanted is None and (others := int(rows.sum() - people.sum())):
        warnings.warn(
            f"{table.path}: left out {others:,} rows of classes other than {chosen[0]}",
            stacklevel=2,
        )
    return people


def _class_numbers(table: Table, asked: bool) -> Array | None:
    """The column of classes. Without a header, it has to be told from what else may stand there."""
    roles, values = table.layout.roles, table.values
    if "class" in roles:
        return table.column("class")
    if table.layout.kind != "MOT" or "label" in roles:
        return None
    # The class is eighth, after the confidence, unless a writer has put it first of the two.
    for column in (7, 6):
        if roles[column : column + 1] != ("other",):
            continue
        found = values[:, column]
        if not _are_whole(found) or (found == -1).all():
            continue
        if column == 6:  # not confidences in per cent, nor flags, nor all one value
            fits = (found == 0).any() and (found.max() > 1 or (asked and len(roles) == 7))
            fits = fits and (asked or _is_steady(table, found))
        elif len(roles) >= 10:  # not MOT 2015's x, y and z in the world
            fits = asked or (values[:, 9] == -1).all() or (values[:, 8] == values[0, 8]).all()
        else:
            fits = True
        if fits:
            return found
    return None


def _are_whole(values: Array) -> bool:
    return bool((values == np.rint(values)).all())


def _is_steady(table: Table, values: Array) -> bool:
    """Whether these values seldom change along a track."""
    order = np.argsort(ids := table.column("id"), kind="stable")
    along = np.diff(ids[order]) == 0
    return bool((along & (values[order][1:] != values[order][:-1])).sum() <= 0.1 * along.sum())

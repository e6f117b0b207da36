"""What each column of a tracker's output holds, by its heading or by its place."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

EXPECTED = "rows of frame,id,left,top,width,height"
# What a header may call each column, best first, less case, punctuation, units and a leading "box".
_NAMES = {
    "frame": "frame frameid frameno framenr framenumber framenum frameidx frameindex",
    "id": "trackid trackerid trackingid track tid targetid objectid objid personid pid identity id",
    "left": "left x1 xmin minx xtl tlx topleftx xtopleft xleft x",
    "top": "top y1 ymin miny ytl tly toplefty ytopleft ytop y",
    "width": "width w",
    "height": "height h",
    "right": "right x2 xmax maxx xbr brx",
    "bottom": "bottom y2 ymax maxy ybr bry",
    "centre_x": "cx xc xcenter centerx xcentre centrex",
    "centre_y": "cy yc ycenter centery ycentre centrey",
    "confidence": "conf confidence score",
    "flag": "flag consider notignored",
    "class": "class classid cls clsid classidx category categoryid",
    "label": "classname clsname classlabel categoryname objlabel objecttype objectclass label",
    "camera": "camera cameraid cam camid cameraname streamid sourceid",
}
_BOXES = (
    ("left", "top", "width", "height"),
    ("left", "top", "right", "bottom"),
    ("centre_x", "centre_y", "width", "height"),
)
_NUMBER = re.compile(r"[+-]?([.,]?\d[\d.,]*([eE][+-]?\d+)?|(?i:nan|inf))")
MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "none", "null"}
_WHOLE = re.compile(r"\d+([.,]0*)?")
_TEXT = re.compile(f"(?!{_NUMBER.pattern}$).+")
_WORDS = re.compile(r"(?!inf$)[^\W\d][\w -]*")


class Layout(NamedTuple):
    """A kind of table: each column's role, and how its writer counts."""

    roles: tuple[str, ...]
    """Keys of `_NAMES`; "other" for a number that is only written again; "" for one not read."""
    kind: str
    """Either "MOT", "named" if it has a header, or another writer's name."""
    first_frame: int = 1
    first_pixel: int = 1


def _layout(roles: str, kind: str, first_frame: int) -> Layout:
    return Layout(tuple(roles.split(",")), kind, first_frame, first_pixel=0)


AI_CITY = _layout("camera,id,frame,left,top,width,height", "AI City", 0)
KITTI = _layout("frame,id,label,,,,left,top,right,bottom", "KITTI", 0)
# The rows that `folders` makes from a file for each frame.
DEEPSTREAM = _layout("camera,frame,id,left,top,right,bottom,confidence,label", "DeepStream", 0)
ULTRALYTICS = _layout(
    "camera,frame,id,centre_x,centre_y,width,height,confidence,class", "Ultralytics", 1
)


def count_numbers(cells: Sequence[str]) -> int:
    return sum(_NUMBER.fullmatch(cell) is not None for cell in cells)


def known(header: Sequence[str]) -> dict[str, int]:
    """The column of each role that these headings name."""
    bare = [re.sub(r"[(\[].*|[^a-z0-9]", "", cell.lower()) for cell in header]
    bare = [re.sub("^(bbox|bb|box)", "", cell) for cell in bare]
    found = {
        role: [bare.index(w) for w in words.split() if w in bare] for role, words in _NAMES.items()
    }
    return {role: columns[0] for role, columns in found.items() if columns}


def by_name(header: list[str], sample: list[list[str]], place: str) -> Layout:
    """The layout that a header declares. `sample` holds the first rows beneath it."""
    at = known(header)
    box = max(_BOXES, key=lambda roles: sum(role in at for role in roles))
    if missing := [role for role in ("frame", "id", *box) if role not in at]:
        raise ValueError(
            f"{place}: the header has no column for {' or '.join(missing)}. Its columns are "
            f"{', '.join(cell[:30] for cell in header[:20])}: name them frame, id, left, top, "
            "and width, height or right, bottom"
        )
    roles = [""] * max(map(len, [header, *sample[:1]]))
    for role, column in at.items():
        if role in box or not any(role in other for other in _BOXES):
            roles[column] = role
    for role in ("class", "label"):  # either heading may stand over numbers or over names
        if role in at:
            roles[at[role]] = ""
            actual = "label" if _holds(_TEXT, sample, at[role]) else "class"
            roles[at[role]] = "" if actual in roles else actual
    return Layout(tuple(roles), "named")


def by_place(sample: list[list[str]]) -> Layout:
    """The layout of a table without a header, from its first rows."""
    width = max(len(sample[0]), 6)
    if width >= 17 and _holds(_WORDS, sample, 2):
        layout = KITTI
    elif 7 <= width <= 10 and _is_ai_city(sample):
        layout = AI_CITY
    else:
        roles = ["frame", "id", *_BOXES[0]]
        for column in range(6, width):
            if "label" not in roles and column < 8 and _holds(_WORDS, sample, column):
                roles.append("label")
            else:
                roles.append("" if _holds(_TEXT, sample, column) else "other")
        layout = Layout(tuple(roles), "MOT")
    return layout._replace(roles=layout.roles + ("",) * (width - len(layout.roles)))


def _holds(pattern: re.Pattern[str], sample: list[list[str]], column: int) -> bool:
    """Whether most of a column's filled cells are of this form."""
    cells = [row[column] for row in sample[:100] if column < len(row)]
    cells = [cell for cell in cells if cell.lower() not in MISSING]
    return 2 * sum(pattern.fullmatch(cell) is not None for cell in cells) > len(cells)


def _is_ai_city(sample: list[list[str]]) -> bool:
    """Read as MOT, its heights would be confidences, and its tracks repeat or have no class."""
    repeats = len({tuple(row[:2]) for row in sample}) < 0.9 * len({tuple(r[:3]) for r in sample})
    spec = len(sample[0]) == 9 and _holds(_WHOLE, sample, 2) and not _holds(_WHOLE, sample, 7)
    return (repeats or spec) and _holds(re.compile(r"[1-9]\d+([.,]\d*)?"), sample, 6)

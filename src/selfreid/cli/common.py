"""Options and output that several commands share."""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from selfreid.cli import printable

if TYPE_CHECKING:
    from selfreid.model import Model

DATA_HELP = "VIPeR, PRID2011, Market-1501, a folder per person, or a CSV of path,id,camera"
_SETTINGS = ("dim", "categories", "classifier", "alpha")


def count(text: str) -> int:
    """An option's value that must be a whole number of at least 1."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def add_workers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workers", type=count, default=1, metavar="N", help="cores (default 1)")


def add_settings(parser: argparse.ArgumentParser) -> None:
    """The options that `new_model` reads."""
    group = parser.add_argument_group("model settings")
    group.add_argument("--preset", help="paper, lf or kissme, in place of the default model")
    group.add_argument("--dim", type=count, metavar="N", help="dimensions of each metric")
    group.add_argument("--categories", type=count, metavar="N", help="categories of difficulty")
    group.add_argument("--classifier", metavar="NAME", help="what predicts a probe's category")
    group.add_argument("--alpha", type=float, help="the global distance's share, 0 to 1")


def settings(args: argparse.Namespace) -> dict[str, Any]:
    """The model settings that were given."""
    given = {name: getattr(args, name) for name in ("preset", *_SETTINGS)}
    return {name: value for name, value in given.items() if value is not None}


def new_model(args: argparse.Namespace) -> Model:
    from selfreid.model import Model

    given = settings(args)
    return Model.preset(given.pop("preset"), **given) if "preset" in given else Model(**given)


def check_writable(path: str, inputs: Iterable[str | None] = ()) -> None:
    """Refuse, before any long work, an output that cannot be written or would replace an input."""
    folder = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path):
        raise ValueError(f"cannot write {path}: it is a folder")
    if not os.path.isdir(folder):
        raise ValueError(f"cannot write {path}: there is no folder {folder}")
    if not os.access(folder, os.W_OK):
        raise ValueError(f"cannot write {path}: the folder {folder} is read-only")
    if os.path.exists(path) and any(
        source and os.path.exists(source) and os.path.samefile(path, source) for source in inputs
    ):
        raise ValueError(f"cannot write {path}: it is one of the inputs")


def report(args: argparse.Namespace, fields: Mapping[str, Any], text: str) -> None:
    """Print a command's result: `fields` if --json was given, and otherwise `text`."""
    print(json.dumps(fields, allow_nan=False) if args.json else text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Rows in aligned columns."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

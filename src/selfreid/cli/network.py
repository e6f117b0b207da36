"""The options with which commands are given a network."""

from __future__ import annotations

import argparse
from typing import Any

from selfreid.cli import common
from selfreid.embedding.pixels import DEFAULT, PRESETS
from selfreid.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("a network as a second opinion")
    group.add_argument(
        "--network", metavar="FILE", help="an ONNX file; with a saved model, where its own is now"
    )
    group.add_argument(
        "--pixels", choices=PRESETS, help=f"how the network wants them (default {DEFAULT})"
    )


def keywords(args: argparse.Namespace) -> dict[str, Any]:
    """For a new `Model`."""
    return {"network": args.network, "pixels": args.pixels}


def new_model(args: argparse.Namespace) -> Model:
    """`common.new_model`, with any network."""
    given = common.settings(args) | keywords(args)
    return Model.preset(given.pop("preset", "default"), **given)


def load(path: str, args: argparse.Namespace) -> Model:
    """A saved model, whose network may have moved."""
    if args.pixels:
        raise ValueError("--pixels is for a new model: a saved one knows what its network wants")
    return Model.load(path, network=args.network)

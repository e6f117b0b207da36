"""``selfreid link --site`` and ``--video``"""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from selfreid.io.recordings import Recording
from selfreid.linked import Linked
from selfreid.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""


def check(args: argparse.Namespace, recordings: Sequence[Recording]) -> None:
    """Refuse, before any long work, what `write` could not do."""


def write(args: argparse.Namespace, linked: Linked, model: Model | None) -> list[str]:
    """Write what was asked for, and return the files' names."""
    return []

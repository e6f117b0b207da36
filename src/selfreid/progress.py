"""Progress bars, on standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def shown(steps: Iterable[T], title: str, progress: bool | None) -> Iterable[T]:
    """`steps`, with a bar if `progress` is true, or if it is None and a person is watching."""
    watched = progress is None and sys.stderr is not None and sys.stderr.isatty()
    if not (progress or watched):
        return steps
    from tqdm import tqdm

    return tqdm(steps, title, leave=False, delay=1 if watched else 0)

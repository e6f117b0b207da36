"""Progress bars, on standard error."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def shown(steps: Iterable[T], title: str, progress: bool | None) -> Iterable[T]:
    """`steps`, with a bar if `progress` is true, or if it is None and a person is watching."""
    if progress is False:
        return steps
    from tqdm import tqdm

    if progress:
        return tqdm(steps, title, leave=False)
    return tqdm(steps, title, leave=False, disable=None, delay=1)

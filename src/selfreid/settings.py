"""A model's keywords, checked, and the presets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

from selfreid.arrays import Array, Ints, whole_number
from selfreid.embedding.descriptors import DESCRIPTORS, Descriptor

# Called with rows (n, p), each row's person and a largest width k; returns a (p, <= k) matrix.
Learner: TypeAlias = "Callable[[Array, Ints, int], Array]"

LEARNERS = ("fisher", "lfda", "kissme")
CLASSIFIERS = ("neighbours", "svm")
MAX_WIDTH = 4096
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {"descriptor": "cells", "learner": "lfda", "rank_thresholds": (1,)},
    "lf": {"descriptor": "cells", "learner": "lfda"},
    "kissme": {"descriptor": "cells", "learner": "kissme"},
}
# A short name means the newest definition. Files hold the numbered name, which never changes.
_NEWEST = {name.rpartition("-")[0]: name for name in DESCRIPTORS}


class Settings(NamedTuple):
    """What the user chose. `Model` describes each."""

    descriptor: str | None
    learner: str | Learner
    dim: int | None
    categories: int
    rank_thresholds: tuple[int, ...] | None
    classifier: str
    alpha: float
    seed: int

    @property
    def describer(self) -> Descriptor | None:
        """The descriptor that `descriptor` names."""
        return DESCRIPTORS[self.descriptor] if self.descriptor else None


def checked(
    descriptor: str | None,
    learner: str | Learner,
    dim: int | None,
    categories: int | None,
    rank_thresholds: Sequence[int] | None,
    classifier: str,
    alpha: float,
    seed: int,
) -> Settings:
    """The settings, or an error that names the keyword at fault."""
    if descriptor not in (None, *DESCRIPTORS):
        descriptor = _NEWEST[one_of(descriptor, tuple(_NEWEST), "descriptor")]
    if not callable(learner):
        one_of(learner, LEARNERS, "learner")
    if dim is not None and (dim := whole_number(dim, "dim")) > MAX_WIDTH:
        raise ValueError(f"dim must be at most {MAX_WIDTH}, not {dim}")
    if categories is not None:
        categories = whole_number(categories, "categories")
    cuts = None
    if rank_thresholds is not None:
        if not hasattr(rank_thresholds, "__iter__"):
            raise ValueError(f"rank_thresholds must be like (1, 5), not {rank_thresholds!r}")
        cuts = tuple(whole_number(rank, "each of rank_thresholds") for rank in rank_thresholds)
        if list(cuts) != sorted(set(cuts)):
            raise ValueError(f"rank_thresholds must increase, but they are {cuts}")
        if categories not in (None, len(cuts) + 1):
            raise ValueError(
                f"rank_thresholds {cuts} make {len(cuts) + 1} categories, not {categories}"
            )
        categories = len(cuts) + 1
    if not isinstance(alpha, Real) or not 0 <= alpha <= 1:
        raise ValueError(f"alpha must be from 0 to 1, not {alpha!r}")
    classifier = one_of(classifier, CLASSIFIERS, "classifier")
    seed = whole_number(seed, "seed", 0)
    return Settings(descriptor, learner, dim, categories or 1, cuts, classifier, float(alpha), seed)


def one_of(value: object, choices: Sequence[str], name: str) -> str:
    """`value`, if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value

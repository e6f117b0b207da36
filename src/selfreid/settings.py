"""A model's keywords, checked, and the presets."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

from selfreid.arrays import Array, Ints, whole_number
from selfreid.embedding import network as networks
from selfreid.embedding import pixels as presets
from selfreid.embedding.combined import Combined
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
    combined: Combined | None = None

    @property
    def calibrates(self) -> bool:
        """Whether a model of these can learn without labels."""
        return self.learner == "fisher" and self.categories == 1

    @property
    def describer(self) -> Descriptor | None:
        """The descriptor that `descriptor` names, with any network's block."""
        return self.combined or (DESCRIPTORS[self.descriptor] if self.descriptor else None)

    def with_network(self, network: Any, pixels: str | None, vectors: int | None) -> Settings:
        """The same, with the last of `Model`'s keywords. `network` may be a stored model's."""
        if pixels is not None and network is None:
            raise ValueError("pixels says what a network wants, but no network is given")
        if network is None and vectors is None:
            return self
        if self.descriptor is None:
            raise ValueError("network and vectors join a descriptor, so it cannot be None")
        if network is None:
            if (width := whole_number(vectors, "vectors")) > networks.MAX_WIDTH:
                raise ValueError(f"vectors must be at most {networks.MAX_WIDTH:,}, not {width:,}")
            return self._replace(combined=Combined(DESCRIPTORS[self.descriptor], width, None))
        if vectors is not None:
            raise ValueError("give a network or ready-made vectors, not both")
        if isinstance(network, str | os.PathLike):
            pixels = one_of(pixels or presets.DEFAULT, tuple(presets.PRESETS), "pixels")
            network = networks.Network.opened(network, pixels)
        elif not isinstance(network, networks.Network):
            raise TypeError(f"network must be an ONNX file's path, not {type(network).__name__}")
        combined = Combined(DESCRIPTORS[self.descriptor], network.identity.width, network)
        return self._replace(combined=combined)

    def fields(self) -> dict[str, Any]:
        """What a model's file holds. A release that knows no networks refuses `vectors`."""
        keywords, network = self._asdict(), None
        if callable(self.learner):
            keywords["learner"] = None
        if combined := keywords.pop("combined"):
            network = combined.network and combined.network.identity._asdict()
            keywords["vectors"] = None if network else combined.extra
        return {"settings": keywords} | ({"network": network} if network else {})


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

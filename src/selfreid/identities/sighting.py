"""What live linking says of a box."""

from __future__ import annotations

from typing import Literal, NamedTuple

Status = Literal["pending", "new", "matched", "unusable"]


class _Fields(NamedTuple):
    person: int | None
    status: Status
    distance: float | None = None


class Sighting(_Fields):
    """Who a track is. `distance` is to the person that it matched, when it did.

    `confidence` is the chance that a match is right, or that someone new is nobody remembered. It
    is 0 with no person. It is not one of the three values that a sighting unpacks as.
    """

    confidence: float = 0.0

    def sure(self, confidence: float) -> Sighting:
        self.confidence = confidence
        return self

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, confidence={self.confidence:.3g})"


PENDING, UNUSABLE = Sighting(None, "pending"), Sighting(None, "unusable")

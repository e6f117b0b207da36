"""The codes of the crops that a site has chosen to look at."""

from __future__ import annotations

from selfreid.arrays import Bools, Bytes
from selfreid.identities.following import TrackState
from selfreid.io.images import Crops
from selfreid.model import Model
from selfreid.recorded import descriptor_of


class Describer:
    """Every crop that a site describes goes through here, once."""

    def __init__(self, model: Model) -> None:
        self.descriptor = descriptor_of(model)
        self.width = self.descriptor.width

    def codes(
        self,
        crops: Crops,
        rows: list[int],
        camera: str,
        time: float,
        tracks: list[TrackState | None],
        occluded: Bools,
    ) -> tuple[Bytes, Bools]:
        """For these rows of a frame, and which of them are usable. A new track is None."""
        chosen = crops if len(rows) == len(crops) else crops.take(rows)
        return self.descriptor.codes(chosen, 0, len(rows))

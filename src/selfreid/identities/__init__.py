"""One id for each person, from the tracks of any tracker: live, or from a whole recording.

    boxes -> tracklets -> evidence -> assignment -> people

Live and offline linking and self-training all decide by `evidence.py`. They differ in how they
assign: `linker.py` as frames arrive, and `joining.py` surest first.
"""

from typing import TYPE_CHECKING

from selfreid.lazy import on_first_use

if TYPE_CHECKING:
    from selfreid.embedding.light import DriftWarning
    from selfreid.identities.clocks import ClockWarning
    from selfreid.identities.live import Identities
    from selfreid.identities.offline import Track, cluster
    from selfreid.identities.sighting import Sighting
    from selfreid.io.images.overlap import spoiled

__all__ = ["ClockWarning", "DriftWarning", "Identities", "Sighting", "Track", "cluster", "spoiled"]

# Loading a model reads its evidence from this package, and should import nothing else of it.
if not TYPE_CHECKING:
    __getattr__ = on_first_use(
        __name__,
        ClockWarning="identities.clocks",
        DriftWarning="identities.drift",
        Identities="identities.live",
        Sighting="identities.sighting",
        Track="identities.offline",
        cluster="identities.offline",
        spoiled="io.images.overlap",
    )

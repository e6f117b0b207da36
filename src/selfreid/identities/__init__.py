"""One id for each person, from the tracks of any tracker: live, or from a whole recording."""

from selfreid.identities.drift import DriftWarning
from selfreid.identities.live import Identities, Sighting
from selfreid.identities.offline import Track, cluster
from selfreid.io.images.overlap import spoiled

__all__ = ["DriftWarning", "Identities", "Sighting", "Track", "cluster", "spoiled"]

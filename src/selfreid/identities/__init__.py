"""One id for each person, from the tracks of any tracker: live, or from a whole recording."""

from selfreid.identities.boxes import spoiled
from selfreid.identities.drift import DriftWarning
from selfreid.identities.live import Identities, Sighting
from selfreid.identities.offline import Track, cluster

__all__ = ["DriftWarning", "Identities", "Sighting", "Track", "cluster", "spoiled"]

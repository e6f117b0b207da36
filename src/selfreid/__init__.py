"""Person re-identification on CPUs."""

from importlib import import_module
from typing import TYPE_CHECKING

from selfreid._version import __version__

if TYPE_CHECKING:
    from selfreid.calibration import calibrate
    from selfreid.evaluation import Dataset, evaluate, score
    from selfreid.evaluation.tracking import score_tracks
    from selfreid.gallery import Gallery
    from selfreid.identities import Identities
    from selfreid.model import Model

__all__ = [
    "Dataset",
    "Gallery",
    "Identities",
    "Model",
    "__version__",
    "calibrate",
    "evaluate",
    "score",
    "score_tracks",
]

# Each name is imported on first use, so that a process that only matches starts quickly.
_HOMES = {
    "Dataset": "evaluation",
    "Gallery": "gallery",
    "Identities": "identities",
    "Model": "model",
    "calibrate": "calibration",
    "evaluate": "evaluation",
    "score": "evaluation",
    "score_tracks": "evaluation.tracking",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'selfreid' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"selfreid.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return __all__

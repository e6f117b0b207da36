"""Person re-identification on CPUs."""

from typing import TYPE_CHECKING

from selfreid._version import __version__
from selfreid.lazy import on_first_use

if TYPE_CHECKING:
    from selfreid.calibration import calibrate
    from selfreid.evaluation import Dataset, evaluate, score
    from selfreid.evaluation.tracking import score_tracks
    from selfreid.gallery import Gallery
    from selfreid.identities import Identities
    from selfreid.model import Model
    from selfreid.reranking import rerank
    from selfreid.site.live import Site

__all__ = [
    "Dataset",
    "Gallery",
    "Identities",
    "Model",
    "Site",
    "__version__",
    "calibrate",
    "evaluate",
    "rerank",
    "score",
    "score_tracks",
]

if not TYPE_CHECKING:
    __getattr__ = on_first_use(
        __name__,
        Dataset="evaluation",
        Gallery="gallery",
        Identities="identities",
        Model="model",
        Site="site.live",
        calibrate="calibration",
        evaluate="evaluation",
        rerank="reranking",
        score="evaluation",
        score_tracks="evaluation.tracking",
    )


def __dir__() -> list[str]:
    return __all__

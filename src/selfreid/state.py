"""What a `Model` holds, and the one way in which the rest of the package reaches it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from selfreid.embedding.cameras import CameraMeans
from selfreid.embedding.embedder import Embedder
from selfreid.embedding.space import Space
from selfreid.embedding.strangers import Strangers
from selfreid.embedding.vectors import COSINE
from selfreid.settings import Settings

if TYPE_CHECKING:
    from selfreid.identities.evidence import Evidence
    from selfreid.model import Model


class State(NamedTuple):
    """Replaced as a whole, so that no thread sees half of a refit."""

    settings: Settings
    embedder: Embedder | None  # users' vectors have none before `fit`
    fingerprint: str
    fitted: bool
    report: dict[str, Any]
    strangers: Strangers | None
    evidence: Evidence | None = None

    @property
    def space(self) -> Space:
        """The layout of embeddings and the distance between them."""
        return self.embedder.space if self.embedder else COSINE

    @property
    def marked(self) -> bool:
        """Whether embeddings say how unfamiliar their light is: see `embedding.light`."""
        return self.embedder is not None and self.embedder.means.lights is not None

    @property
    def adaptable(self) -> bool:
        """Whether there are camera means for `adapt` to move. The paper's pipeline has none."""
        return self.embedder is not None and self.embedder.space.unit


def state(model: Model) -> State:
    """The present state of a model that a user has passed."""
    try:
        return model._state or model._unfitted()
    except AttributeError:
        raise TypeError(f"model must be a selfreid.Model, not {type(model).__name__}") from None


def adopt(
    model: Model,
    embedder: Embedder,
    report: dict[str, Any],
    strangers: Strangers | None,
    evidence: Evidence | None = None,
) -> Model:
    """Give `model` what a pipeline has learned."""
    fingerprint = embedder.fingerprint(model._settings.describer)
    learned = State(model._settings, embedder, fingerprint, True, report, strangers, evidence)
    model._change(lambda _: learned)
    return model


def change_means(model: Model, change: Callable[[CameraMeans], CameraMeans]) -> None:
    """Replace a model's camera means, if it has any."""

    def changed(now: State | None) -> State | None:
        if not (now and now.embedder):
            return now
        return now._replace(embedder=now.embedder._replace(means=change(now.embedder.means)))

    model._change(changed)


def check_fingerprint(model: Model, fingerprint: str, holder: str) -> None:
    """Refuse a `holder` of embeddings that were made before the model was last fitted."""
    if state(model).fingerprint != fingerprint:
        raise ValueError(
            f"the model has been refitted, so the embeddings in this {holder} no longer "
            f"compare with new ones: start a new {holder}, and embed the images again"
        )

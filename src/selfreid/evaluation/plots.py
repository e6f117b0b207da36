"""CMC curves as a picture. Needs Matplotlib."""

from __future__ import annotations

import os
from collections.abc import Mapping

from selfreid.evaluation.scoring import Score
from selfreid.io import storage

FORMATS = ("png", "svg", "pdf")
_LAST_RANK = 50


def check(path: storage.Path) -> str:
    """The format that `path` asks for. Call it early, to fail before a long evaluation."""
    kind = os.path.splitext(path)[1][1:].lower()
    if kind not in FORMATS:
        raise ValueError(f"a plot's name must end in .png, .svg or .pdf, unlike {os.fspath(path)}")
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise ImportError("plots need Matplotlib: pip install matplotlib") from None
    return kind


def write(path: storage.Path, curves: Mapping[str, Score], title: str) -> None:
    """Draw each named score's CMC curve."""
    kind = check(path)
    from matplotlib.figure import Figure

    figure = Figure((6, 4.2), dpi=150, layout="constrained")
    axes = figure.subplots()
    for name, score in curves.items():
        cmc = 100 * score.cmc[:_LAST_RANK]
        axes.plot(range(1, len(cmc) + 1), cmc, label=f"{cmc[0]:.1f}%  {name}")
    axes.set(xlabel="Rank", ylabel="Probes matched (%)", xlim=(1, None), ylim=(0, 101))
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    for text in axes.legend(title="Rank-1", loc="lower right").get_texts():
        text.set_parse_math(False)
    with storage.replacing(path) as file:
        figure.savefig(file, format=kind)

"""What an embedding's numbers mean, and how far apart two embeddings are."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NoReturn, TypeVar, cast

import numpy as np

from selfreid._kernels import distance
from selfreid.arrays import Array, Bools, Floats, whole_number
from selfreid.embedding.hubness import Hubness
from selfreid.io.storage import Stored
from selfreid.threads import in_chunks

MAX_DIM = 1 << 22
MAX_LENGTH = 1e15  # of a row, so that no float32 sum of products overflows

_INVALID = 2  # a row's state, from `distance.classify`
_PROBES_PER_JOB = 256
_PRODUCTS_PER_JOB = 1 << 26

Form = tuple[int, int, bool, float]
Results = TypeVar("Results", bound=tuple[Array, ...])


class Space:
    """The layout of a model's rows, and the distance between them.

    A row is `width` floats or, with c categories, ``(1 + c) * width + 1``: the global part, a part
    for each category, and the row's own category. A `width` of None takes rows of any one width.

    Two parts are ``2 - 2 p.g`` apart if `unit`, and otherwise at their Euclidean distance. With
    categories, the global parts count for `alpha` and those of the probe's category for the rest.
    The gallery row's `bias` is then taken off. A row of zeros is at distance inf from everything.
    """

    def __init__(
        self,
        width: int | None,
        *,
        unit: bool,
        categories: int = 0,
        alpha: float = 1.0,
        references: Floats | None = None,
        neighbours: int = 30,
        reverse: float = 0.5,
    ) -> None:
        self.width = None if width is None else whole_number(width, "width")
        self.unit = bool(unit)
        self.categories = whole_number(categories, "categories", 0)
        self.alpha = float(alpha)
        self.neighbours = whole_number(neighbours, "neighbours")
        self.reverse = float(reverse)
        if not 0 <= self.alpha <= 1:
            raise ValueError(f"alpha must be from 0 to 1, not {alpha!r}")
        if not 0 <= self.reverse <= 100:
            raise ValueError(f"reverse must be from 0 to 100, not {reverse!r}")
        if self.width is None and (self.categories or references is not None):
            raise ValueError("a space with categories or references needs a width")
        self.dim = self.width and (1 + self.categories) * self.width + (self.categories > 0)
        if (self.dim or 0) > MAX_DIM:
            raise ValueError(f"rows may be at most {MAX_DIM} wide, not {self.dim}")
        self.references = None
        if references is not None:
            plain = Space(width, unit=True)
            rows = plain.rows(references, "references")
            rows = rows[plain.usable(rows, "references")]
            self.references = rows if len(rows) else None

    def form(self, dim: int) -> Form:
        """This space as the kernels take it, for rows that are `dim` wide."""
        return self.width or dim, self.categories, self.unit, self.alpha

    def rows(self, embeddings: Any, name: str, dim: int | None = None) -> Floats:
        """`embeddings` as a C-ordered float32 matrix, whose values are not yet checked.

        One vector is one row. `dim` is the width to insist on if the space has none.
        """
        dim = self.dim or dim
        if distance.is_matrix(embeddings, dim):
            return embeddings
        rows = np.asarray(embeddings)
        if rows.dtype.kind not in "fiu":
            raise TypeError(f"{name} must be an array of numbers from `embed`, not {rows.dtype}")
        if rows.ndim == 1:
            rows = rows[None] if len(rows) else rows.reshape(0, dim or 1)
        if rows.ndim != 2 or not 0 < rows.shape[1] <= MAX_DIM or dim not in (None, rows.shape[1]):
            raise ValueError(
                f"{name} must have shape (n, {dim or 'width'}), as this model's embeddings do, "
                f"not {np.shape(embeddings)}"
            )
        if distance.is_matrix(rows, dim):
            return rows
        with np.errstate(over="ignore"):  # what overflows is refused as inf
            return rows.astype(np.float32, order="C")

    def usable(self, rows: Floats, name: str) -> Bools:
        """Which of `rows` are not all zeros. Refuses a row that no distance can be taken from."""
        states = np.empty(len(rows), np.uint8)
        seen = distance.classify(self.form(rows.shape[1]), rows, states)
        if seen & _INVALID or not self.has_categories(rows):
            if self.categories:
                states[~np.isin(rows[:, -1], range(self.categories))] = _INVALID
            index = int(states.argmax())
            row = rows[index].astype(np.float64)
            if not np.isfinite(row).all():
                problem = "holds NaN or inf"
            elif self.categories and row[-1] not in range(self.categories):
                problem = f"ends in {row[-1]:g}, which is not one of this model's categories"
            else:
                problem = f"is longer than {MAX_LENGTH:g}"
            raise ValueError(f"row {index} of {name} {problem}")
        return states == 0

    def has_categories(self, rows: Floats) -> bool:
        """Whether every row ends in one of this space's categories, if it has any."""
        return not self.categories or set(rows[:, -1].tolist()) <= set(range(self.categories))

    def check(self, embeddings: Any, name: str = "embeddings") -> Floats:
        """`embeddings` as a C-ordered float32 matrix of valid rows, or an error."""
        rows = self.rows(embeddings, name)
        self.usable(rows, name)
        return rows

    def refuse(self, **named: Floats) -> NoReturn:
        """Raise the error for the invalid row that a kernel has met among these."""
        for name, rows in named.items():
            self.usable(rows, name)
        raise ValueError("the embeddings changed while their distances were taken")

    def by_category(
        self, job: Callable[[Floats, int], Results], probes: Floats, most: int, workers: int
    ) -> Results:
        """The arrays of ``job(probes, part)``, which is given at most `most` probes at a time.

        They share a category, whose `part` of a row is blended with the global one; 0 is no blend.
        """
        if not self.categories and len(probes) <= most and workers == 1:
            return job(probes, 0)
        if not self.has_categories(probes):
            self.refuse(probes=probes)
        parts = probes[:, -1].astype(int) + 1 if self.categories else np.zeros(len(probes), int)
        jobs = []
        for part in set(parts.tolist()):
            rows = np.flatnonzero(parts == part)
            count = min(len(rows), workers * -(-len(rows) // (most * workers)))
            jobs += [(some, part) for some in np.array_split(rows, count)]
        done: list[Any] = [None] * len(jobs)

        def run(number: int, _: int) -> None:
            done[number] = job(probes[jobs[number][0]], jobs[number][1])

        in_chunks(run, len(jobs), 1, workers)
        outs = [np.empty((len(probes), *one.shape[1:]), one.dtype) for one in done[0]]
        for rows, _ in reversed(jobs):
            for out, some in zip(outs, done.pop(), strict=True):
                out[rows] = some
        return cast(Results, tuple(outs))

    def distances(self, probes: Any, gallery: Any, workers: int = 1) -> Floats:
        """(n, m) distances. Each depends only on its own two rows, bit for bit."""
        p = self.rows(probes, "probes")
        g = self.rows(gallery, "gallery", p.shape[1] if len(p) else None)
        if not (len(p) and len(g) and self.has_categories(g)):
            self.usable(p, "probes")
            self.usable(g, "gallery")
            return np.empty((len(p), len(g)), np.float32)
        form, bias = self.form(p.shape[1]), None
        if hubness := self.hubness:
            bias = hubness.remembered(g, lambda: self.usable(g, "gallery"), workers)

        def matrix(some: Floats, part: int) -> tuple[Floats]:
            out = np.empty((len(some), len(g)), np.float32)
            if not _fill_in_jobs(form, part, some, g, bias, out, workers):
                self.refuse(probes=p, gallery=g)
            return (out,)

        return self.by_category(matrix, p, len(p), 1)[0]

    def bias(self, embeddings: Any, workers: int = 1) -> Floats:
        """What is taken off every distance to each of these rows, when it is in the gallery.

        It is `reverse` times the mean of ``2 - 2 g.r`` over the row's nearest references, so a row
        that resembles everyone stops winning. It is zero without references, and for a zero row.
        """
        rows = self.rows(embeddings, "embeddings")
        self.usable(rows, "embeddings")
        bias = self.bias_of(rows, workers)
        return np.zeros(len(rows), np.float32) if bias is None else bias

    def bias_of(self, rows: Floats, workers: int = 1) -> Floats | None:
        """`bias` for rows whose values are checked elsewhere, or None without references."""
        return hubness.of(rows, workers) if (hubness := self.hubness) else None

    @cached_property
    def hubness(self) -> Hubness | None:
        """What gives each row its bias, if there are references."""
        if self.references is None:
            return None
        return Hubness(self.references, self.neighbours, self.reverse)

    def __getstate__(self) -> dict[str, Any]:
        """Without the biases that `hubness` remembers."""
        return {name: value for name, value in vars(self).items() if name != "hubness"}

    def fields(self) -> dict[str, Any]:
        """The settings, for `storage.write`."""
        names = ("width", "unit", "categories", "alpha", "neighbours", "reverse")
        return {f"space_{name}": getattr(self, name) for name in names}

    def arrays(self) -> dict[str, Array]:
        """The references, for `storage.write`."""
        return {} if self.references is None else {"space_references": self.references}

    @classmethod
    def restore(cls, stored: Stored) -> Space:
        """The space whose `fields` and `arrays` are in a file."""
        width = stored.field("space_width", int) if "space_width" in stored else None
        kinds = {
            "unit": bool,
            "categories": int,
            "alpha": float,
            "neighbours": int,
            "reverse": float,
        }
        settings: dict[str, Any] = {n: stored.field(f"space_{n}", k) for n, k in kinds.items()}
        if "space_references" in stored:
            settings["references"] = stored.array("space_references", np.float32, None, width)
        try:
            return cls(width, **settings)
        except ValueError as error:
            raise ValueError(f"{stored.path} is damaged: {error}") from None


def _fill_in_jobs(
    form: Form,
    part: int,
    probes: Floats,
    gallery: Floats,
    bias: Floats | None,
    out: Floats,
    workers: int,
) -> bool:
    """Fill `out` a tile at a time. Returns False if a row is invalid."""
    height = min(len(probes), _PROBES_PER_JOB)
    length = max(1, _PRODUCTS_PER_JOB // (max(height, 16) * form[0] * 64)) * 64
    across, valid = -(-len(gallery) // length), True

    def fill(job: int, _: int) -> None:
        nonlocal valid
        top, start = job // across * height, job % across * length
        band, stop = slice(top, top + height), min(start + length, len(gallery))
        if valid and not distance.distances(
            form, probes[band], gallery, bias, out[band], start, stop, part
        ):
            valid = False

    in_chunks(fill, -(-len(probes) // height) * across, 1, workers)
    return valid

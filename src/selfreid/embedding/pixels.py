"""The ways that networks want their pixels, and telling when one is given the wrong way."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from selfreid.arrays import Array, Bytes, Floats
from selfreid.embedding.linkage import directions
from selfreid.io.images import Crops, as_crops

_IMAGENET = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]
_MEAN, _GAIN = 255 * _IMAGENET[0], 1 / (255 * _IMAGENET[1])

# OSNet's unit vectors of drawn people have a variance of 0.35, and set them 4.5 deviations apart.
# On pixels of either wrong scale that is 0.06, and 1 or 2.3.
_VARIED, _APART = 0.2, 3.0  # past both of which the other scale is not tried
_FURTHER = 1.25  # deviations that the other must gain
_MORE_VARIED = 25  # or the times that it multiplies the variance, if the pixels were too faint
_DRAWN = 8
_CLEARLY = 3.0  # standard errors


class Preset(NamedTuple):
    """Called on planar RGB bytes, it gives what a network takes."""

    normalised: bool
    bgr: bool

    def __call__(self, planes: Bytes) -> Array:
        values = (planes - _MEAN) * _GAIN if self.normalised else planes
        return values[:, ::-1] if self.bgr else values


PRESETS = {
    "torchreid": Preset(normalised=True, bgr=False),
    "fast-reid": Preset(normalised=False, bgr=False),
    "openvino": Preset(normalised=False, bgr=True),
}
DEFAULT = "torchreid"
REVERSED = {"fast-reid": "openvino", "openvino": "fast-reid"}


class Runs(Protocol):
    size: tuple[int, int]

    def __call__(self, planes: Bytes, pixels: str) -> Floats: ...


def check_scale(run: Runs, path: str, pixels: str) -> None:
    """Refuse `pixels` if the network tells drawn people apart far better at the other scale.

    Pixels that are 60 times too large or too small all look much the same to it.
    """
    from selfreid.synthetic import people

    planes = as_crops(people(_DRAWN)[0], color="rgb").resized(0, 2 * _DRAWN, run.size)[0]
    variety, apart = _told_apart(run(planes, pixels))
    if variety < _VARIED or apart.mean() < _APART:
        normalised = PRESETS[pixels].normalised
        other = _told_apart(run(planes, "fast-reid" if normalised else DEFAULT))
        faint = normalised and other[0] > _MORE_VARIED * variety + 1e-9
        if faint or (other[1] - apart).mean() > _FURTHER:
            raise wrong_scale(path, pixels, "it can hardly tell people apart")
        if variety < 1e-9:
            raise ValueError(f"{path} gives every picture the same vector, or none that is finite")


def check_order(run: Runs, path: str, pixels: str, pairs: Crops) -> None:
    """Refuse RGB for BGR, or the reverse, if the other matches these `pairs` clearly better.

    Drawn people cannot show this, and it takes many real ones. They come two crops at a time.
    """
    other = REVERSED[pixels]
    planes = pairs.resized(0, len(pairs), run.size)[0]
    gain = _told_apart(run(planes, other))[1] - _told_apart(run(planes, pixels))[1]
    if gain.mean() > _CLEARLY * gain.std() / len(gain) ** 0.5:
        raise ValueError(
            f'{path} does not want "{pixels}" pixels: it matches these people better with red and '
            f'blue exchanged. Set pixels to "{other}", or check the color of the crops'
        )


def wrong_scale(path: str, pixels: str, why: str) -> ValueError:
    wanted = (
        '"fast-reid" (RGB) or "openvino" (BGR)' if PRESETS[pixels].normalised else '"torchreid"'
    )
    return ValueError(f'{path} does not want "{pixels}" pixels: {why}. Set pixels to {wanted}')


def _told_apart(vectors: Floats) -> tuple[float, Array]:
    """Of two rows for each person: their variance, and each likeness in impostors' deviations."""
    if not np.isfinite(vectors).all():
        return 0, np.zeros(len(vectors) // 2)
    units = directions(vectors.astype(np.float64))
    centred = directions(units - units.mean(axis=0))
    cosines = np.einsum("ik,jk->ij", centred[::2], centred[1::2])
    impostors = cosines[~np.eye(len(cosines), dtype=bool)]
    apart = (cosines.diagonal() - impostors.mean()) / max(impostors.std(), 1e-6)
    return float(units.var(axis=0).sum()), apart

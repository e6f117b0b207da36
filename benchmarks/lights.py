"""Simulated changes of light, each a function of an RGB crop (floats, 0..255) and a generator."""

import numpy as np

LUMA, NEAR_INFRARED = (0.299, 0.587, 0.114), (0.6, 0.3, 0.1)


def gains(*rgb, noise=4):
    return lambda crop, rng: crop * rgb + rng.normal(0, noise, crop.shape)


def grey(crop, weights):
    return (crop @ weights)[..., None].repeat(3, -1)


def infrared(crop, rng):
    lifted = 204 * (grey(crop, NEAR_INFRARED) / 255) ** 0.6
    return lifted + rng.normal(0, 5, (*crop.shape[:2], 1))


def smeared(crop, rng):
    """A long exposure at night."""
    return np.mean([np.roll(crop, step, 1) for step in range(-2, 3)], 0) * (0.6, 0.55, 0.5)


def side_light(crop, rng):
    return crop * np.linspace(0.3, 1.1, crop.shape[1])[:, None] * (1, 0.9, 0.8)


LIGHTS = {
    "day": lambda crop, rng: crop,
    "blue dusk": gains(0.32, 0.38, 0.52),
    "street lamp": gains(0.55, 0.38, 0.24),
    "grey": lambda crop, rng: grey(crop, LUMA),
    "infrared": infrared,
    "cloud": gains(0.75, 0.75, 0.8, noise=2),
    "glare": gains(1.7, 1.7, 1.6, noise=0),
    "fog": lambda crop, rng: crop / 2 + 90 + rng.normal(0, 1, crop.shape),
    # No constant of the library was chosen on these.
    "sunset": lambda crop, rng: 255 * (crop / 255) ** 1.3 * (1, 0.75, 0.6),
    "blue LED": gains(0.7, 0.8, 1.15, noise=1),
    "side light": side_light,
    "long exposure": smeared,
}


def relit(crops, light, rng):
    """uint8 crops under one of `LIGHTS`."""
    return [LIGHTS[light](crop, rng).round().clip(0, 255).astype(np.uint8) for crop in crops]

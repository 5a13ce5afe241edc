"""Colour and grain of a view.

Sites' bundles are fitted to these exact numbers. To change one, add a new version beside it.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from soil_robot.vision.colour import LINEAR
from soil_robot.vision.images import Frame

Vector = NDArray[np.float32]

BANDS = 6
_PERCENTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_LOG_LINEAR = np.log(LINEAR + 1e-3).astype(float)
# The cues rest on the mean logarithm between two quantiles of a channel: the middle of red, of green and of
# blue, the brightest of blue, and the darkest of green.
_CUE_CHANNELS = np.array([0, 1, 2, 2, 1])
_CUE_LOW = np.array([[0.2], [0.2], [0.2], [0.99], [0]])
_CUE_HIGH = np.array([[0.8], [0.8], [0.8], [1], [0.02]])


def _lab(view: Frame, side: int) -> Frame:
    sample = cv2.resize(view, (side, side), interpolation=cv2.INTER_NEAREST)
    return np.asarray(cv2.cvtColor(sample, cv2.COLOR_RGB2Lab), np.uint8)


def colour(view: Frame) -> Vector:
    """Percentiles of lightness, a*, b*, chroma, hue and saturation."""
    lightness, a, b = (_lab(view, 40).reshape(-1, 3) - np.array([0, 128, 128], np.float32)).T
    chroma = np.hypot(a, b)
    planes = np.sort([lightness, a, b, chroma, a / (chroma + 5), b / (chroma + 5), chroma / (lightness + 20)])
    # The mean of each percentile's neighbourhood is not stepped like an 8-bit value.
    around = (_PERCENTILES * len(a)).astype(int)[:, None] + np.arange(-40, 40)
    return np.asarray(planes[:, around].mean(axis=2).ravel(), np.float32)


def palette(view: Frame) -> Vector:
    """Square root of a coarse histogram in CIELAB."""
    counts = cv2.calcHist([_lab(view, 64)], [0, 1, 2], None, [4, 10, 10], [0, 256, 108, 188, 108, 208])
    return np.asarray(np.sqrt(counts.ravel() / 64**2), np.float32)


def grain(view: Frame) -> tuple[Vector, Vector]:
    """For each octave of grain size: its contrast; and how sparse and how one-sided that contrast is."""
    level = cv2.cvtColor(view, cv2.COLOR_RGB2GRAY).astype(np.float32)
    brightness = cv2.mean(level)[0] + 1
    contrast, shape = [], []
    for _ in range(BANDS):
        coarse = cv2.pyrDown(level)
        band = cv2.subtract(level, cv2.pyrUp(coarse, dstsize=level.shape[::-1]))
        mean = cv2.norm(band, cv2.NORM_L1) / band.size + 0.01
        power = cv2.norm(band, cv2.NORM_L2SQR) / band.size + 1e-4
        bright = cv2.norm(cv2.threshold(band, 0, 0, cv2.THRESH_TOZERO)[1], cv2.NORM_L2SQR) / band.size
        contrast.append(np.log(mean / brightness))
        shape += [np.log(power**0.5 / mean), 2 * bright / power - 1]
        level = np.asarray(coarse, np.float32)
    return np.array(contrast, np.float32), np.array(shape, np.float32)


def colour_cues(linear_rgb: NDArray[np.floating]) -> NDArray[np.floating]:
    """Log brightness, redness and yellowness, which water moves and a change of exposure only shifts."""
    red, green, blue = np.log(linear_rgb).T
    return np.array([green, red - green, green - blue]).T


def wetness_cues(view: Frame) -> Vector:
    """The three colour cues, then gloss and the depth of shadows."""
    counts = np.array([cv2.calcHist([view], [c], None, [256], [0, 256]).ravel() for c in range(3)], float)
    below = np.zeros((3, 257))
    below[:, 1:] = counts.cumsum(axis=1) / (view.size / 3)
    within = np.minimum(np.maximum(below[_CUE_CHANNELS], _CUE_LOW), _CUE_HIGH)
    means = ((within[:, 1:] - within[:, :-1]) / (_CUE_HIGH - _CUE_LOW)) @ _LOG_LINEAR
    _, green, blue, brightest, darkest = means
    return np.array([*colour_cues(np.exp(means[:3])), brightest - blue, green - darkest], np.float32)

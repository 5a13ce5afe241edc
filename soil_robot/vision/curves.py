"""How a soil's look changes with water, and what a few known water contents say about a new soil.

A bundle keeps the curves of the soils that it was fitted on. A new soil is taken to follow one of them,
shifted, scaled and gently bent: a Bayesian linear model for each curve, and a weight for each. A frame's
water content is read backwards from that, so its interval widens where the soil has stopped darkening.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from soil_robot.core.estimate import Estimate

Floats = NDArray[np.float64]

LEVELS = 48
MARGIN = 0.04
"""How far an interval runs on when it reaches an end of the known water contents."""
MOST_CURVES = 128
LEAST_LEVELS = 4
STRETCHES = (0.7, 1.0, 1.4)
"""Each curve also stands for soils that take up this much less or more water to look the same."""
OFFSET_SD = 0.5
GAIN_SD = 0.3
BEND_SD = 0.03
"""As a share of the curve's whole change."""
BENDS = 5
LEAST_NOISE = 0.005
NOISE_FACTORS = (1, 2, 4, 8)
MOST_SOILS = 8
NEW_SOIL_WEIGHT = 0.05
TEMPER = 0.5
"""The cues' errors are not independent, so their evidence is discounted."""


@dataclass(frozen=True)
class Curves:
    water: Floats
    cues: Floats
    """Soil by cue by water level."""
    noise: Floats
    """Each cue's scatter between frames."""

    @classmethod
    def learn(cls, cues: Floats, water: Floats, groups: NDArray[np.integer], most: int = MOST_CURVES) -> Self:
        """One curve for each group that spans several water contents or, if none does, one for all."""
        members = [groups == group for group in np.unique(groups)]
        series = [
            rows
            for rows in members
            if len(np.unique(water[rows].round(2))) >= LEAST_LEVELS
            and np.ptp(water[rows]) >= 0.4 * np.ptp(water)
        ] or [np.ones(len(water), bool)]
        levels = np.linspace(water.min(), max(water.max(), water.min() + 0.01), LEVELS)
        curves, scatter = [], []
        for rows in (series[i] for i in np.unique(np.linspace(0, len(series) - 1, most).astype(int))):
            order = np.argsort(water[rows], kind="stable")
            x, y = water[rows][order], cues[rows][order]
            bins = np.searchsorted(levels[::2], x)
            means = np.array([[x[bins == b].mean(), *y[bins == b].mean(axis=0)] for b in np.unique(bins)]).T
            curves.append([np.interp(levels, means[0], cue) for cue in means[1:]])
            scatter.append(np.abs(np.diff(y, 2, axis=0)))
        # Second differences cancel a straight trend, and the small ones are where the curve is straight.
        # For noise alone, a quarter of them are under 0.78 standard deviations.
        noise = np.quantile(np.vstack(scatter), 0.25, axis=0) / 0.78
        return cls(levels, np.array(curves), np.maximum(noise, LEAST_NOISE))


class _Soil:
    """What the anchors so far say about one soil. Arrays are curve by cue by the rest."""

    def __init__(self, shapes: Floats, basis: Floats, noise: Floats) -> None:
        self._shapes, self._basis, self._noise = shapes, basis, noise
        terms = basis.shape[-1]
        self._mean = np.zeros((*shapes.shape[:2], terms))
        self._covariance = np.tile(np.eye(terms), (*shapes.shape[:2], 1, 1))
        self.log_weights = np.full(len(shapes), -np.log(len(shapes)))
        self.levels: list[int] = []

    def expected(self, levels: slice) -> tuple[Floats, Floats]:
        """Mean and variance of the cues."""
        basis = self._basis[:, :, levels]
        mean = self._shapes[:, :, levels] + (basis @ self._mean[..., None])[..., 0]
        return mean, ((basis @ self._covariance) * basis).sum(axis=-1) + self._noise[:, None] ** 2

    def evidence(self, cues: Floats, level: int) -> Floats:
        return self.log_weights + _log_density(cues, *self.expected(slice(level, level + 1)))[:, 0]

    def add(self, cues: Floats, level: int) -> None:
        mean, variance = self.expected(slice(level, level + 1))
        self.log_weights += TEMPER * _log_density(cues, mean, variance)[:, 0]
        self.log_weights -= np.logaddexp.reduce(self.log_weights)
        spread = (self._covariance @ self._basis[:, :, level, :, None])[..., 0]
        self._mean += spread * (cues[:, None] - mean) / variance
        self._covariance -= spread[..., None] * (spread / variance)[..., None, :]
        self.levels.append(level)


class Reading:
    """Curves fitted to anchors, which may come from several soils."""

    def __init__(self, curves: Curves, cues: Floats, water: Floats) -> None:
        least, most = min(curves.water[0], water.min()), max(curves.water[-1], water.max())
        self._water = np.linspace(least, most, LEVELS)
        centre = cues.mean(axis=0)
        shapes = np.array(
            [
                [np.interp(self._water * stretch, curves.water, cue) for cue in soil]
                for soil in curves.cues
                for stretch in STRETCHES
            ]
        )
        shapes -= shapes.mean(axis=2, keepdims=True)
        bends = np.exp(-0.5 * (np.linspace(0, BENDS - 1, LEVELS)[:, None] - np.arange(BENDS)) ** 2 / 0.8**2)
        basis = np.empty((*shapes.shape, 2 + BENDS))
        basis[..., 0], basis[..., 1] = OFFSET_SD, GAIN_SD * shapes
        basis[..., 2:] = (BEND_SD * np.ptp(shapes, axis=2) + curves.noise)[..., None, None] * bends
        levels = np.abs(water[:, None] - self._water).argmin(axis=1)
        fits = [
            _sort_into_soils(shapes, basis, curves.noise * f, cues - centre, levels) for f in NOISE_FACTORS
        ]
        # The site's frames may scatter more than the bundle's did, but it takes evidence to believe so.
        soils = max(enumerate(fits), key=lambda fit: fit[1][0] - 3 * fit[0])[1][1]

        # Real soils stray from the curves more than the model expects, which matters until anchors are many.
        self._tail = 0.05 * len(water) / (len(water) + 10 * len(soils))
        parts = []
        for soil in soils:
            likely = soil.log_weights > soil.log_weights.max() - 8
            mean, variance = soil.expected(slice(None))
            # Water contents tend to be like those already met in this soil.
            near = np.exp(-0.5 * ((self._water[:, None] - self._water[soil.levels]) / 0.04) ** 2)
            prior = (near / near.sum(axis=0)).sum(axis=1) + 10 / LEVELS
            weight = soil.log_weights[likely, None] + np.log(len(soil.levels) * prior / prior.sum())
            parts.append((mean[likely], variance[likely], weight))
        mean, variance, log_prior = (np.concatenate(part) for part in zip(*parts, strict=True))
        self._log_prior = log_prior - 0.5 * TEMPER * np.log(variance).sum(axis=1)
        # By cue, curve and level, so that `read` works on whole rows.
        self._mean = (mean + centre[:, None]).swapaxes(0, 1).copy()
        self._precision = 1 / variance.swapaxes(0, 1).copy()
        step = self._water[1] - self._water[0]
        self._edges = np.append(self._water - step / 2, self._water[-1] + step / 2)

    def read(self, cues: Floats) -> tuple[Estimate, float]:
        """The water content, and the worst cue's distance from the best curve in standard deviations."""
        squares = (cues[:, None, None] - self._mean) ** 2 * self._precision
        log = self._log_prior - 0.5 * TEMPER * squares.sum(axis=0)
        below = np.zeros(LEVELS + 1)
        np.exp(log - log.max()).sum(axis=0).cumsum(out=below[1:])
        shares = 0.5, self._tail, 1 - self._tail
        value, low, high = np.interp(shares, below / below[-1], self._edges).tolist()
        low, high = low - MARGIN * (low < self._edges[2]), high + MARGIN * (high > self._edges[-3])
        return Estimate(value, low, high), float(squares.max(axis=0).min() ** 0.5)


def _sort_into_soils(
    shapes: Floats, basis: Floats, noise: Floats, cues: Floats, levels: NDArray[np.integer]
) -> tuple[float, list[_Soil]]:
    """Gives each anchor to the soil that predicts it best, or to a new one. Also returns the log evidence."""
    soils, total = [_Soil(shapes, basis, noise)], 0.0
    for row, level in zip(cues, levels.tolist(), strict=True):
        scores = [
            np.logaddexp.reduce(soil.evidence(row, level)) + np.log(len(soil.levels) or NEW_SOIL_WEIGHT)
            for soil in soils
        ]
        total += np.logaddexp.reduce(scores)
        soils[int(np.argmax(scores))].add(row, level)
        if soils[-1].levels and len(soils) < MOST_SOILS:
            soils.append(_Soil(shapes, basis, noise))
    return total, [soil for soil in soils if soil.levels]


def _log_density(cues: Floats, mean: Floats, variance: Floats) -> Floats:
    return np.asarray(
        -0.5 * ((cues[:, None] - mean) ** 2 / variance + np.log(2 * np.pi * variance)).sum(axis=1)
    )

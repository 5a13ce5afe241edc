"""What the two estimators share: their result, and the depth that a bare hyperbola gives."""

import math
from dataclasses import dataclass

from pydantic import BaseModel

from soil_robot.core.estimate import Z90, Estimate
from soil_robot.gpr.flags import GprFlag
from soil_robot.gpr.process import Antenna
from soil_robot.gpr.solver import LOG_INDEX, LOG_PATH, Fit

TIME_ZERO_SD = 0.1
"""Wavelengths in the soil. An unknown target's size and phase, and a real antenna's delay, blur its top."""
MAX_INDEX_SD = 0.25
CONFLICT_SDS = 3.0
MIN_GIVEN_SD = 0.02
"""Of the logarithm of the index: a probe feels one spot, and the radar the whole way down."""


@dataclass(frozen=True)
class Size:
    depth_m: Estimate | None
    radius_m: Estimate | None
    flags: tuple[str, ...] = ()


class Coverage(BaseModel, frozen=True):
    """A bundle's valid range. Estimates are allowed a little beyond it, since they have errors."""

    antenna_mhz: tuple[float, float]
    soil_permittivity: tuple[float, float]
    depth_m: tuple[float, float]
    radius_m: tuple[float, float]

    def has_antenna(self, antenna: Antenna) -> bool:
        return self.antenna_mhz[0] <= antenna.rated_mhz <= self.antenna_mhz[1]

    def has_place(self, depth_m: float, permittivity: float) -> bool:
        low, high = self.soil_permittivity
        return depth_m <= 1.1 * self.depth_m[1] and 0.75 * low <= permittivity <= 1.25 * high

    def has_radius(self, radius: Estimate) -> bool:
        low, high = self.radius_m
        return max(radius.high, 1.1 * radius.value) >= low and min(radius.low, 0.95 * radius.value) <= high


def with_permittivity(fit: Fit, permittivity: Estimate | None) -> tuple[Fit, tuple[str, ...]]:
    """Weighs a measured permittivity against the hyperbola's own. One with no interval is an order."""
    if permittivity is None or not 1 <= permittivity.value <= permittivity.high < math.inf:
        return fit, ()
    given = math.log(permittivity.value) / 2
    sd = math.log(permittivity.high / max(1.0, permittivity.low)) / (4 * Z90)
    own_variance = fit.covariance[LOG_INDEX, LOG_INDEX]
    blurred = math.hypot(sd, MIN_GIVEN_SD)
    if abs(given - fit.values[LOG_INDEX]) < CONFLICT_SDS * math.sqrt(own_variance + blurred**2):
        return fit.given(LOG_INDEX, given, blurred if sd else MIN_GIVEN_SD / 4), ()
    if not sd:
        values = fit.values.copy()
        values[LOG_INDEX] = given
        fit = Fit(values, fit.covariance, fit.echo)
    return fit, (GprFlag.PERMITTIVITY_CONFLICT,)


def depth_alone(antenna: Antenna, fit: Fit, permittivity: Estimate | None, why: GprFlag) -> Size:
    """From the delay and the curvature of a hyperbola, for any antenna and any target."""
    fit, flags = with_permittivity(fit, permittivity)
    if fit.covariance[LOG_INDEX, LOG_INDEX] > MAX_INDEX_SD**2:
        return Size(None, None, (GprFlag.NO_VELOCITY, why, *flags))
    depth_m = math.exp(fit.values[LOG_PATH] - fit.values[LOG_INDEX])
    blur_m = TIME_ZERO_SD * antenna.wavelength_m / math.exp(fit.values[LOG_INDEX])
    sd = math.hypot(fit.sd({LOG_PATH: depth_m, LOG_INDEX: -depth_m}), blur_m, 0.05 * depth_m)
    return Size(Estimate.normal(depth_m, sd).clipped(0, math.inf), None, (why, *flags))

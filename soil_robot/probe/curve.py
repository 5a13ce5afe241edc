"""A calibration as a table: water content and its uncertainty by signal and depth."""

from dataclasses import dataclass

import numpy as np

from soil_robot.core.tables import Floats

DEPTHS_M = np.array([0.05, 0.2, 0.4, 0.6, 0.8, 1.1])
"""A curve has a row for each of these, and a last one for a depth that is not known."""
ROW_DEPTHS_M = np.append(DEPTHS_M, np.nan)


def depth_weights(depth_m: Floats) -> Floats:
    """How much each of a curve's rows counts at each depth."""
    place = np.where(np.isnan(depth_m), len(DEPTHS_M), np.interp(depth_m, DEPTHS_M, range(len(DEPTHS_M))))
    return np.maximum(1 - np.abs(place[:, None] - np.arange(len(ROW_DEPTHS_M))), 0)


@dataclass(frozen=True)
class Curve:
    grid: Floats
    vwc: Floats
    sd: Floats

    def at(self, x: Floats, depth_m: Floats) -> tuple[Floats, Floats]:
        vwc, sd = np.zeros((2, len(x)))
        weights = depth_weights(depth_m).T
        for row in np.flatnonzero(weights.any(1)):
            vwc += weights[row] * np.interp(x, self.grid, self.vwc[row])
            sd += weights[row] * np.interp(x, self.grid, self.sd[row])
        return vwc, sd


def physical(vwc: Floats, direction: int) -> Floats:
    """Rows made monotone and kept between none and all water."""
    rising = vwc[..., ::direction]
    from_dry = np.maximum.accumulate(rising, axis=-1)
    from_wet = np.minimum.accumulate(rising[..., ::-1], axis=-1)[..., ::-1]
    return np.clip((from_dry + from_wet) / 2, 0, 1)[..., ::direction]

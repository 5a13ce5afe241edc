"""From a run of readings at one depth to the station's value."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from soil_robot.probe.flags import ProbeFlag
from soil_robot.probe.reading import NUMBERS, Reading
from soil_robot.probe.signals import first_signal, join_flags, screen, signal_value

WINDOW_S = 0.85
SLOW_S = 5.0
"""Two readings this far apart are enough; otherwise it takes three."""
DRIFT = 0.002
"""Change of water content over the window that counts as steady, beyond what noise explains."""
MAX_CHANGE = 0.01
"""Neither drift nor scatter may pass this, however noisy the probe."""
ERRORS = {ProbeFlag.NO_READING, ProbeFlag.PROBE_ERROR, ProbeFlag.FA_EQUALS_FW}


def is_settled(times_s: Sequence[float], readings: Sequence[Reading]) -> bool:
    """Whether the newest readings are steady, so that waiting longer would change nothing."""
    return _is_steady(*_window(times_s, readings))


def settle(times_s: Sequence[float], readings: Sequence[Reading]) -> Reading:
    """The median of the newest readings. Error values take no part in it."""
    times, window = _window(times_s, readings)
    if not window:
        last = readings[-1] if readings else Reading()
        return Reading(depth_m=last.depth_m, profile=last.profile, flags=screen(last))
    medians: dict[str, Any] = {name: _median([getattr(r, name) for r in window]) for name in NUMBERS}
    unsettled = () if _is_steady(times, window) else (ProbeFlag.UNSETTLED,)
    value = replace(window[-1], **medians, flags=join_flags(*(r.flags for r in window), unsettled))
    return replace(value, flags=screen(value))


def _window(times_s: Sequence[float], readings: Sequence[Reading]) -> tuple[list[float], list[Reading]]:
    """The fewest of the newest valid readings that are enough to judge by, or all if too few."""
    times: list[float] = []
    window: list[Reading] = []
    for time, reading in zip(reversed(times_s), reversed(readings), strict=True):
        if ERRORS.isdisjoint(screen(reading)):
            times.append(time)
            window.append(reading)
            if _is_enough(times):
                break
    return times[::-1], window[::-1]


def _is_enough(times: Sequence[float]) -> bool:
    return len(times) > 1 and abs(times[-1] - times[0]) >= (WINDOW_S if len(times) > 2 else SLOW_S)


def _is_steady(times: Sequence[float], window: Sequence[Reading]) -> bool:
    if not _is_enough(times):
        return False
    water = _like_water(window)
    share = (np.array(times) - times[0]) / (times[-1] - times[0])
    share -= share.mean()
    change = share @ water / (share @ share)
    scatter = math.sqrt(np.sum((water - water.mean() - change * share) ** 2) / max(len(water) - 2, 1))
    allowed = DRIFT + 3 * scatter / math.sqrt(share @ share) if len(water) > 2 else 2 * DRIFT
    return bool(abs(change) <= min(allowed, MAX_CHANGE) and scatter <= MAX_CHANGE)


def _like_water(window: Sequence[Reading]) -> np.ndarray:
    """The signal on a scale whose steps are about those of water content."""
    signal = first_signal(window) or "raw"
    values = np.array([signal_value(reading, signal) for reading in window])
    if signal == "permittivity":
        return 0.115 * np.sqrt(values)
    return np.log(np.maximum(values, 1e-9)) if signal in ("raw", "period_us") else values


def _median(values: list[float]) -> float:
    present = [value for value in values if not math.isnan(value)]
    return statistics.median(present) if present else math.nan

"""A reading's signal, and what the signal alone says about whether the reading can be used."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Literal, get_args

import numpy as np

from soil_robot.core.tables import Floats
from soil_robot.probe.flags import ProbeFlag
from soil_robot.probe.physics import topp_vwc
from soil_robot.probe.reading import Reading

Signal = Literal["fn", "permittivity", "period_us", "raw", "factory_vwc"]
SIGNALS: tuple[Signal, ...] = get_args(Signal)
"""In order of preference."""

POSSIBLE = {
    "fn": (-0.2, 1.2),
    "permittivity": (0.0, 100.0),
    "period_us": (0.0, 1000.0),
    "raw": (0.0, 9_999_998.0),
    "factory_vwc": (-0.2, 1.01),
    "temperature_c": (-60.0, 90.0),
}
"""Anything outside is an error value, such as the -9999 and 9999999 of loggers."""
AIR = {"permittivity": 1.5, "fn": 0.05}
"""Oven-dry sand has a permittivity of about 2.5."""


def signal_value(reading: Reading, signal: Signal) -> float:
    if signal == "fn" and (span := reading.fa_hz - reading.fw_hz):
        fn = (reading.fa_hz - reading.fs_hz) / span
        if not math.isnan(fn):
            return fn
    return float(getattr(reading, signal))


def first_signal(readings: Sequence[Reading]) -> Signal | None:
    """The best signal that any of the readings has."""
    for signal in SIGNALS:
        for reading in readings:
            if not math.isnan(signal_value(reading, signal)):
                return signal
    return None


def is_possible(name: str, value: float) -> bool:
    least, most = POSSIBLE.get(name, (0.0, math.inf))
    return least <= value <= most


def signal_column(readings: Sequence[Reading], signal: Signal) -> Floats:
    """NaN for error values."""
    values = (signal_value(reading, signal) for reading in readings)
    return np.array([value if is_possible(signal, value) else math.nan for value in values], float)


def factory_vwc(readings: Sequence[Reading]) -> Floats:
    """The probe's own value where it gives one, else Topp's, else NaN."""
    own = signal_column(readings, "factory_vwc")
    return np.clip(np.where(np.isnan(own), topp_vwc(signal_column(readings, "permittivity")), own), 0, 1)


def screen(reading: Reading) -> tuple[str, ...]:
    """The reading's own flags, and those that its values call for."""
    found = []
    if ProbeFlag.PROBE_ERROR not in reading.flags and (fault := _signal_fault(reading)):
        found.append(fault)
    if reading.temperature_c < 0 and is_possible("temperature_c", reading.temperature_c):
        found.append(ProbeFlag.FROZEN)
    return join_flags(reading.flags, found) if reading.flags or found else ()


def join_flags(*groups: Iterable[str]) -> tuple[str, ...]:
    """As plain text, in order, and each once."""
    return tuple(dict.fromkeys(map(str, chain(*groups))))


def _signal_fault(reading: Reading) -> ProbeFlag | None:
    if reading.fa_hz == reading.fw_hz:
        return ProbeFlag.FA_EQUALS_FW
    signal = first_signal([reading])
    if signal is None:
        return ProbeFlag.NO_READING
    value = signal_value(reading, signal)
    if not is_possible(signal, value) or reading.fa_hz <= 0 or reading.fw_hz <= 0 or reading.fs_hz <= 0:
        return ProbeFlag.PROBE_ERROR
    if signal in AIR:
        in_air = value < AIR[signal]
    elif signal == "factory_vwc":
        in_air = value <= 0  # Such probes stop at zero, so air and dust look the same.
    else:
        in_air = -0.2 < reading.factory_vwc < -0.02
    return ProbeFlag.IN_AIR if in_air else None

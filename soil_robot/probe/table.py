"""Tables of probe readings, with or without oven values."""

import math
from itertools import repeat
from pathlib import Path

from soil_robot.core.errors import InputError
from soil_robot.core.tables import Floats, Table, read_table
from soil_robot.probe.reading import NUMBERS, Reading
from soil_robot.probe.signals import SIGNALS

FREQUENCIES = ("fa", "fw", "fs")
COLUMNS: dict[str, dict[str, float]] = {
    **{f"{name}_hz": {name: 1, f"{name}_hz": 1, f"{name}_mhz": 1e6} for name in FREQUENCIES},
    "fn": {"fn": 1},
    "permittivity": {"permittivity": 1},
    "period_us": {"period_us": 1},
    "raw": {"raw": 1},
    "temperature_c": {"temp_c": 1, "temperature_c": 1},
    "depth_m": {"depth_cm": 0.01, "depth_m": 1, "depth_mm": 0.001},
}
"""For each field of a reading, the columns that can give it and their factors."""
NEEDED = "fa + fw + fs, fn, permittivity, period_us, raw or factory_vwc_pct"
MAX_DEPTH_M = 100.0


def open_table(path: Path | str) -> Table:
    return read_table(path, *FREQUENCIES, *SIGNALS, "vwc")


def read_readings(path: Path | str) -> list[Reading]:
    return table_readings(open_table(path))


def table_readings(table: Table) -> list[Reading]:
    """One reading a row. The oven's values are not looked at."""
    columns: dict[str, Floats] = {}
    for field, factors in COLUMNS.items():
        if name := table.first(*factors):
            bounds = (0, MAX_DEPTH_M / factors[name]) if field == "depth_m" else ()
            columns[field] = table.numbers(name, *bounds) * factors[name]
    if (factory := table.fractions("factory_vwc", -math.inf, math.inf)) is not None:
        columns["factory_vwc"] = factory
    if "depth" in table and "depth_m" not in columns:
        raise InputError(f"{table.path}: the column depth has no unit; name it depth_cm or depth_m")
    if not columns.keys() >= {"fa_hz", "fw_hz", "fs_hz"} and columns.keys().isdisjoint(SIGNALS):
        raise InputError(f"{table.path} has no probe signal; it needs {NEEDED}")
    values = (columns[name].tolist() if name in columns else repeat(math.nan) for name in NUMBERS)
    return list(map(Reading, *values))

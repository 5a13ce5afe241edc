"""A user's table of photographs and their labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from soil_robot.core.errors import InputError
from soil_robot.core.moisture import Basis
from soil_robot.core.table_water import water_by_mass
from soil_robot.core.tables import MISSING, Table, read_table
from soil_robot.vision.images import Frame, read_image
from soil_robot.vision.presets import CameraTask
from soil_robot.vision.threads import in_threads

FINE_EARTH = ("sand", "silt", "clay")
SUM_TOLERANCE = 0.03


@dataclass(frozen=True)
class Photographs:
    """The rows that have a label, in the form that `fit` takes."""

    files: list[Path]
    labels: list[Any]
    groups: list[str]
    px_per_mm: list[float]
    basis: Basis
    grouped: bool
    """False where the table names no groups, so that each file is its own."""


def read_photographs(path: Path, task: CameraTask) -> Photographs:
    table = read_table(path, "file", "group", "batch", "soil_type", "vwc", "moisture_grav", *FINE_EARTH)
    basis: Basis = "mass"
    if task == "moisture":
        labels, basis = _water(table)
    elif task == "texture":
        labels = _textures(table)
    else:
        labels = [None if name.lower() in MISSING else name for name in table.labels("soil_type")]
    rows = [row for row, label in enumerate(labels) if label is not None]
    if not rows:
        raise InputError(f"{path} has no row with a {task} label")
    names = table.text("file")
    files = [path.parent / name.replace("\\", "/") for name in names]
    for row in rows:
        if not files[row].is_file():
            raise table.error(row, f"there is no photograph {names[row]!r} (paths are relative to the table)")
    named = _groups(table, {row: files[row].resolve() for row in rows})
    return Photographs(
        files=[files[row] for row in rows],
        labels=[labels[row] for row in rows],
        groups=named or [str(files[row].resolve()) for row in rows],
        px_per_mm=_scales(table, rows, task),
        basis=basis,
        grouped=bool(named),
    )


def frames_of(files: Sequence[Path]) -> Iterator[Frame]:
    return in_threads(read_image, files)


def _groups(table: Table, files: dict[int, Path]) -> list[str]:
    """The group of each of these rows; empty where the table names none."""
    columns = {name: table.labels(name) for name in ("batch", "group") if name in table}
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    if not columns:
        return []
    groups = []
    group_of: dict[Path, str] = {}
    for row, file in files.items():
        group = next((f"{name} {cells[row]}" for name, cells in columns.items() if cells[row]), None)
        if not group:
            blank = list(columns)[-1]
            raise table.error(row, f"{blank} is blank, so this photograph could be tested against its twin")
        if group_of.setdefault(file, group) != group:
            raise table.error(row, f"{table.text('file')[row]} is listed in two groups")
        groups.append(group)
    return groups


def _scales(table: Table, rows: list[int], task: CameraTask) -> list[float]:
    if "px_per_mm" not in table:
        return [np.nan] * len(rows)
    scales = table.numbers("px_per_mm", 0.01, 1e4)[rows]
    if task != "soil_type" and np.isnan(scales[0]) and not np.isnan(scales).all():
        raise table.error(rows[0], "px_per_mm is blank, and the first photograph sets the others' scale")
    return scales.tolist()


def _water(table: Table) -> tuple[list[Any], Basis]:
    """The basis that more rows have; by volume in a tie."""
    columns: dict[Basis, Any] = {"volume": table.fractions("vwc"), "mass": water_by_mass(table)}
    counts = {basis: np.isfinite(values).sum() for basis, values in columns.items() if values is not None}
    if not counts:
        raise InputError(f"{table.path} needs vwc_pct (water by volume) or moisture_grav_pct (water by mass)")
    basis = max(counts, key=lambda name: counts[name])
    return [None if np.isnan(value) else value for value in columns[basis].tolist()], basis


def _textures(table: Table) -> list[Any]:
    columns = {
        name: values for name in (*FINE_EARTH, "gravel") if (values := table.fractions(name)) is not None
    }
    if len(columns.keys() - {"gravel"}) < 2:
        raise InputError(f"{table.path} needs at least two of sand_pct, silt_pct and clay_pct")
    labels = []
    for row in range(len(table)):
        shares = {name: float(values[row]) for name, values in columns.items() if not np.isnan(values[row])}
        try:
            labels.append(texture_label(shares) or None)
        except InputError as error:
            raise table.error(row, str(error)) from error
    return labels


def texture_label(shares: dict[str, float]) -> dict[str, float]:
    """Works out the third of sand, silt and clay from two, and makes the three sum to one."""
    fine = {name: shares[name] for name in FINE_EARTH if name in shares}
    total = sum(fine.values())
    if total > 1 + SUM_TOLERANCE or (len(fine) == 3 and total < 1 - SUM_TOLERANCE):
        raise InputError(f"sand, silt and clay sum to {total:.0%}; give them as shares of what passes 2 mm")
    if len(fine) < 2:
        return shares
    fine = dict.fromkeys(FINE_EARTH, max(1 - total, 0)) | fine
    return shares | {name: share / sum(fine.values()) for name, share in fine.items()}

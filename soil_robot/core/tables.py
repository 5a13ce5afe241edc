"""The one reader for every table that a user brings. docs/probes.md lists what it accepts."""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from soil_robot.core.errors import InputError
from soil_robot.core.table_files import Row, grids

MAX_TITLE_ROWS = 100
MISSING = {"", "-", "na", "n/a", "nan", "null", "none", "#n/a"}
UNITS = {"pct", "m3m3", "gg", "cm", "m", "mm", "hz", "mhz", "c", "degc", "us", "gcm3", "smp", "avg"}
"""Any of these marks a row of units under the header. Campbell loggers add a row of Smp and Avg."""
TOTALS = {"total", "totals", "sum", "mean", "average"}
PERCENT_ENDINGS = ("pct", "volpct")
FRACTION_ENDINGS = ("fraction", "m3m3", "cm3cm3", "gg")

_NUMBER = re.compile(r"([+-]?[.,]?[0-9][0-9.,]*(?:e[+-]?[0-9]+)?) ?(\D.*)?")
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_MILLIONS = re.compile(r"[+-]?[1-9]\d{0,2}([.,]\d{3}){2,}")
_DECIMAL = {mark: re.compile(rf"[+-]?\d+\{mark}\d+ ?%?") for mark in ".,"}

Floats = NDArray[np.float64]


def column_key(name: str) -> str:
    """What is left of a column's name without case, spacing and punctuation: `VWC (%)` is `vwc_pct`."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]", "", re.sub("%|percent(age)?", "pct", name).replace("μ", "u"))


@dataclass(frozen=True)
class Table:
    """Each method gives one value a row, and raises InputError for a missing column or a bad cell."""

    path: Path
    header: list[str]
    columns: dict[str, list[int]]
    lines: list[int]
    rows: list[list[str]]

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self.columns

    def first(self, *names: str) -> str | None:
        return next((name for name in names if name in self), None)

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {cause}")

    def text(self, name: str) -> list[str]:
        places = self.columns.get(column_key(name), [])
        if len(places) != 1:
            problem = "more than one column" if places else "no column"
            raise InputError(f"{self.path} has {problem} {name}; its header is {str(self.header)[:300]}")
        cells = [row[places[0]] if places[0] < len(row) else "" for row in self.rows]
        for row, cell in enumerate(cells):
            if "\ufffd" in cell or "\0" in cell:
                raise self.error(row, f"{name} is not UTF-8 text; save the file as CSV UTF-8")
        return cells

    def labels(self, name: str) -> list[str]:
        """Names of groups or classes. Spellings that differ in case or spacing become the first one."""
        seen: dict[str, str] = {}
        cells = [" ".join(unicodedata.normalize("NFKC", cell).split()) for cell in self.text(name)]
        return [seen.setdefault(cell.casefold().rstrip("."), cell) for cell in cells]

    def numbers(self, name: str, least: float = -math.inf, most: float = math.inf) -> Floats:
        """NaN where a cell is blank. A cell may repeat the unit that the column's name ends in."""
        words = name.split("_")
        units = {column_key("".join(words[start:])) for start in range(1, len(words))}
        return self._within(name, self._parse(name, units), least, most)

    def fractions(self, stem: str, least: float = 0.0, most: float = 1.0) -> Floats | None:
        """The column `stem_pct`, `stem_fraction` or `stem` as fractions; None if there is none."""
        name = self.first(*fraction_names(stem))
        if name is None:
            return None
        ending = name[len(stem) + 1 :]
        if ending in FRACTION_ENDINGS:
            return self.numbers(name, least, most)
        values = self._parse(name, {"pct"})
        signed = np.array([column_key(cell).endswith("pct") for cell in self.text(name)])
        small, large = ~signed & (values > 0) & (values <= 1), values > 1
        if small.any() and not ending and not large.any() and not signed.any():
            return self._within(name, values, least, most)
        if small.any() and not (ending and large.any()):
            row = int(small.argmax())
            raise self.error(
                row,
                f"{name} {values[row]:g} could be a percentage or a fraction; "
                f"write % after each percentage, or name a column of fractions {stem}_fraction",
            )
        return self._within(name, values, 100 * least, 100 * most) / 100

    def _within(self, name: str, values: Floats, least: float, most: float) -> Floats:
        for row in np.flatnonzero((values < least) | (values > most)).tolist():
            raise self.error(row, f"{name} is {values[row]:g}, outside {least:g} to {most:g}")
        return values

    def _parse(self, name: str, units: set[str]) -> Floats:
        values = []
        for row, cell in enumerate(self.text(name)):
            try:
                values.append(self._number(cell, units))
            except ValueError as error:
                raise self.error(row, f"{name} is {cell[:40]!r}, which {error}") from error
        return np.array(values)

    def _number(self, cell: str, units: set[str]) -> float:
        cell = unicodedata.normalize("NFKC", cell).lower().replace("\u2212", "-")
        if cell in MISSING:
            return math.nan
        match = _NUMBER.fullmatch(cell)
        if not match or (match[2] and column_key(match[2]) not in units):
            raise ValueError("is not a plain number")
        digits, marks = match[1], self._decimal_marks
        if "," in digits and "." in digits:
            digits = digits.replace("," if digits.rfind(",") < digits.rfind(".") else ".", "")
        elif _MILLIONS.fullmatch(digits):
            digits = digits.replace(",", "").replace(".", "")
        elif ("," in digits and marks != "," and _GROUPED[","].fullmatch(digits)) or (
            marks == "," and _GROUPED["."].fullmatch(digits)
        ):
            raise ValueError("could hold a decimal mark or a thousands separator; write it without doubt")
        try:
            value = float(digits.replace(",", "."))
        except ValueError:
            value = math.inf
        if math.isinf(value):
            raise ValueError("is not a plain number")
        return value

    @cached_property
    def _decimal_marks(self) -> str:
        """The marks that some cell uses in a way that can only be decimal."""
        return "".join(
            mark
            for mark in ".,"
            if any(
                mark in cell and _DECIMAL[mark].fullmatch(cell) and not _GROUPED[mark].fullmatch(cell)
                for row in self.rows
                for cell in row
            )
        )


def fraction_names(stem: str) -> list[str]:
    """The names that a column of percentages or fractions may have."""
    return [*(f"{stem}_{ending}" for ending in PERCENT_ENDINGS + FRACTION_ENDINGS), stem]


def read_table(path: Path | str, *known: str) -> Table:
    """Reads a CSV or xlsx file. Its header is the row that names most of the `known` columns."""
    path = Path(path)
    (_, header), rows = _find_header(path, known)
    columns: dict[str, list[int]] = {}
    for place, name in enumerate(header):
        columns.setdefault(column_key(name), []).append(place)
    while rows and _is_units(rows[0][1]):
        for place, (name, unit) in enumerate(zip(header, rows.pop(0)[1], strict=False)):
            columns.setdefault(column_key(name + unit), [place])
    while rows and _is_footer(rows[-1][1], header):
        rows.pop()
    if not rows:
        raise InputError(f"{path} has a header but no rows")
    for line, row in rows:
        # In a CSV file, these are cells that a stray separator has pushed out of their columns.
        if any(row[len(header) :]) and path.suffix.lower() != ".xlsx":
            raise InputError(f"{path}, line {line}: more cells than the header's {len(header)}")
    return Table(path, header, columns, [line for line, _ in rows], [row for _, row in rows])


def _find_header(path: Path, known: tuple[str, ...]) -> tuple[Row, list[Row]]:
    keys = {column_key(name) for stem in known for name in fraction_names(stem)}
    found: list[tuple[tuple[int, int], list[Row], Iterator[Row]]] = []
    damage = None
    for grid in grids(path):
        top: list[Row] = []
        try:
            top.extend(islice(grid, MAX_TITLE_ROWS))
        except InputError as error:  # Perhaps only with this separator.
            damage = error
            continue
        scores = [(len(keys & {column_key(cell) for cell in set(row)}), len(row)) for _, row in top]
        if scores and (best := max(scores))[0]:
            found.append((best, top[scores.index(best) :], grid))
    if not found:
        raise damage or InputError(
            f"{path} has no header row with any of {', '.join(known)} (tables are xlsx, or CSV in UTF-8)"
        )
    _, top, rest = max(found, key=lambda candidate: candidate[0])
    return top[0], [*top[1:], *rest]


def _is_footer(row: list[str], header: list[str]) -> bool:
    """A row of totals, or a rule such as ---."""
    first = column_key(next(filter(None, row)))
    return first in TOTALS or (not first and len(row) == 1 < len(header))


def _is_units(row: list[str]) -> bool:
    keys = {column_key(cell) for cell in row}
    return bool(keys & UNITS) and not any(_NUMBER.fullmatch(cell) or "." in cell for cell in row)

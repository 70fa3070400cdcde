"""Tables for `judge --table`, read as spreadsheets save them. Rows are matched to fits by their settings."""

import csv
import io
import re
import unicodedata
from decimal import Decimal
from pathlib import Path
from typing import Any

from switchback.storage.yaml_files import Document
from switchback.model.errors import InputError, suggest
from switchback.storage.files import read_text
from switchback.judge.table import STATUSES, Measurement, Measurements, design_rows
from switchback.expressions.values import to_plain
from switchback.model.lock import FitId, Lock, Settings, describe, settings_key
from switchback.model.values import parse_number
from switchback.experiments.readout.settings import STOPPING

MAX_BYTES = 200_000_000
_BLANK = {"", "-", "–", "—", "na", "n/a", "#n/a", "null"}
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)


def read_table(path: Path, lock: Lock) -> Measurements:
    delimiter, header, lines = _split(path, lock.columns.metric)
    reader = _Reader(lock, Document(path), delimiter)
    columns = reader.locate_columns(*header)
    found: dict[FitId, Measurement] = {}
    first_lines: dict[FitId, int] = {}
    for line, fields in lines:
        try:
            if any(fields[len(header[1]) :]) or len(fields) <= columns[lock.columns.metric]:
                cause = "; is a decimal comma splitting a number?" if len(fields) > len(header[1]) else ""
                raise ValueError(f"{len(fields)} fields under a header of {len(header[1])}{cause}")
            row = {name: fields[index] if index < len(fields) else "" for name, index in columns.items()}
            if (fit := reader.identify(row)) is None:
                continue
            if first_lines.setdefault(fit, line) != line:
                raise ValueError(f"repeats {_name(lock, fit)}, first given on line {first_lines[fit]}")
            found[fit] = reader.measure(row)
        except ValueError as error:
            reader.document.problems.append((line, str(error)))
    reader.document.raise_problems()  # a faulty row may be the one that would seem to be missing
    end = lines[-1][0] if lines else header[0]
    reader.document.problems += [(end, f"no row for {_name(lock, fit)}") for fit in lock.fits if fit not in first_lines]
    reader.document.raise_problems()
    return found


def _name(lock: Lock, fit: FitId) -> str:
    return f"{fit} ({lock.label(fit.cell)})"


def _heading(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.strip().casefold())


def _split(path: Path, metric: str) -> tuple[str, tuple[int, list[str]], list[tuple[int, list[str]]]]:
    """The delimiter, the header and the rows, with line numbers. The header is the first row to name the metric."""
    text = unicodedata.normalize("NFC", read_text(path, MAX_BYTES))
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ((reader.line_num, [field.strip() for field in fields]) for fields in reader)
        try:
            for header in rows:
                if _heading(metric) in map(_heading, header[1]):
                    return delimiter, header, [row for row in rows if any(row[1]) and row[1] != header[1]]
        except csv.Error as error:
            raise InputError(f"{path}:{reader.line_num}: not a CSV table: {error}") from None
    raise InputError(f"{path}:1: no header row with a '{metric}' column")


class _Reader:
    def __init__(self, lock: Lock, document: Document, delimiter: str) -> None:
        self.lock, self.document, self.delimiter = lock, document, delimiter
        self.designs = design_rows(lock)
        self.cells = {settings_key(cell.settings): name for name, cell in lock.cells.items()}
        self.seeds = set(lock.seeds)
        self.texts: dict[str, set[str]] = {name: set() for name in lock.columns.settings}
        for cell in lock.cells.values():
            for name, value in cell.settings.items():
                self.texts[name].update([value] if isinstance(value, str) else [])

    def locate_columns(self, line: int, header: list[str]) -> dict[str, int]:
        lock, headings = self.lock, [_heading(name) for name in header]
        needed = ["seed"] if len(lock.seeds) > 1 else []
        needed += ["features"] if len(lock.feature_names) > 1 else []
        if lock.readout:
            declared = (setting for optimizer in lock.readout.optimizers.values() for setting in optimizer.settings)
            needed += ["optimizer", *(setting.name for setting in declared if setting.required)]
        else:
            needed += lock.columns.settings
        columns = {}
        for name in dict.fromkeys(["seed", "features", "status", *lock.columns.settings, *lock.columns.outcomes]):
            exact = header.count(name)
            if (exact or headings.count(_heading(name))) > 1:
                self.document.problems.append((line, f"the column '{name}' is repeated"))
            elif _heading(name) in headings:
                columns[name] = header.index(name) if exact else headings.index(_heading(name))
            elif name in needed:
                self.document.problems.append((line, f"no column '{name}' among {', '.join(header[:30])}"))
        self.document.raise_problems()
        return columns

    def number(self, name: str, text: str) -> Any:
        if self.delimiter == "," and re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
            raise ValueError(f"{name}: '{text}' could have a decimal comma or a thousands separator; use a point")
        try:
            return parse_number(text if "." in text or text.count(",") > 1 else text.replace(",", "."))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None

    def choice(self, name: str, text: str, options: Any) -> str:
        matches = [text] if text in options else [option for option in options if option.casefold() == text.casefold()]
        if len(matches) != 1:
            raise ValueError(f"{name}: '{text}' is not in this study{suggest(text, options)}")
        return matches[0]

    def setting(self, name: str, text: str) -> Any:
        texts = self.texts[name]
        if text in texts or text.removeprefix("'") in texts:
            return text if text in texts else text[1:]
        if text.casefold() in _BLANK:
            return None
        if text.casefold() in ("true", "false"):
            return text.casefold() == "true"
        return (
            self.choice(name, text, texts) if texts and not re.match(r"[+-]?[\d.]", text) else self.number(name, text)
        )

    def identify(self, row: dict[str, str]) -> FitId | None:
        """None for a seed that the study does not have, so that one table can serve several studies."""
        lock = self.lock
        seed = self.number("seed", row["seed"]) if row.get("seed") or len(lock.seeds) > 1 else lock.seeds[0]
        if seed not in self.seeds:
            return None
        features = lock.feature_names[0]
        if lock.readout and "features" in row:
            features = self.choice("features", row["features"], lock.feature_names)
        given: Settings = {name: self.setting(name, row[name]) for name in lock.columns.settings if name in row}
        settings = given
        if lock.readout and (optimizer := lock.readout.optimizers.get(str(given["optimizer"]))):
            own = {s.name: s.default if given.get(s.name) is None else given[s.name] for s in optimizer.settings}
            settings = own | {name: given.get(name) for name in ("optimizer", *STOPPING)}
        cell = self.cells.get(settings_key(settings))
        # Another optimizer's column may hold anything, unless this optimizer derives it, as straight does grade.
        derived = {name: to_plain(self.designs[cell].get(name)) for name in given} if cell else {}
        if cell is None or any(
            None not in (given[name], value) and given[name] != value for name, value in derived.items()
        ):
            raise ValueError(f"{describe(given)} is not a cell of this study")
        if features not in (lock.cells[cell].features or [features]):
            raise ValueError(f"this study fits {lock.scoped_label(cell)}")
        return FitId(seed, features, cell)

    def measure(self, row: dict[str, str]) -> Measurement:
        lock, metric = self.lock, self.lock.columns.metric
        status = self.choice("status", row.get("status") or "ok", STATUSES)
        if status != "ok" or _NOT_FINITE.fullmatch(row[metric]):
            return Measurement("diverged" if status == "ok" else status, {})
        if row[metric].casefold() in _BLANK:
            raise ValueError(f"{metric} is empty; give a number, or the status diverged")
        given = [name for name in lock.columns.outcomes if row.get(name, "").casefold() not in _BLANK]
        numbers = {n: Decimal(repr(self.number(n, row[n]))) for n in given if not _NOT_FINITE.fullmatch(row[n])}
        tripped = lock.readout is not None and numbers[metric] > lock.readout.protocol.tripwire
        return Measurement("diverged" if tripped else "ok", numbers)

"""Tables of results, read as trackers export them and spreadsheets save them. Settings tell which fit a row is."""

import ast
import bisect
import csv
import io
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from switchback.expressions import syntax
from switchback.expressions.values import to_plain
from switchback.judge import tuning
from switchback.judge.table import design_row
from switchback.model.document import Document
from switchback.model.errors import InputError, suggest
from switchback.model.experiment import CellError
from switchback.model.lock import Lock
from switchback.model.outcome import Fit, Outcome, Status
from switchback.model.values import Settings, describe, loosened, parse_number, settings_key, value_key
from switchback.model.wording import some_of
from switchback.storage.files import read_text
from switchback.storage.yaml_files import TextLoader

MAX_BYTES = 200_000_000
_BLANK = {"", "-", "–", "—", "na", "n/a", "#n/a", "null", "none"}
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)
_SETTING_PREFIXES = ("", "params.", "params_", "config.", "config/", "user_attrs_", "tags.")
_RESULT_PREFIXES = ("", "metrics.", "summary.", "value_", "values_", "user_attrs_")
_OPTUNA = {"number", "value", "state"}
_NESTED = ("config", "summary")  # W&B's own export script writes each as one field
_STATES: dict[str, Status | None] = {
    **dict.fromkeys(("ok", "finished", "complete", "completed"), Status.OK),
    "diverged": Status.DIVERGED,
    **dict.fromkeys(("failed", "fail", "crashed", "killed", "preempted", "pruned"), Status.FAILED),
    **dict.fromkeys(("running", "pending", "scheduled", "waiting", "preempting"), None),
}
_NOTES = {
    "seed": "Left out, being on seeds that this study does not use",
    "cell": "Left out, matching no cell of this study",
    "unchosen": "Left out, being of cells that tuning did not choose",
    "replaced": "Left out, since another row gives the same fit and has finished or matches it better",
    "rounded": "Matched to a cell although a setting is rounded",
    "extra": "Matched to a cell although they give settings that it does not have",
    "empty": "Counted as failed, having finished without a value of the metric",
    "failed": "Counted as failed, since the run did not finish",
}


@dataclass(frozen=True)
class ResultsTable:
    outcomes: dict[Fit, Outcome]
    notes: list[str]  # what was left out or assumed


class _Row(NamedTuple):
    line: int
    fields: list[str]


class _Run(NamedTuple):
    line: int
    fields: dict[str, str]
    state: str
    doubts: set[str]  # keys of _NOTES


def read_table(path: Path, lock: Lock, columns: Mapping[str, str] | None = None) -> ResultsTable:
    """`columns` gives the table's header for any of the study's columns."""
    if lock.awaits_seeds and lock.digest:
        raise InputError(f"the sealed seeds of {lock.study} have not been drawn; run `switchback seal {lock.study}`")
    reader = _Reader(path, lock, dict(columns or {}))
    outcomes = reader.outcomes(lock.tuning_fits, "")
    chosen = ", which tuning chose" if lock.tune else ""
    outcomes |= reader.outcomes([fit for fit in tuning.plan_of(lock, outcomes).fits if fit not in outcomes], chosen)
    reader.noted["unchosen"] += [run.line for fit, runs in reader.runs.items() if fit not in outcomes for run in runs]
    for key, sentence in _NOTES.items():
        if lines := sorted(reader.noted[key]):
            reader.notes.append(f"{sentence}: {'line' if len(lines) == 1 else 'lines'} {some_of([*map(str, lines)])}.")
    return ResultsTable(outcomes, reader.notes)


def _heading(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.strip().casefold())


def _split(path: Path, names: list[str]) -> tuple[str, _Row, list[_Row]]:
    """The delimiter, the header and the rows. The header is the first of the early rows that name the most columns."""
    text = unicodedata.normalize("NFC", read_text(path, MAX_BYTES))
    known = {_heading(prefix + name) for name in names for prefix in (*_SETTING_PREFIXES, *_RESULT_PREFIXES)}

    def rows(delimiter: str, text: str) -> Iterable[_Row]:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            yield from (_Row(reader.line_num, fields) for row in reader if any(fields := [f.strip() for f in row]))
        except csv.Error as error:
            raise InputError(f"{path}:{reader.line_num}: not a CSV table: {error}") from None

    def fitness(found: tuple[str, _Row]) -> tuple[int, int]:
        return len(known.intersection(map(_heading, found[1].fields))), sum(map(bool, found[1].fields))

    top = "\n".join(text.split("\n", 100)[:100])
    early = [(delimiter, row) for delimiter in ",;\t|" for row in rows(delimiter, top)]
    if not early:
        raise InputError(f"{path}:1: the table is empty")
    delimiter, header = max(early, key=fitness)
    return delimiter, header, [r for r in rows(delimiter, text) if r.line > header.line and r.fields != header.fields]


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Settings:
    """With nested keys joined by dots, as trackers write them."""
    flat: Settings = {}
    for name, value in settings.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) and value else {prefix + name: value}
    return flat


def _structure(text: str) -> Any:
    """A list or mapping as JSON or Python prints it, with texts for its leaves. Anything else stays as it is."""
    if text.startswith(("[", "(", "{")) and max(map(text.count, "[({")) < 500 and not re.search(r"[\s,\[]\*\w", text):
        with suppress(yaml.YAMLError, RecursionError):
            brackets = re.sub(r"""("[^"]*"|'[^']*')|[()]""", lambda m: m[1] or "[]"[m[0] == ")"], text)
            return yaml.load(brackets, TextLoader)
    return text


def _leaves(value: Any) -> Iterable[Any]:
    if not isinstance(value, list | dict):
        return [value]
    return [leaf for part in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(part)]


class _Reader:
    def __init__(self, path: Path, lock: Lock, mapped: dict[str, str]) -> None:
        self.lock, self.document = lock, Document(path)
        self.notes: list[str] = []
        self.noted: dict[str, list[int]] = defaultdict(list)
        self.runs: dict[Fit, list[_Run]] = defaultdict(list)
        self.strangers: list[tuple[int, str]] = []  # rows that are of no cell, with the cause
        self.seeds = {*lock.seeds, *(lock.tune.seeds if lock.tune else ())}
        self.cells = {  # a table cannot tell an empty text from null
            name: {key: None if value == "" else value for key, value in _flat(cell.settings).items()}
            for name, cell in lock.cells.items()
        }
        leaves: dict[str, set[Any]] = defaultdict(set)
        for settings in self.cells.values():
            for name, value in settings.items():
                leaves[name].update(_leaves(value))
        self.texts = {name: {v for v in found if isinstance(v, str)} for name, found in leaves.items()}
        self.numbers = {name: sorted(v for v in found if isinstance(v, int | float)) for name, found in leaves.items()}
        self.setting = cache(self._setting)

        ours = ["seed", "status", *lock.columns.strata, *lock.columns.settings, *leaves, *lock.columns.outcomes]
        for name in mapped.keys() - ours:
            raise InputError(f"--column {name}=…: {lock.study} has no column '{name}'{suggest(name, set(ours))}")
        self.delimiter, header, rows = _split(path, [*ours, *mapped.values(), *_NESTED, "state"])
        self.end = (rows or [header])[-1].line
        header, rows = self._spread(header, rows, mapped)
        self.columns = self._locate(header, mapped)
        self.shapes = self._index(header)
        self.document.raise_problems()
        for row in rows:
            self._take(row)

    # Columns

    def _spread(self, header: _Row, rows: list[_Row], mapped: dict[str, str]) -> tuple[_Row, list[_Row]]:
        """Rows of the header's width, with a column added for each key of the fields that hold mappings."""
        width = len(header.fields)
        for line, fields in rows:
            if any(fields[width:]):
                cause = f"{len(fields)} fields under a header of {width}; is a decimal comma splitting a number?"
                self.document.problems.append((line, cause))
        nested = {index: header.fields[index] for name in _NESTED for index in _find(header.fields, name, [""])}
        settings = (pair for cell in self.lock.cells.values() for pair in cell.settings.items())
        for name in {name for name, value in settings if isinstance(value, dict)}:
            nested |= dict.fromkeys(_find(header.fields, mapped.get(name, name), _SETTING_PREFIXES), name)
        rows = [_Row(line, (fields + [""] * width)[:width]) for line, fields in rows]
        inner = [_flat({name: _structure(row.fields[index]) for index, name in nested.items()}) for row in rows]
        added = list(dict.fromkeys(key for each in inner for key in each if key not in nested.values()))
        return _Row(header.line, header.fields + added), [
            _Row(row.line, row.fields + [str(each.get(key, "")) for key in added])
            for row, each in zip(rows, inner, strict=True)
        ]

    def _locate(self, header: _Row, mapped: dict[str, str]) -> dict[str, int]:
        lock, names, columns = self.lock, header.fields, {}
        metric, outcomes = lock.columns.metric, lock.columns.outcomes
        needed = {metric, *["seed"] * (len(self.seeds) > 1)}
        needed |= set() if lock.experiment.is_run_here else _results_read(lock)  # a record cannot be mended
        needed |= {column for column, values in lock.experiment.strata().items() if len(values) > 1}
        states = ["status"] if "status" in mapped or "state" in {*self.texts, *outcomes} else ["status", "state"]
        for name in dict.fromkeys(["seed", "cell", *states, *lock.columns.strata, *self.texts, *outcomes]):
            prefixes = [""] if name in states else _RESULT_PREFIXES if name in outcomes else _SETTING_PREFIXES
            theirs = mapped.get(name, name)
            found = _find(names, theirs, prefixes) if theirs else []
            if not found and name == metric and name not in mapped and set(map(_heading, names)) >= _OPTUNA:
                found = _find(names, "value", [""])
                self.notes.append(f"Optuna's column 'value' is read as {metric}.")
            if "Run ID" in names:  # MLflow's page lists parameters and then metrics, and a name may be both
                found = found[-1:] if name in outcomes else found[:1]
            if len(found) > 1:
                self.document.problems.append((header.line, f"the column '{theirs}' is repeated"))
            elif found:
                columns[name] = found[0]
            elif name in needed or mapped.get(name):
                self._lacks(name, theirs, header)
        self.state_columns = [name for name in states if name in columns]
        if unknown := sorted(_results_read(lock) - columns.keys()):
            self.notes.append(f"The table has no column for {', '.join(unknown)}, so claims read it as unknown.")
        return columns

    def _lacks(self, name: str, theirs: str, header: _Row) -> None:
        found = some_of([*filter(None, header.fields)], 80)
        cause = f"no column '{theirs}'; name yours with --column {name}=HEADER. Found: {found}"
        self.document.problems.append((header.line, cause))

    def _index(self, header: _Row) -> dict[frozenset[str], dict[Hashable, list[str]]]:
        """The cells by which of the table's settings they have, and then by the values of those."""
        shapes: dict[frozenset[str], dict[Hashable, list[str]]] = defaultdict(lambda: defaultdict(list))
        alike: dict[Hashable, Settings] = {}
        needed: set[str] = set()
        for name, settings in self.cells.items():
            shown = loosened({key: value for key, value in settings.items() if key in self.columns})
            shapes[frozenset(shown)][settings_key(shown)].append(name)
            other = alike.setdefault(settings_key(shown), settings)
            needed |= {key for key in other | settings if other.get(key) != settings.get(key)}
        for name in sorted(needed - self.columns.keys()):
            self._lacks(name, name, header)
        if absent := sorted(self.texts.keys() - self.columns.keys()):
            self.notes.append(
                f"The table does not show {', '.join(absent)}, so nothing confirms the registered values."
            )
        return shapes

    # Fields

    def _number(self, name: str, text: str) -> Any:
        if self.delimiter == "," and re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
            raise ValueError(f"{name}: '{text}' could have a decimal comma or a thousands separator; use a point")
        if _NOT_FINITE.fullmatch(text):
            return float(text)
        try:
            number = parse_number(text if "." in text or text.count(",") > 1 else text.replace(",", "."))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        return float(number) if re.search("[.,eE]", text) else number

    def _choice(self, name: str, text: str, options: Iterable[str]) -> str:
        matches = [text] if text in options else [option for option in options if option.casefold() == text.casefold()]
        if len(matches) != 1:
            raise ValueError(f"{name}: {text!r} is not known here{suggest(text, options)}")
        return matches[0]

    def _setting(self, name: str, text: str) -> tuple[Any, bool]:
        """Its value, and whether that is a registered number of which the text is a rounding."""
        texts, word = self.texts[name], text.casefold()
        if text in texts or text.removeprefix("'") in texts:
            return text if text in texts else text[1:], False
        if word in _BLANK or word == "nan":
            return None, False
        if word in ("true", "false"):
            return word == "true", False
        if (structure := _structure(text)) is not text:
            return self._typed(name, structure), False
        try:
            number = self._number(name, text)
        except ValueError:
            if self.numbers[name] and not texts:
                raise
            return next((each for each in texts if each.casefold() == word), text), False
        nearest = _rounded_from(number, self.numbers[name])
        return nearest, nearest != number

    def _typed(self, name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._typed(name, part) for key, part in value.items()}
        return [self._typed(name, part) for part in value] if isinstance(value, list) else self.setting(name, value)[0]

    # Rows

    def _take(self, row: _Row) -> None:
        fields, lock = {name: row.fields[index] for name, index in self.columns.items()}, self.lock
        try:
            seed = self._number("seed", fields["seed"]) if fields.get("seed") or len(self.seeds) > 1 else lock.seeds[0]
            if seed % 1 != 0:
                raise ValueError(f"seed: {fields['seed']} is not a whole number")
            if seed not in self.seeds:
                self.noted["seed"].append(row.line)
                return
            strata = lock.experiment.strata().items()
            stratum = tuple(self._choice(column, fields.get(column, names[0]), names) for column, names in strata)
            cell, doubts = self._cell(fields)
            if stratum not in lock.cells[cell].strata:
                raise ValueError(f"this study fits {lock.scoped_label(cell)}")
        except ValueError as error:
            self.strangers.append((row.line, str(error)))
            self.noted["cell"].append(row.line)
            return
        states = [fields[name].casefold() for name in self.state_columns if fields[name] or name == "state"]
        state = max(states, key=lambda state: _STATES.get(state) != Status.OK, default="ok")
        self.runs[Fit(int(seed), stratum, cell)].append(_Run(row.line, fields, state, doubts))

    def _cell(self, fields: dict[str, str]) -> tuple[str, set[str]]:
        read = {name: self.setting(name, fields[name]) for name in self.texts if name in fields}
        given = {name: value for name, (value, _) in read.items() if value is not None}
        experiment, accepted = self.lock.experiment, None
        with suppress(CellError):
            if (accepted := experiment.accepted(given)) is not None:  # a blank then stands for the default
                given |= experiment.complete({name: value for name, value in given.items() if name in accepted})
        for shape, cells in sorted(self.shapes.items(), key=lambda shape: len(given.keys() - shape[0])):
            own = {name: given.get(name) for name in shape}
            if not (names := cells.get(settings_key(loosened(own)))):
                continue
            if len(names) > 1:  # they differ as 1 and 1.0 do
                exact = [n for n in names if all(value_key(self.cells[n][key]) == value_key(own[key]) for key in own)]
                names = [fields["cell"]] if fields.get("cell") in names else exact
            extra = (given.keys() & fields.keys()) - shape
            settings = self.lock.cells[names[0]].settings if names else {}
            if not names or extra.intersection(accepted or ()):
                continue
            derived = design_row(settings, experiment.derived(settings)) if extra else {}
            if all(to_plain(derived[name]) == given[name] for name in extra & derived.keys()):
                doubts = {"rounded": any(read[name][1] for name in shape), "extra": extra - derived.keys()}
                return names[0], {key for key, holds in doubts.items() if holds}
        raise ValueError(f"{describe(given)} is not a cell of this study")

    def outcomes(self, fits: list[Fit], why: str) -> dict[Fit, Outcome]:
        found, problems = dict[Fit, Outcome](), self.document.problems
        for fit in (fit for fit in fits if fit in self.runs):
            top = max(map(self._rank, self.runs[fit]))
            best = [run for run in self.runs[fit] if self._rank(run) == top]
            self.noted["replaced"] += [run.line for run in self.runs[fit] if run is not best[0]]
            for run in best:
                try:
                    outcome = self._measure(run)
                    first = found.setdefault(fit, outcome)
                    if (first.status, first.values) != (outcome.status, outcome.values):
                        raise ValueError(f"repeats {self._name(fit)}, first given on line {best[0].line}")
                except ValueError as error:
                    problems.append((run.line, str(error)))
            for doubt in best[0].doubts:
                self.noted[doubt].append(best[0].line)
        missing = [fit for fit in fits if fit not in self.runs]
        if missing and not problems:
            problems += self.strangers[:10]  # one of them may be the missing row, mistyped
            problems += [(self.end, f"no row for {self._name(fit)}{why}") for fit in missing]
        self.document.raise_problems()
        return found

    def _rank(self, run: _Run) -> tuple[bool, int]:
        """A run with a result replaces one without, and an exact match a loose one."""
        status, has_metric = _STATES.get(run.state), run.fields[self.lock.columns.metric].casefold() not in _BLANK
        return status == Status.DIVERGED or (status == Status.OK and has_metric), -len(run.doubts)

    def _name(self, fit: Fit) -> str:
        return f"{fit} ({self.lock.label(fit.cell)})"

    def _measure(self, run: _Run) -> Outcome:
        lock, metric = self.lock, self.lock.columns.metric
        if (status := _STATES[self._choice("status", run.state, _STATES)]) is None:
            raise ValueError(f"this run is still {run.state}; export the table again when it has ended")
        if status == Status.DIVERGED:
            return Outcome(status)
        if status == Status.FAILED:
            run.doubts.add("failed")
            return Outcome.failure(f"line {run.line} of the table gives its state as {run.state}")
        texts = {name: run.fields.get(name, "") for name in lock.columns.outcomes}
        values = {
            name: float(self._number(name, text)) for name, text in texts.items() if text.casefold() not in _BLANK
        }
        if metric not in values:
            if run.state == "ok":
                raise ValueError(f"{metric} is empty; give a number, or the status diverged or failed")
            run.doubts.add("empty")  # pandas saves NaN as it saves a metric that was never logged
            return Outcome.failure(f"line {run.line} of the table has no {metric}")
        if not math.isfinite(values[metric]):
            return Outcome(Status.DIVERGED)
        is_kept = math.isfinite if lock.values == "loose" else lambda value: not math.isnan(value)
        status = Status.DIVERGED if lock.experiment.has_diverged(values[metric]) else Status.OK
        return Outcome(status, {name: value for name, value in values.items() if is_kept(value)})


def _results_read(lock: Lock) -> set[str]:
    """Those of the study's own that its claims mention."""
    claims, names = lock.claims.values(), set()
    for text in (
        text for claim in claims for text in (claim.rule, claim.gate, claim.alternative and claim.alternative.holds)
    ):
        for node in ast.walk(syntax.parse(text or "true")):
            match node:
                case ast.Name(id=name) | ast.Attribute(value=ast.Name(id="anchor"), attr=name):
                    names.add(lock.columns.differences.get(name, name))
    return names.intersection(lock.columns.outcomes)


def _find(header: list[str], name: str, prefixes: Iterable[str]) -> list[int]:
    """The places of the headers that match a name best."""
    for spelled in (str, _heading):
        for prefix in prefixes:
            if found := [index for index, each in enumerate(header) if spelled(each) == spelled(prefix + name)]:
                return found
    return []


def _rounded_from(number: float, registered: list[Any]) -> Any:
    """The one registered number that gives this one in float32 or to three or more digits; or else this one."""
    at = bisect.bisect_left(registered, number)
    if number in registered[at : at + 1] or not math.isfinite(number) or float(number).is_integer():
        return number
    _, digits, exponent = Decimal(repr(number)).as_tuple()
    slack = max(abs(number) * 2**-23, 0.5 * 10.0 ** int(exponent) * (len(digits) >= 3))
    near = [each for each in registered[max(at - 2, 0) : at + 2] if abs(each - number) <= slack]
    return near[0] if len(near) == 1 else number

"""Experiments whose every fit is a process that runs the user's code: functions and commands."""

import ast
import math
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from switchback.experiments import user_code
from switchback.experiments.own import Needs, OwnExperiment, Paths
from switchback.model.document import Document
from switchback.model.errors import InputError, suggest
from switchback.model.experiment import Batch, Capacity, Files, Job, Site
from switchback.model.lock import Lock
from switchback.model.outcome import Fit, Outcome, Status
from switchback.model.values import digest_of, text_digest, to_json, value_text
from switchback.storage import snapshots

if TYPE_CHECKING:
    from switchback.experiments.pool import Attempt

ASSUMED_MEMORY = 2 * 10**9  # what a cluster is asked for, for a fit that declares none
ASSUMED_SECONDS = 3600
_READS = re.compile(r"(.*\.)?(load\w*|read_\w+|genfromtxt|fromfile|imread|ImageFolder|open)|.*datasets\.\w+")
OUTPUT = re.compile(r"(?i)out|save|log|ckpt|checkpoint|result|resume|cache|dest|dump|^-o$")  # in the name of an option


class ProgramKeys(Needs):
    files: Paths = []
    """Another name for `data`."""


class Program(OwnExperiment, Needs):
    # What a function and a command do differently

    def entries(self, root: Path) -> list[str]:
        """The workspace's files from which a fit starts."""
        raise NotImplementedError

    def arguments(self, attempt: "Attempt") -> tuple[list[str], dict[str, str]]:
        """What to start, and the environment variables to add."""
        raise NotImplementedError

    def returned(self, attempt: "Attempt") -> Any:
        """What the fit has left as its result. Raises ValueError if that is absent or unreadable."""
        raise NotImplementedError

    def uses_this_python(self, root: Path) -> bool:
        return True

    def method(self, root: Path) -> Any:
        """As JSON, all of the experiment that could change what a fit gives."""
        return [self.setup(()), self.resources.threads, self.resources.gpus]

    # Registering

    @classmethod
    def fields_from(cls, keys: dict[str, Any], root: Path, document: Document) -> dict[str, Any]:
        block = dict(keys["experiment"])
        for key in ("data", "files", "code"):
            for index, name in enumerate(block.get(key, [])):
                if not (root / name).exists():
                    document.report(("experiment", key, index), f"no such file or folder: {name}")
                elif key != "code" and (name in (".", "fits") or name.startswith("fits/")):
                    document.report(("experiment", key, index), "name files or folders that fits do not write to")
        block["data"] = sorted({*block.get("data", []), *block.pop("files", [])})
        return block

    @classmethod
    def register(cls, keys: dict[str, Any], root: Path, document: Document) -> Self | None:
        return super().register({"experiment": cls.fields_from(keys, root, document)}, root, document)

    def files(self, root: Path) -> Files:
        return snapshots.collect(root, self.entries(root), code=self.code, data=self.data)

    def check(self, lock: Lock, root: Path, document: Document) -> None:
        try:
            sources = user_code.Sources(root, lock.snapshot or {}, self.entries(root))
        except InputError as error:
            return document.report(("experiment",), str(error))
        for cause in self.faults(lock, root, sources):
            document.report(("experiment",), cause)
        return None

    def faults(self, lock: Lock, root: Path, sources: user_code.Sources) -> Iterator[str]:
        """Those that reading the code can find. A pilot finds the rest."""
        prefix, frozen = f"{root.resolve()}/", {*(lock.snapshot or ()), *lock.pins}
        frozen |= {str(parent) for name in frozen for parent in Path(name).parents}

        def is_unfrozen(name: str) -> bool:
            name = os.path.normpath(name.removeprefix(prefix))
            is_there = re.fullmatch(r"(?!\.\./|/)[^\0\n]{1,80}", name) and (root / name).exists()
            return bool(is_there) and name not in frozen and not snapshots.is_within(name, lock.pins)

        advice = "which would not be frozen; list it under `data`, or move it away if fits should not see it"
        sees_all = self.uses_this_python(root) and not _extends_path(sources, lock)
        for module, place in sources.outside.items():
            top = module.partition(".")[0]
            beside = (f"{folder}/{top}{end}" for folder in (Path(place).parent, ".") for end in (".py", "/__init__.py"))
            if unfrozen := next(filter(is_unfrozen, beside), None):
                yield f"{place} imports {Path(unfrozen)}, which would not be frozen; list it under `code`"
            elif sees_all and not user_code.is_installed(top):
                yield f"{place} imports {top}, which is neither installed here nor among the frozen files"
        for file, tree in sources.trees.items():
            for line, name in _read_paths(tree) if file in sources.certain else ():
                if is_unfrozen(name):
                    yield f"{file}:{line} reads {name.removeprefix(prefix)}, {advice}"
            for line, text in user_code.strings(tree):
                if text.startswith(prefix) and is_unfrozen(text) and Path(text).is_file():
                    yield f"{file}:{line} reads {text.removeprefix(prefix)}, {advice}"
        given = {value for cell in lock.cells.values() for value in cell.settings.values() if isinstance(value, str)}
        for name, place in ({name: "a cell" for name in given if is_path(name)} | self.inputs()).items():
            if is_unfrozen(name) and not name.startswith(prefix):
                yield f"{place} names {name}, {advice}"
        texts = self.texts(root) | {f"the setting '{value}'": value for value in given}
        for file, text in sources.texts.items():
            texts |= {
                f"{file}:{number}": line for number, line in enumerate(text.split("\n"), 1) if prefix[:-1] in line
            }
        for place, text in texts.items():
            for name in re.findall(rf"(?<![\w.]){re.escape(prefix[:-1])}(?![\w.-])/?([^\s'\";|&)]*)", text):
                if not snapshots.is_within(name, lock.pins) and not re.search(r"(^|/)bin/(python|activate)", name):
                    yield f"{place} has the workspace's absolute path, which leads past the snapshot; make it relative"

    def inputs(self) -> dict[str, str]:
        """Texts that may name a file for fits to read, each with where it stands."""
        return {}

    def texts(self, root: Path) -> dict[str, str]:
        """Parts of the experiment that may hold a path, each under what to call it."""
        return {}

    # Running

    def cache_keys(self, lock: Lock, site: Site, fits: list[Fit]) -> list[str]:
        """The metrics' names are left out, so that a misspelled one can be amended without fitting again."""
        shared = digest_of([user_code.identity(lock, site), self.method(site.root), lock.values])
        cells = {name: value_text(to_json(lock.cells[name].settings)) for name in {fit.cell for fit in fits}}
        return [text_digest(f"{shared} {cells[fit.cell]} {fit.seed}")[:32] for fit in fits]

    def at_once(self, capacity: Capacity) -> int:
        """How many fits run side by side."""
        needs = self.resources
        by_gpus = len(capacity.gpus) // needs.gpus if needs.gpus else math.inf
        return int(max(1, min(capacity.cores // needs.threads, by_gpus, capacity.memory // (needs.bytes or 1))))

    def batches(self, lock: Lock, site: Site, fits: list[Fit], capacity: Capacity) -> list[Batch]:
        needs = self.resources
        if capacity.cluster_jobs:
            # More jobs than run at once, so that one with slow fits keeps no node waiting at the end.
            count = min(len(fits), max(capacity.cluster_jobs, math.ceil(len(fits) / capacity.cells_per_job)))
            by_cell = sorted(fits, key=lambda fit: fit.cell)
            shares, slots = [by_cell[start::count] for start in range(count)], 1
        elif needs.gpus > len(capacity.gpus):
            raise InputError(
                f"each fit of {lock.study} needs {needs.gpus} GPU{'s' * (needs.gpus > 1)}, but {len(capacity.gpus)} "
                "can be seen here; name them in CUDA_VISIBLE_DEVICES, or run on a cluster"
            )
        else:
            shares, slots = [fits], min(self.at_once(capacity), len(fits))
        memory = slots * (needs.bytes or (ASSUMED_MEMORY if capacity.cluster_jobs else 10**8))
        return [
            Batch(
                tuple(share),
                threads=slots * needs.threads,
                memory=memory if capacity.cluster_jobs else min(memory, capacity.memory),
                minutes=5 + math.ceil(self._seconds(math.ceil(len(share) / slots)) / 60),
                gpus=slots * needs.gpus,
            )
            for share in shares
        ]

    def _seconds(self, fits: int) -> float:
        return fits * self.resources.seconds if self.resources.seconds else min(fits, 12) * ASSUMED_SECONDS

    def fetch(self, lock: Lock, site: Site) -> None:
        snapshots.require_pins(site.root, lock)
        if problems := snapshots.problems(site.root, lock):
            raise InputError("\n".join(problems))

    def run(self, job: Job) -> None:
        from switchback.experiments.pool import Pool

        Pool(self, job).run()

    # Results

    def outcome(self, lock: Lock, returned: Any) -> Outcome:
        """From a mapping of results, a list of them for each epoch, or the metric alone."""
        if isinstance(returned, list) and returned and all(isinstance(entry, dict) for entry in returned):
            rows = [dict(_flat(entry)) for entry in returned]
            returned = {name: value for row in rows for name, value in row.items() if value is not None}
            returned |= {"trace": rows} if rows[1:] else {}
        given = dict(returned) if isinstance(returned, dict) else {self.metric: returned}
        trace = given.pop("trace") if isinstance(given.get("trace"), list | dict) else []
        if isinstance(trace, dict):  # a list for each name
            lists = {name: part if isinstance(part, list) else [part] for name, part in _flat(trace)}
            steps = range(max(map(len, lists.values()), default=0))
            trace = [{name: part[step] for name, part in lists.items() if step < len(part)} for step in steps]
        entries = [dict(_flat(entry)) if isinstance(entry, dict) else {self.metric: entry} for entry in trace]
        outcome = self._with_status(Outcome(Status.OK, dict(_flat(given)), entries))
        return _as_loose(outcome) if lock.values == "loose" else outcome

    def reread(self, lock: Lock, outcome: Outcome) -> Outcome:
        if lock.values == "loose" or (outcome.status == Status.FAILED and "lacks" not in outcome.provenance):
            return outcome
        provenance = {key: value for key, value in outcome.provenance.items() if key not in ("error", "lacks")}
        return self._with_status(Outcome(Status.OK, dict(outcome.values), outcome.trace, provenance=provenance))

    def _with_status(self, outcome: Outcome) -> Outcome:
        """Also makes numbers of the results that claims read. One that is null or NaN is unknown."""
        values, causes = outcome.values, {}
        for name in self.outcomes:
            number = _number(values.get(name))
            if number is not None:
                values[name] = None if math.isnan(number) and name != self.metric else number
            elif values.get(name) is not None or (name == self.metric and name in values):
                values[f"result.{name}"] = values.pop(name)
            if f"result.{name}" in values and name not in values:
                causes[name] = f"its '{name}' is {value_text(values[f'result.{name}'])[:80]}, which is not a number"
            elif name not in values:
                causes[name] = f"it gave no '{name}'{suggest(name, values)}"
        if not math.isfinite(values.get(self.metric, 0.0)):
            outcome.status = Status.DIVERGED
        elif causes:
            outcome.status = Status.FAILED
            outcome.provenance |= {"error": next(iter(causes.values())), "lacks": list(causes)}
        return outcome

    # Describing

    def describe(self) -> list[tuple[str, str]]:
        return [*super().describe(), ("each fit", str(self.resources))]

    def cost(self, lock: Lock, site: Site, capacity: Capacity) -> str:
        if self.resources.gpus > len(capacity.gpus):
            return f"This machine shows {len(capacity.gpus)} GPUs, which is too few for a fit."
        hidden = " GPUs are hidden from them, since `resources` asks for none." * bool(
            capacity.gpus and not self.resources.gpus and lock.snapshot is not None
        )
        return f"Fits run {self.at_once(capacity)} at a time here.{hidden} `switchback pilot` shows how long one takes."


def _as_loose(outcome: Outcome) -> Outcome:
    """Truths are numbers; a diverged fit keeps no result, and no other keeps one that is not finite."""

    def numbers(given: dict[str, Any]) -> dict[str, Any]:
        return {name: int(value) if isinstance(value, bool) else value for name, value in given.items()}

    values = {} if outcome.status == Status.DIVERGED else numbers(outcome.values)
    finite = {name: value for name, value in values.items() if not isinstance(value, float) or math.isfinite(value)}
    return replace(outcome, values=finite, trace=list(map(numbers, outcome.trace)))


def _flat(given: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """{"val": {"acc": 1}} has the result `val.acc`."""
    for name, value in given.items():
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _number(value: Any) -> float | None:
    while isinstance(value, list) and len(value) == 1:  # an array of one element
        value = value[0]
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def is_path(text: str) -> bool:
    return "/" in text or "." in text


def _read_paths(tree: ast.Module) -> Iterator[tuple[int, str]]:
    """Texts that are given straight to a call such as `np.load`, or are the default of an option such as --data."""
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        name, first = ast.unparse(call.func), getattr(call.args[0], "value", None) if call.args else None
        named = {each.arg: getattr(each.value, "value", None) for each in call.keywords}
        mode = named.get("mode") or (getattr(call.args[1], "value", "") if call.args[1:] else "")
        path = None
        if name.endswith("add_argument") and not OUTPUT.search(" ".join(map(ast.unparse, call.args))):
            path = named.get("default") if re.search("data|file|path|dir", str(first)) else None
        elif _READS.fullmatch(name) and not (name.endswith("open") and re.search("[wax]", str(mode))):
            path = first or named.get("root")
        if isinstance(path, str):
            yield call.lineno, path


def _extends_path(sources: user_code.Sources, lock: Lock) -> bool:
    """Whether an import could come from somewhere that only running the code would show."""
    nodes = (node for tree in sources.trees.values() for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    has_compiled = any(name.endswith((".so", ".py")) for name in lock.pins)
    return has_compiled or any(ast.unparse(node) in ("sys.path", "site.addsitedir") for node in nodes)

"""An experiment that is a command line, in any language. No shell sees it."""

import ast
import csv
import io
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from switchback.experiments import user_code
from switchback.experiments.program import Program, ProgramKeys
from switchback.model.document import Document, Text, one_or_list
from switchback.model.errors import suggest
from switchback.model.experiment import Files
from switchback.model.lock import Lock
from switchback.model.outcome import Stratum
from switchback.model.values import Strict, loosened, value_text
from switchback.storage import snapshots

if TYPE_CHECKING:
    from switchback.experiments.pool import Attempt

_NAME = r"[^\W\d][\w./@ -]*"
_PLACEHOLDER = re.compile(rf"\{{(\{{{_NAME}\}})\}}|(?<!\$)\{{(\*?)({_NAME})(?:\?([^{{}}]*))?\}}")
_GIVEN = ("seed", "result", "folder")
_SHELL = re.compile(r"\|&?|\|\||&&?|;|\d?>>?.*|&>.*|<")
_ASSIGNMENT = re.compile(r"([A-Z_][A-Z\d_]*)=(.*)", re.DOTALL)
_PRINTED_NUMBER = (
    r"([-+]?(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!,?\d)|[-+]?(?i:nan|inf(?:inity)?)\b)"
)
_COLOURS = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
Lines: Any = one_or_list(Text)


class CommandKeys(ProgramKeys):
    command: Text
    """A command line, in which `{seed}`, `{result}`, `{folder}` and each `{setting}` stand for their values."""
    printed: Lines = []
    """What the lines with results look like, such as `val accuracy: {accuracy}`; or `json`."""
    result: Text | None = None
    """The JSON, JSON Lines or CSV file of results that the command writes, if that is not `{result}`."""


class Command(Program):
    kind: Literal["command"] = "command"
    command: str
    printed: list[str] = []
    result: str | None = None

    class Keys(Strict):
        experiment: CommandKeys

    @cached_property
    def _split(self) -> list[str]:
        return shlex.split(self.command.replace("\\\n", " "))

    @cached_property
    def _start(self) -> int:
        """The place of the program, after any NAME=value."""
        return next((place for place, word in enumerate(self._split) if not _ASSIGNMENT.fullmatch(word)), 0)

    @cached_property
    def _named(self) -> set[str]:
        return {found[3] for word in self._split for found in _PLACEHOLDER.finditer(word) if found[3]}

    @cached_property
    def _search_path(self) -> str:
        """As the shell has it if an environment is active; otherwise Switchback's own Python comes first."""
        is_active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
        return os.pathsep.join([*([] if is_active else [str(Path(sys.executable).parent)]), *os.get_exec_path()])

    @cached_property
    def _program(self) -> str | None:
        """Where it is installed. None for one in the workspace, or one that is nowhere."""
        name = os.path.expanduser(self._split[self._start])  # noqa: PTH111
        return None if "/" in name and not name.startswith("/") else shutil.which(name, path=self._search_path)

    def uses_this_python(self) -> bool:
        program, python = Path(self._program or ""), Path(sys.executable)
        return program.parent == python.parent and program.samefile(python)

    @classmethod
    def fields_from(cls, keys: dict[str, Any], root: Path, document: Document) -> dict[str, Any]:
        fields = super().fields_from(keys, root, document)
        try:
            words = shlex.split(fields["command"])
        except ValueError:
            document.report(("experiment", "command"), "a quotation is not closed")
            return fields | {"command": "?"}
        bare = re.sub(r"'[^']*'|\"[^\"]*\"", "x", fields["command"]).split()
        if operator := next(
            (word for word in bare if _SHELL.fullmatch(word) or word.endswith(";") or "$" in word), None
        ):
            cause = f"no shell runs this, so '{operator}' would mean nothing; put the line in a script, and run that"
            document.report(("experiment", "command"), cause)
        return fields if words else fields | {"command": "?"}

    def setup(self, stratum: Stratum) -> Any:
        return ["command", self._split]

    def method(self) -> Any:
        """The program's own environment may have other packages than Switchback's."""
        beside = Path(self._program).parents[1].glob("lib/python*/site-packages") if self._program else ()
        program = self._program and str(Path(self._program).resolve())
        return [super().method(), self.printed, self.result, program, user_code.installed_packages(beside)]

    def entries(self, root: Path) -> list[str]:
        words = self._split[self._start :]
        modules = [name.replace(".", "/") for option, name in zip(words, words[1:], strict=False) if option == "-m"]
        names = [f"{top}{module}{end}" for module in modules for top in ("", "src/") for end in (".py", "/__main__.py")]
        scripts = [word for word in words[1:] if snapshots.is_code(word)]
        found = (os.path.normpath(name) for name in (*([] if self._program else words[:1]), *scripts, *names))
        return [name for name in found if not name.startswith(("/", "..")) and os.path.isfile(root / name)]  # noqa: PTH113

    def files(self, root: Path) -> Files:
        """A result that an earlier run left in the workspace is kept out, so that no fit can pass it off as its own."""
        return snapshots.collect(root, self.entries(root), code=self.code, data=self.data, skip=self.result)

    def words(self) -> dict[str, str]:
        return {
            "the command": shlex.join(word for word in self._split if word != self._program),
            "`result`": self.result or "",
        }

    def faults(self, lock: Lock, root: Path, sources: user_code.Sources) -> Iterator[str]:
        yield from super().faults(lock, root, sources)
        words, settings = self._split[self._start :], lock.columns.settings
        if not self._program and not (root / words[0]).is_file() and "{" not in words[0]:
            yield f"there is no program '{words[0]}'"
        elif (
            not self._program
            and (root / words[0]).is_file()
            and not words[0].startswith(("./", "/"))
            and "/" not in words[0]
        ):
            yield f"write ./{words[0]} to start it, or put its interpreter first, as in `python {words[0]}`"
        elif not self._program and (root / words[0]).is_file() and words[0].startswith((".venv/", "venv/", "./.venv/")):
            yield f"an environment is not frozen with the code; activate it, and write `{Path(words[0]).name}`"
        for word in words[1:2]:
            if snapshots.is_code(word) and "{" not in word and not (root / word).exists():
                yield f"no such file: {word}"
        yield from (
            f"{word} is outside the workspace, so a fit would not find it; give its absolute path"
            for word in words
            if word.rpartition("=")[2].startswith("../")
        )
        for name in sorted(self._named - {*settings, *_GIVEN}):
            yield f"no cell has the setting {{{name}}}{suggest(name, [*settings, *_GIVEN])} (for braces themselves, write {{{{{name}}}}})"
        for name in settings:
            if name in _GIVEN:
                yield f"{{{name}}} has another meaning in a command, so a setting cannot have that name"
            elif name not in self._named and len({value_text(c.settings.get(name)) for c in lock.cells.values()}) > 1:
                yield f"cells differ in '{name}', but the command has no {{{name}}}, so it would never know"
        if "seed" not in self._named and len(lock.seeds) > 1:
            yield (
                "the command has no {seed}, so every seed would run the same thing; if the program takes no seed "
                "and differs by chance, start the command with SEED={seed}"
            )
        if not (self.printed or self.result or "result" in self._named):
            yield (
                f'say where the command leaves its results: `printed: "{self.metric}: {{{self.metric}}}"` for a line '
                "that it prints, `result: FILE` for a file that it writes, or {result} in the command"
            )
        elif not (self.result or "result" in self._named or "json" in self.printed):
            shown = {name for line in self.printed for name in _template(line)[1]}
            yield from (
                f"`printed` has no {{{name}}}{suggest(name, shown)}" for name in self.outcomes if name not in shown
            )
        if self.uses_this_python() and words[1:] and (tree := sources.trees.get(os.path.normpath(words[1]))):
            yield from _unknown_options(words[1], tree, words[2:])

    def arguments(self, attempt: "Attempt") -> tuple[list[str], dict[str, str]]:
        values = _values(attempt)
        variables = {"PATH": self._search_path}
        for word in self._split[: self._start]:
            name, _, value = word.partition("=")
            variables |= {name: text for text in _filled(value, values)[:1]}
        words: list[str] = []
        templates = self._split[self._start :]
        for before, word in zip(["", *templates], templates, strict=False):
            filled = _filled(word, values)
            is_value = (found := _PLACEHOLDER.fullmatch(word)) and found[4] is None
            if not filled and is_value and re.fullmatch(r"--?\w[^={]*", before):
                words.pop()  # an option goes with its value
            words += filled
        return [sys.executable if self.uses_this_python() else self._program or words[0], *words[1:]], variables

    def returned(self, attempt: "Attempt") -> Any:
        rows = self._printed_rows(_COLOURS.sub("", attempt.output())) if self.printed else []
        if not (self.result or "result" in self._named):
            if not rows:
                raise ValueError(f"it printed no line like '{self.printed[0]}'")
            return rows
        pattern = "".join(_filled(self.result or "{result}", _values(attempt)))
        path = attempt.written(pattern)
        try:
            text = path.read_text("utf-8-sig").replace(str(attempt.folder), "{folder}")
            found = _table(text, path.suffix) if path.suffix in (".csv", ".tsv") else _json(text)
        except (ValueError, csv.Error, RecursionError) as error:
            raise ValueError(f"{path.name} cannot be read: {error}") from None
        if isinstance(found, dict) and rows:
            return {name: value for row in rows for name, value in row.items()} | {"trace": rows} | found
        return [*rows, *found] if rows and isinstance(found, list) else found

    def _printed_rows(self, output: str) -> list[dict[str, Any]]:
        """A row for each epoch: lines share one until a name comes again."""
        templates = [_template(line) for line in self.printed if line != "json"]
        rows: list[dict[str, Any]] = []
        for line in output.splitlines():
            found: dict[str, Any] = {}
            for pattern, names in templates:
                if match := pattern.search(line):
                    found |= {
                        name: loosened(float(text.replace(",", "")))
                        for name, text in zip(names, match.groups(), strict=True)
                    }
            if "json" in self.printed and line.lstrip().startswith("{"):
                with suppress(ValueError, RecursionError):
                    found |= json.loads(line)
            if found and rows and not found.keys() & rows[-1].keys():
                rows[-1] |= found
            elif found:
                rows.append(found)
        return rows

    def describe(self) -> list[tuple[str, str]]:
        read = [*(("printed", line) for line in self.printed), *([("result", self.result)] if self.result else [])]
        return [("command", self.command), *read, *super().describe()]


def _values(attempt: "Attempt") -> dict[str, Any]:
    return attempt.settings | {"seed": attempt.seed, "result": str(attempt.result), "folder": str(attempt.folder)}


def _filled(word: str, values: dict[str, Any]) -> list[str]:
    """The arguments that one word of the command becomes: none if it names a setting that this cell lacks."""

    def text(found: re.Match[str]) -> str:
        literal, _, name, flag = found.groups()
        return literal or (value_text(values[name]) if flag is None else flag * bool(values.get(name)))

    named = [found for found in _PLACEHOLDER.finditer(word) if found[3]]
    if any(found[4] is None and values.get(found[3]) is None for found in named):
        return []
    if named and named[0][0] == word and named[0][2] and isinstance(items := values[named[0][3]], list):
        return list(map(value_text, items))
    filled = _PLACEHOLDER.sub(text, word)
    return [filled] if filled or not any(found[4] is not None for found in named) else []


def _template(line: str) -> tuple[re.Pattern[str], list[str]]:
    """`{name}` is a number, `...` is anything, and spaces are any number of spaces."""
    parts = re.split(r"\{([^{}]+)\}", line)
    texts = [
        ".*?".join(r"\s*".join(map(re.escape, re.split(r"\s+", piece))) for piece in part.split("..."))
        for part in parts[::2]
    ]
    start = r"(?<![\w/-])" if re.match(r"\w", line) else ""  # so that `acc` does not match `val_acc`
    return re.compile(start + rf"\s*(?<![\d.])(?<!\W-){_PRINTED_NUMBER}".join(texts)), parts[1::2]


def _json(text: str) -> Any:
    """One value, or one on each line."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
    return [json.loads(line) for line in text.splitlines() if line.strip()]


def _table(text: str, suffix: str) -> list[dict[str, Any]]:
    def typed(field: str) -> Any:
        with suppress(ValueError):
            return loosened(float(field))
        return field

    header, *rows = [
        row for row in csv.reader(io.StringIO(text), delimiter="\t" if suffix == ".tsv" else ",") if row
    ] or [[]]
    if not rows or any(len(row) > len(header) for row in rows):
        raise ValueError("expected a line of names, and then lines with a value for each")
    return [
        {name.strip(): typed(field) for name, field in zip(header, row, strict=False) if field.strip()} for row in rows
    ]


def _unknown_options(script: str, tree: ast.Module, words: list[str]) -> Iterator[str]:
    """Only where the script defines all its options in plain sight, with argparse."""
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    added = [call for call in calls if isinstance(call.func, ast.Attribute) and call.func.attr == "add_argument"]
    parsers = {ast.unparse(call.func).rpartition(".")[0] for call in added}
    options = [getattr(argument, "value", None) for call in added for argument in call.args]
    made = {
        ast.unparse(node.targets[0])
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign)
        and re.fullmatch(r"(?s)(argparse\.)?ArgumentParser\(.*", ast.unparse(node.value))
    }
    is_lent = any(
        ast.unparse(part) in parsers for call in calls for part in (*call.args, *(each.value for each in call.keywords))
    )
    source = ast.unparse(tree)
    if (
        not added
        or parsers - made
        or is_lent
        or not all(isinstance(option, str) for option in options)
        or re.search(r"parse_known|REMAINDER|parents=|add_subparsers|add_\w+_group|sys\.argv", source)
    ):
        return
    for word in words:
        option = word.partition("=")[0]
        if re.fullmatch(r"--\w[\w.-]*", option) and not any(
            str(known).startswith((option, option.replace("--no-", "--"))) for known in options
        ):
            yield f"{script} has no option {option}{suggest(option, map(str, options))}"
    for call in added:
        option = str(getattr(call.args[0], "value", "")) if call.args else ""
        if "type=bool" in ast.unparse(call) and re.search(rf"{re.escape(option)}[ =]\{{[^{{}}?]*\}}", " ".join(words)):
            yield f"{script}:{call.lineno}: with type=bool, argparse reads 'false' as true; write {option}={{SETTING?1}}"

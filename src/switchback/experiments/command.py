"""An experiment that is a command line, in any language. No shell sees it."""

import ast
import csv
import glob
import io
import itertools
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
from switchback.experiments.program import OUTPUT, Program, ProgramKeys, is_path
from switchback.model.document import Document, Text, WorkspacePath, one_or_list
from switchback.model.errors import suggest
from switchback.model.experiment import Files
from switchback.model.lock import Lock
from switchback.model.outcome import Stratum
from switchback.model.values import Strict, value_text
from switchback.storage import snapshots

if TYPE_CHECKING:
    from switchback.experiments.pool import Attempt

_NAME = r"[^\W\d][\w./@ -]*"
_PLACEHOLDER = re.compile(rf"\{{(\{{{_NAME}\}})\}}|(?<!\$)\{{(\*?)({_NAME})(?:\?([^{{}}]*))?\}}")
_GIVEN = ("seed", "result", "folder")
_SHELL = re.compile(r"\|&?|\|\||&&?|.*;|\d?>>?.*|&>.*|<|.*\$[({A-Z].*")
_EXECUTABLE = (b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")  # scripts; Linux's and macOS's programs
_ASSIGNMENT = re.compile(r"([A-Z_][A-Z\d_]*)=(.*)", re.DOTALL)
_PRINTED_NUMBER = r"([-+]?(?:\.?\d+(?:[.,]\d+)*(?:[eE][-+]?\d+)?(?!\.?\d)|(?i:nan|inf(?:inity)?)\b))"
_COLOURS = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
Lines: Any = one_or_list(Text)


class CommandKeys(ProgramKeys):
    command: Text
    """A command line, in which `{seed}`, `{result}`, `{folder}` and each `{setting}` stand for their values."""
    printed: Lines = []
    """What the lines with results look like, such as `val accuracy: {accuracy}`; or `json`."""
    result: WorkspacePath | None = None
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
    def _words(self) -> list[str]:
        """The program and its arguments, which follow any NAME=value."""
        return list(itertools.dropwhile(_ASSIGNMENT.fullmatch, self._split)) or self._split

    @cached_property
    def _named(self) -> set[str]:
        return {found[3] for word in self._split for found in _PLACEHOLDER.finditer(word) if found[3]}

    @property
    def _has_file(self) -> bool:
        return bool(self.result) or "result" in self._named

    def _program(self, root: Path) -> Path:
        name = self._words[0]
        return (
            root.resolve() / Path(name if "/" in name else shutil.which(name, path=_search_path()) or name).expanduser()
        )

    def _installed(self, root: Path) -> Path | None:
        """The program, unless it is one of the workspace's own files, or is nowhere."""
        path = self._program(root)
        is_in_environment = any((path.parent.parent / sign).exists() for sign in ("pyvenv.cfg", "conda-meta"))
        return path if path.is_file() and (is_in_environment or not path.is_relative_to(root.resolve())) else None

    def uses_this_python(self, root: Path) -> bool:
        program, python = self._installed(root), Path(sys.executable)
        return program is not None and program.parent.samefile(python.parent) and program.samefile(python)

    @classmethod
    def fields_from(cls, keys: dict[str, Any], root: Path, document: Document) -> dict[str, Any]:
        fields = super().fields_from(keys, root, document)
        try:
            shlex.split(fields["command"])
        except ValueError:
            document.report(("experiment", "command"), "a quotation is not closed")
            document.raise_problems()
        for word in filter(_SHELL.fullmatch, re.sub(r"'[^']*'|\"[^\"]*\"", "x", fields["command"]).split()):
            cause = f"no shell runs this, so '{word}' would mean nothing; put the line in a script, and run that"
            document.report(("experiment", "command"), cause)
        return fields

    def setup(self, stratum: Stratum) -> Any:
        return ["command", self._split]

    def method(self, root: Path) -> Any:
        """The program's own environment may have other packages than Switchback's."""
        program = self._installed(root)
        beside = program.parent.parent.glob("lib/python*/site-packages") if program else ()
        size = program and program.stat().st_size
        return [super().method(root), self.printed, self.result, size, user_code.installed_packages(beside)]

    def entries(self, root: Path) -> list[str]:
        modules = [name.replace(".", "/") for option, name in itertools.pairwise(self._words) if option == "-m"]
        names = [f"{top}{module}{end}" for module in modules for top in ("", "src/") for end in (".py", "/__main__.py")]
        names += [word for word in self._words[1:] if snapshots.is_code(word)]
        found = map(
            os.path.normpath,
            [*names, *([] if self._installed(root) else [os.path.relpath(self._program(root), root.resolve())])],
        )
        return [
            name for name in found if not name.startswith(("/", "..")) and len(name) < 255 and (root / name).is_file()
        ]

    def files(self, root: Path) -> Files:
        """A result that an earlier run left in the workspace is kept out, so that no fit can pass it off as its own."""
        return snapshots.collect(root, self.entries(root), code=self.code, data=self.data, skip=self.result)

    def texts(self, root: Path) -> dict[str, str]:
        words = [word for word in self._split if word != self._words[0] or not self._installed(root)]
        return {"the command": " ".join(words)}

    def inputs(self) -> dict[str, str]:
        words = [part for word in self._words[1:] for part in word.split("=", 1)]
        pairs = itertools.pairwise(["", *words])
        return {word: "the command" for option, word in pairs if is_path(word) and not OUTPUT.search(option)}

    def faults(self, lock: Lock, root: Path, sources: user_code.Sources) -> Iterator[str]:
        yield from super().faults(lock, root, sources)
        yield from self._path_faults(root)
        yield from self._placeholder_faults(lock)
        if not (self.printed or self._has_file):
            yield (
                f'say where the command leaves its results: `printed: "{self.metric}: {{{self.metric}}}"` for a line '
                "that it prints, `result: FILE` for a file that it writes, or {result} in the command"
            )
        elif not (self._has_file or "json" in self.printed):
            shown = {name for line in self.printed for name in _template(line)[1]}
            for name in (name for name in self.outcomes if name not in shown):
                yield f"`printed` has no {{{name}}}{suggest(name, shown)}"
        script = os.path.normpath([*self._words, ""][1])
        if self._words[0].rpartition("/")[2].startswith("python") and script in sources.trees:
            yield from _option_faults(script, sources.trees[script], self._words[2:])

    def _path_faults(self, root: Path) -> Iterator[str]:
        program, *arguments = self._words
        if not self._installed(root) and "{" not in program:
            if not self._program(root).is_file():
                yield f"there is no program '{program}'"
            elif not (shutil.which(program) or "/" in program) or not self._program(root).read_bytes().startswith(
                _EXECUTABLE
            ):
                yield f"put its interpreter before {program}; or start that file with #!, and write ./{program}"
        for word in arguments[:1]:
            if snapshots.is_code(word) and "{" not in word and not (root / word).exists():
                yield f"no such file: {word}"
        for word in self._words:
            if word.rpartition("=")[2].startswith("../"):
                yield f"{word} is outside the workspace, where a fit would not find it; give its absolute path"

    def _placeholder_faults(self, lock: Lock) -> Iterator[str]:
        settings = lock.columns.settings
        in_result = {found[3] for found in _PLACEHOLDER.finditer(self.result or "") if found[3]}
        for name in sorted((self._named | in_result) - {*settings, *_GIVEN}):
            hint = suggest(name, [*settings, *_GIVEN])
            yield f"no cell has the setting {{{name}}}{hint} (for braces themselves, write {{{{{name}}}}})"
        for name in settings:
            if name in _GIVEN:
                yield f"{{{name}}} has another meaning in a command, so a setting cannot have that name"
            elif name not in self._named:
                yield f"the command has no {{{name}}}, so that setting would change nothing"
        if "seed" not in self._named and len(lock.seeds) > 1:
            yield (
                "the command has no {seed}, so every seed would run the same thing; if the program takes no seed "
                "and differs by chance, start the command with SEED={seed}"
            )

    def arguments(self, attempt: "Attempt") -> tuple[list[str], dict[str, str]]:
        for stale in self._result_files(attempt) if self._has_file else ():
            os.utime(stale, ns=(0, 0), follow_symlinks=False)  # it counts only once it is written to again
        values = _values(attempt)
        assigned = (text for word in self._split[: -len(self._words)] for text in _filled(word, values))
        variables = {"PATH": _search_path()} | dict(text.split("=", 1) for text in assigned)
        words: list[str] = []
        for before, word in itertools.pairwise(["", *self._words]):
            filled = _filled(word, values)
            is_value = (found := _PLACEHOLDER.fullmatch(word)) and found[4] is None
            if not filled and is_value and re.fullmatch(r"--?\w[^={]*", before):
                words.pop()  # an option goes with its value
            words += filled
        program = sys.executable if self.uses_this_python(attempt.root) else self._installed(attempt.root)
        return [str(program or words[0]), *words[1:]], variables

    def _result_files(self, attempt: "Attempt") -> list[Path]:
        name = attempt.directory / "".join(_filled(self.result or "{result}", _values(attempt)))
        paths = map(Path, glob.glob(glob.escape(str(name)).replace("[*]", "*"), recursive=True))  # noqa: PTH207
        return [path for path in paths if path.is_file() and path.resolve().is_relative_to(attempt.folder)]

    def returned(self, attempt: "Attempt") -> Any:
        rows = self._printed_rows(_COLOURS.sub("", attempt.output())) if self.printed else []
        if not self._has_file:
            if not rows:
                raise ValueError(f"it printed no line like '{self.printed[0]}'")
            return rows
        written = [path for path in self._result_files(attempt) if path.lstat().st_mtime_ns]
        if len(written) != 1:
            name = self.result or "{result}"
            raise ValueError(f"it wrote {len(written)} files like {name}" if written else f"it did not write {name}")
        path = written[0]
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
                    found |= zip(names, map(_typed, match.groups()), strict=True)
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


def _search_path() -> str:
    """As the shell has it if an environment is active; otherwise Switchback's own Python comes first."""
    is_active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    return os.pathsep.join([*([] if is_active else [str(Path(sys.executable).parent)]), *os.get_exec_path()])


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


def _typed(text: str) -> Any:
    """A number if it is one. Commas may separate thousands, so 0,25 stays text."""
    has_thousands = re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text)
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text.replace(",", "") if has_thousands else text)
    return text


def _table(text: str, suffix: str) -> list[dict[str, Any]]:
    header, *rows = [
        row for row in csv.reader(io.StringIO(text), delimiter="\t" if suffix == ".tsv" else ",") if row
    ] or [[]]
    if not rows or any(len(row) > len(header) for row in rows):
        raise ValueError("expected a line of names, and then lines with a value for each")
    return [
        {name.strip(): _typed(field) for name, field in zip(header, row, strict=False) if field.strip()} for row in rows
    ]


def _option_faults(script: str, tree: ast.Module, words: list[str]) -> Iterator[str]:
    """Only where the script defines all its options in plain sight, with argparse."""
    source = ast.unparse(tree)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    added = [call for call in calls if getattr(call.func, "attr", "") == "add_argument" and call.args]
    options = [getattr(argument, "value", None) for call in added for argument in call.args]
    parsers = re.findall(r"(\w+) = (?:argparse\.)?ArgumentParser\(", source)
    if len(parsers) != 1 or not all(isinstance(option, str) for option in options):
        return
    uses = re.findall(rf"\b{parsers[0]}\b(?! = |\.(?:add_argument|parse_args|error|set_defaults)\()", source)
    if uses or "parse_args()" not in source or re.search(r"REMAINDER|parents=|sys\.argv", source):
        return
    known, line = ["--help", *map(str, options)], " ".join(words)
    for option in re.findall(r"(?<!\S)--\w[\w.-]*(?![^\s=])", line):
        if not any(name.startswith((option, option.replace("--no-", "--"))) for name in known):
            yield f"{script} has no option {option}{suggest(option, known[1:])}"
    for call in (call for call in added if re.search(r"type=bool\b", ast.unparse(call))):
        option = ast.literal_eval(call.args[-1])
        if found := re.search(rf"(?<!\S){re.escape(option)}[ =]\{{({_NAME})\}}", line):
            yield f"{script}:{call.lineno}: type=bool reads 'false' as true; write {option}={{{found[1]}?1}}"

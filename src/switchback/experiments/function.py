"""An experiment that is a Python function of a cell's settings and a seed."""

import ast
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from switchback.experiments import user_code
from switchback.experiments.isolation import switchback_call
from switchback.experiments.program import Program, ProgramKeys
from switchback.model.document import Document, WorkspacePath
from switchback.model.errors import InputError, suggest
from switchback.model.lock import Lock
from switchback.model.outcome import Stratum
from switchback.model.values import Strict
from switchback.storage.snapshots import syntax_tree

if TYPE_CHECKING:
    from switchback.experiments.pool import Attempt


class FunctionKeys(ProgramKeys):
    function: WorkspacePath
    """`file.py:name`, a function of (settings, seed) or (settings, seed, folder) that returns a dict of results."""


class Function(Program):
    kind: Literal["function"] = "function"
    file: str
    function: str

    class Keys(Strict):
        experiment: FunctionKeys

    @classmethod
    def fields_from(cls, keys: dict[str, Any], root: Path, document: Document) -> dict[str, Any]:
        file, _, name = keys["experiment"]["function"].partition(":")
        try:
            _check_definition(root, file, name)
        except InputError as error:
            document.report(("experiment", "function"), str(error))
        return super().fields_from(keys, root, document) | {"file": file, "function": name}

    def as_keys(self) -> dict[str, Any]:
        block = super().as_keys()["experiment"]
        return {"experiment": block | {"function": f"{block.pop('file')}:{self.function}"}}

    def setup(self, stratum: Stratum) -> Any:
        return [self.file, self.function]

    def entries(self, root: Path) -> list[str]:
        return [self.file]

    def faults(self, lock: Lock, root: Path, sources: user_code.Sources) -> Iterator[str]:
        yield from super().faults(lock, root, sources)
        for file in sources.certain & sources.trees.keys():
            calls = [
                call
                for node in sources.trees[file].body
                if isinstance(node, ast.Assign | ast.Expr) and isinstance(call := node.value, ast.Call)
            ]
            if any(ast.unparse(call).endswith(".parse_args()") for call in calls):
                for call in (call for call in calls if "required=True" in ast.unparse(call)):
                    yield (
                        f"{file}:{call.lineno} requires an argument as soon as it is imported, and a function is given "
                        "none; give the argument a default, or run the script with `command`"
                    )

    def arguments(self, attempt: "Attempt") -> tuple[list[str], dict[str, str]]:
        module, path = user_code.import_name(attempt.directory, self.file)
        call = {
            "file": self.file,
            "module": module,
            "path": [str(attempt.directory / folder) for folder in path],
            "name": self.function,
            "settings": attempt.settings,
            "seed": attempt.seed,
            "folder": str(attempt.folder),
            "result": str(attempt.result),
        }
        return [sys.executable, switchback_call.__file__, json.dumps(call)], {}

    def returned(self, attempt: "Attempt") -> Any:
        if not attempt.result.exists():
            raise ValueError("the function ended its process, and did not return")
        attempt.has_returned = True
        text = attempt.take_result()
        return json.loads(text.replace(json.dumps(str(attempt.folder))[1:-1], "{folder}"))

    def describe(self) -> list[tuple[str, str]]:
        return [("function", f"{self.file}:{self.function}"), *super().describe()]


def _top_level(body: list[ast.stmt]) -> Iterator[tuple[str, ast.AST]]:
    """The names that a module binds, except under `if __name__ == "__main__"`."""
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from ((alias.asname or alias.name, node) for alias in node.names)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names = (part for part in ast.walk(node) if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store))
            yield from ((name.id, node) for name in names)
        elif not (isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)):
            yield from _top_level([part for part in ast.iter_child_nodes(node) if isinstance(part, ast.stmt)])


def _check_definition(root: Path, file: str, name: str) -> None:
    if not file.endswith(".py"):
        raise InputError(f"write the path of a Python file, as in {file.replace('.', '/')}.py:{name or 'run'}")
    bound = dict(_top_level(syntax_tree(root / file).body))
    if name not in bound and not (name and "*" in bound):
        functions = [each for each, node in bound.items() if isinstance(node, ast.FunctionDef)]
        cause = f"{file} has no function '{name}'" if name else f"write {file}:FUNCTION"
        raise InputError(cause + (suggest(name, functions) or "; to run it as a script, use `command`"))
    node = bound.get(name)
    if isinstance(node, ast.AsyncFunctionDef):
        raise InputError(f"{file}:{node.lineno}: {name} must not be async")
    if isinstance(node, ast.FunctionDef) and not node.decorator_list:
        positional = len(node.args.posonlyargs + node.args.args)
        if (positional < 2 and not node.args.vararg) or positional - len(node.args.defaults) > 3:
            raise InputError(
                f"{file}:{node.lineno}: {name} must take (settings, seed) or (settings, seed, folder); "
                "to run a script as it is, use `command`"
            )

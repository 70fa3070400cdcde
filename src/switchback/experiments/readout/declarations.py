"""What an optimizer's file declares, read from its syntax tree. The file is never run here."""

import ast
from functools import cache
from pathlib import Path
from typing import Any

from switchback.model.errors import InputError, suggest
from switchback.expressions import checking
from switchback.expressions import syntax
from switchback.model.lock import COMMON_COLUMNS, READOUT_OUTCOMES, Declaration, Setting
from switchback.storage.snapshots import syntax_tree
from switchback.experiments.readout.settings import STOPPING

RESERVED = {*COMMON_COLUMNS, "features", "paired", "true", "false"}
_TAKEN = {
    *RESERVED, *STOPPING, *READOUT_OUTCOMES, "optimizer", "stopped", "epoch", "size", "rng", "loss", "notes",
    "resolution", "start", "step", "clipped", "gaussian", "note", "requests", "advance", "gradient_point",
}  # fmt: skip
_BUILT_IN = Path(__file__).parents[1] / "experiment" / "optimizers"
_ROOT = Declaration(file=None, class_name="Optimizer", settings=[], derived={}, requires=[], records=[])
_KINDS = {"float": "number", "int": "number", "bool": "truth", "str": "text"}


@cache
def built_in() -> dict[str, Declaration]:
    classes = {
        path.stem: (path, node)
        for path in sorted(_BUILT_IN.glob("*.py"))
        for node in syntax_tree(path).body
        if isinstance(node, ast.ClassDef) and node.name.lower() == path.stem
    }
    known = {"Optimizer": _ROOT}
    while pending := [(path, node) for path, node in classes.values() if node.name not in known]:
        for path, node in pending:
            if base := _base(node, known):
                known[node.name] = _declare(path, None, node, base)
    return {name: known[node.name] for name, (_, node) in classes.items()}


def read_plugin(root: Path, target: str) -> Declaration:
    file, _, wanted = target.partition(":")
    path = root / file
    known = {"Optimizer": _ROOT} | {declaration.class_name: declaration for declaration in built_in().values()}
    own = {}
    for node in syntax_tree(path).body:
        if isinstance(node, ast.ClassDef) and (base := _base(node, known)):
            own[node.name] = known[node.name] = _declare(path, file, node, base)
    if not own:
        raise InputError(f"{path} has no class that derives from Optimizer")
    if not wanted and len(own) > 1:
        raise InputError(f"{path} has several optimizers; write {file}:CLASS{suggest('', own)}")
    if wanted and wanted not in own:
        raise InputError(f"{path} has no optimizer '{wanted}'{suggest(wanted, own)}")
    return own[wanted or next(iter(own))]


def _base(node: ast.ClassDef, known: dict[str, Declaration]) -> Declaration | None:
    names = (ast.unparse(base).rpartition(".")[2] for base in node.bases)
    return next((known[name] for name in names if name in known), None)


def _declare(path: Path, file: str | None, node: ast.ClassDef, base: Declaration) -> Declaration:
    settings = {setting.name: setting for setting in base.settings}
    lists: dict[str, Any] = {"derived": base.derived, "requires": base.requires, "records": base.records}
    line = node.lineno
    try:
        for statement in (part for part in node.body if isinstance(part, ast.Assign | ast.AnnAssign)):
            line = statement.lineno
            name = ast.unparse(statement.targets[0] if isinstance(statement, ast.Assign) else statement.target)
            if name in lists:
                lists[name] = _literal(statement.value, name)
                _check_list(name, lists[name])
            elif isinstance(statement, ast.AnnAssign) and name != "needs_loss":
                settings[name] = _setting(name, statement)
        line = node.lineno
        vocabulary = checking.Vocabulary({name: _KINDS[setting.type] for name, setting in settings.items()})
        for text in lists["derived"].values():
            checking.check(text, vocabulary, "any", per_cell=True)
        for text in lists["requires"]:
            checking.check(text, vocabulary, "truth", per_cell=True)
        columns = [*settings, *lists["derived"], *lists["records"]]
        for name in (name for name in columns if name in _TAKEN or columns.count(name) > 1):
            raise ValueError(f"the name '{name}' is already in use; choose another")
    except ValueError as error:
        raise InputError(f"{path}:{line}: {'; '.join(map(str, error.args))}") from None
    lists["derived"] = {name: syntax.canonical(text) for name, text in lists["derived"].items()}
    return Declaration(file=file, class_name=node.name, settings=list(settings.values()), **lists)


def _literal(node: ast.expr | None, name: str) -> Any:
    try:
        return ast.literal_eval(node or "")
    except (ValueError, TypeError, SyntaxError):
        raise ValueError(f"`{name}` must be a literal, because it is read without running the file") from None


def _check_list(name: str, value: Any) -> None:
    if name == "derived":
        if not isinstance(value, dict) or not all(isinstance(part, str) for part in (*value, *value.values())):
            raise ValueError('`derived` must map names to expressions in quotes, as in {"eta_eff": "stride"}')
    elif not isinstance(value, list | tuple) or not all(isinstance(part, str) for part in value):
        raise ValueError(f"`{name}` must be a list of strings")


def _setting(name: str, statement: ast.AnnAssign) -> Setting:
    kind: Any = ast.unparse(statement.annotation).removesuffix(" | None")
    if kind not in _KINDS:
        raise ValueError(f"the setting '{name}' must be a float, int, bool or str; set up state in start()")
    default = _literal(statement.value, name) if statement.value else None
    if not isinstance(default, bool | int | float | str | None):
        raise ValueError(f"the default of '{name}' must be a number, a string, True, False or None")
    return Setting(name=name, type=kind, required=statement.value is None, default=default)

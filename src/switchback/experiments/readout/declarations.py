"""What an optimizer's file declares, read from its syntax tree. The file is never run here."""

import ast
from functools import cache
from pathlib import Path
from typing import Any, Literal

from switchback.experiments.readout.settings import STOPPING
from switchback.expressions import checking, syntax
from switchback.model.errors import InputError, suggest
from switchback.model.experiment import RESERVED, CellError
from switchback.model.values import Scalar, Settings, Strict, loosened, value_text
from switchback.storage.snapshots import syntax_tree

OUTCOMES = ("epochs", "best_epoch", "val_bpc", "test_bpc", "swing", "rebound", "last_bpc", "gradients")
_TAKEN = {
    *RESERVED, *STOPPING, *OUTCOMES, "features", "optimizer", "stopped", "epoch", "size", "rng", "loss", "notes",
    "resolution", "start", "step", "clipped", "gaussian", "note", "requests", "advance", "gradient_point",
}  # fmt: skip


class Setting(Strict):
    name: str
    type: Literal["float", "int", "bool", "str"]
    required: bool
    default: Scalar | None = None


class Declaration(Strict):
    file: str | None  # None for a built-in optimizer
    class_name: str
    settings: list[Setting]
    derived: dict[str, str]
    requires: list[str]
    records: list[str]

    def complete(self, given: Settings) -> Settings:
        """A cell's settings, checked, with defaults. Their types are declared, so 1.0 and 1 are one cell."""
        accepted, optimizer = [*self.settings, *_STOPPING], given["optimizer"]
        names = [setting.name for setting in accepted]
        for name in sorted(given.keys() - {"optimizer", *names}):
            raise CellError(name, f"{optimizer} has no such setting{suggest(name, names)}")
        settings = {"optimizer": optimizer}
        for setting in accepted:
            value = loosened(setting.default if given.get(setting.name) is None else given[setting.name])
            types, in_words = _TYPES[setting.type]
            if value is None and setting.required:
                raise CellError(None, f"{optimizer} needs `{setting.name}`")
            if value is None:
                continue
            if type(value) not in types:
                raise CellError(setting.name, f"'{value_text(value)}' is not {in_words}")
            if setting.name in STOPPING and value < 1:
                raise CellError(setting.name, "must be at least 1")
            settings[setting.name] = value
        return settings

    def arguments(self, settings: Settings, *, as_floats: bool) -> Settings:
        """What the class is given. With `as_floats`, a whole number that is declared a float arrives as one."""
        floats = {each.name for each in self.settings if as_floats and each.type == "float" and each.name in settings}
        return {s.name: float(settings[s.name]) if s.name in floats else settings.get(s.name) for s in self.settings}


_ROOT = Declaration(file=None, class_name="Optimizer", settings=[], derived={}, requires=[], records=[])
_STOPPING = [Setting(name=name, type="int", required=False) for name in STOPPING]
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "float": ((int, float), "a number"),
    "int": ((int,), "a whole number"),
    "bool": ((bool,), "true or false"),
    "str": ((str,), "text (put it in quotes)"),
}
_KINDS = {"float": "number", "int": "number", "bool": "truth", "str": "text"}


@cache
def built_in() -> dict[str, Declaration]:
    paths = [Path(__file__).parent / "optimizers" / f"{name}.py" for name in ("angle", "baselines", "traverse")]
    return {name.lower(): found for path in paths for name, found in _declarations(path, None, []).items()}


def read_plugin(root: Path, target: str) -> Declaration:
    file, _, wanted = target.partition(":")
    path = root / file
    own = _declarations(path, file, list(built_in().values()))
    if not own:
        raise InputError(f"{path} has no class that derives from Optimizer")
    if not wanted and len(own) > 1:
        raise InputError(f"{path} has several optimizers; write {file}:CLASS{suggest('', own)}")
    if wanted and wanted not in own:
        raise InputError(f"{path} has no optimizer '{wanted}'{suggest(wanted, own)}")
    return own[wanted or next(iter(own))]


def _declarations(path: Path, file: str | None, bases: list[Declaration]) -> dict[str, Declaration]:
    known, own = {base.class_name: base for base in (_ROOT, *bases)}, {}
    for node in syntax_tree(path).body:
        if isinstance(node, ast.ClassDef) and (base := _base(node, known)):
            own[node.name] = known[node.name] = _declare(path, file, node, base)
    return own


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

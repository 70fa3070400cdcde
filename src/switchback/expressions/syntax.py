"""Parsing of expressions: a small, allow-listed part of Python's syntax that is never executed."""

import ast
import copy
import keyword
import math
import re
import unicodedata
import warnings
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from switchback.model.values import whole_if_possible

MAX_CHARACTERS = 2000
MAX_DEPTH = 40
LITERALS = {"true": True, "false": False, "null": None, "inf": math.inf}
RELATIONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
TRACE_FUNCTIONS = ("reach", "at")

_ALLOWED = (
    ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.USub, ast.UAdd, ast.BinOp, ast.Add, ast.Sub, ast.Mult,
    ast.Div, ast.Pow, ast.Mod, ast.Compare, *RELATIONS, ast.In, ast.NotIn, ast.IfExp, ast.Call, ast.keyword,
    ast.Name, ast.Attribute, ast.Constant, ast.Tuple, ast.List, ast.Dict, ast.Load,
)  # fmt: skip
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]+`)""")
_TYPOGRAPHY = str.maketrans({"−": "-", "≤": "<=", "≥": ">=", "≠": "!=", "“": '"', "”": '"', "‘": "'", "’": "'"})
_HINTS = {
    "`": "a name in backticks needs both of them",
    r"\b(lambda|class|global|from|pass|with|as)\b": "put a name that Python reserves in backticks, as in `lambda`",
    r"\d,\d": "write a decimal point, not a comma",
    r"\bis\b": "compare with == or !=, as in x == null",
    r"(?<![<>=!])(?<!where)(?<!per)(?<!by)(?<!step)(?<!never)=(?!=)": "compare with ==",
    r"\^": "write a power as **",
    r"[&|!](?!=)": "write and, or, not and abs()",
}


class ExpressionError(ValueError):
    pass


@lru_cache(maxsize=4096)
def parse(text: str) -> ast.expr:
    """In the tree, names are free of their backticks."""
    if len(text) > MAX_CHARACTERS:
        raise ExpressionError(f"the expression is longer than the limit of {MAX_CHARACTERS} characters")
    text = text.replace("\n", " ").strip()
    source, names = _as_python(text)

    def unreadable(cause: str) -> ExpressionError:
        hints = (hint for pattern, hint in _HINTS.items() if re.search(pattern, _QUOTED.sub("", source)))
        return ExpressionError(f"cannot read `{text}`: {next(hints, cause)}")

    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise unreadable(error.msg if isinstance(error, SyntaxError) else "not an expression") from None
    if isinstance(tree, ast.Tuple):
        raise unreadable("join conditions with and, not a comma")
    pending: list[tuple[ast.AST, int]] = [(tree, 0)]
    for node, depth in pending:
        if depth > MAX_DEPTH:
            raise ExpressionError(f"the expression is nested deeper than the limit of {MAX_DEPTH}")
        if not isinstance(node, _ALLOWED):
            raise unreadable(f"{type(node).__name__} is not part of the claim language")
        if isinstance(node, ast.Constant):
            _screen(node)
        if isinstance(node, ast.Tuple | ast.List) and re.search(r"\b0,\d", ast.get_source_segment(source, node) or ""):
            raise ExpressionError(f"cannot read `{text}`: write a decimal point, or a space after a separating comma")
        _rename(node, lambda name: names.get(name, name))
        pending += [(child, depth + 1) for child in ast.iter_child_nodes(node)]
    return tree


def _as_python(text: str) -> tuple[str, dict[str, str]]:
    """With an identifier in place of each name in backticks, and the names that these stand for."""
    prefix = "_" * (unicodedata.normalize("NFKC", text).count("_") + 1)
    parts, names = _QUOTED.split(text), {}
    for index, part in enumerate(parts):
        if index % 2 == 0:
            parts[index] = part.translate(_TYPOGRAPHY)
        elif part[0] == "`":
            names[f"{prefix}{index}"], parts[index] = part[1:-1], f" {prefix}{index} "
    return "".join(parts).strip(), names


def _screen(node: ast.Constant) -> None:
    if node.value is None:
        raise ExpressionError("write null, not None")
    if not isinstance(node.value, str) and (not isinstance(node.value, int | float) or abs(node.value) > 1e300):
        raise ExpressionError(f"`{ast.unparse(node)[:40]}` is not a number in range or a text; infinity is `inf`")


def _rename(node: ast.AST, renamed: Any) -> None:
    if isinstance(node, ast.Name):
        node.id = renamed(node.id)
    elif isinstance(node, ast.Attribute):
        node.attr = renamed(node.attr)


def quoted(name: str) -> str:
    """A column's name as an expression writes it."""
    is_plain = name.isidentifier() and not keyword.iskeyword(name) and unicodedata.is_normalized("NFKC", name)
    return name if is_plain else f"`{name}`"


def literal(value: Any) -> str:
    """A setting's value as an expression writes it."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {literal(part)}" for key, part in sorted(value.items())) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    return "null" if value is None else repr(str(value) if isinstance(value, str) else value)


@lru_cache(maxsize=4096)
def spelled(node: ast.expr, typed: bool = False) -> str:
    """A tree as text. Unless it is `typed`, 1.0 is written as 1."""
    node = copy.deepcopy(node)
    for part in ast.walk(node):
        _rename(part, quoted)
        if isinstance(part, ast.Constant) and isinstance(part.value, float) and not typed:
            part.value = whole_if_possible(part.value)
    return ast.unparse(node)


def canonical(text: str, *, typed: bool = False) -> str:
    """One spelling for each expression, so that spacing and the spelling of numbers do not reach a digest."""
    text = spelled(parse(text), typed)
    parse(text)  # the added spaces may take it past the limit
    return text


def written_value(node: ast.expr | None) -> Any:
    """The value that a node spells out. Raises ExpressionError if it computes one."""
    match node:
        case ast.Constant(value=value):
            return value
        case ast.Name(id=name) if name in LITERALS:
            return LITERALS[name]
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand) if (
            size := constant(operand)
        ) is not None:
            return -size if isinstance(sign, ast.USub) else size
        case ast.List(elts=parts):
            return list(map(written_value, parts))
        case ast.Dict(keys=keys, values=parts) if all(isinstance(written_value(key), str) for key in keys):
            return dict(zip(map(written_value, keys), map(written_value, parts), strict=True))
    raise ExpressionError("a list or mapping holds only values that are written out, and its keys are 'texts'")


def constant(node: ast.expr) -> float | None:
    """The number that a node spells out, if it does."""
    try:
        value = written_value(node)
    except ExpressionError:
        return None
    return value if type(value) in (int, float) else None


def listed(node: ast.expr) -> list[ast.expr]:
    """What follows `in` or `per=`."""
    return list(node.elts) if isinstance(node, ast.Tuple | ast.List) else [node]


def function_of(node: ast.AST) -> str | None:
    """The name that a node calls, without any `anchor.` before it."""
    if not isinstance(node, ast.Call):
        return None
    return node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", None)


def options_of(node: ast.Call) -> dict[str, ast.expr]:
    return {str(option.arg): option.value for option in node.keywords}

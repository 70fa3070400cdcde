"""Parsing of expressions: a small, allow-listed part of Python's syntax that is never executed."""

import ast
import math
import re
import warnings
from functools import lru_cache

from switchback.model.values import whole_if_possible

MAX_CHARACTERS = 2000
MAX_DEPTH = 40

_ALLOWED = (
    ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.USub, ast.UAdd, ast.BinOp, ast.Add, ast.Sub, ast.Mult,
    ast.Div, ast.Pow, ast.Mod, ast.Compare, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq, ast.In, ast.NotIn,
    ast.IfExp, ast.Call, ast.keyword, ast.Name, ast.Attribute, ast.Constant, ast.Tuple, ast.List, ast.Load,
)  # fmt: skip
_TYPOGRAPHY = str.maketrans(
    {"−": "-", "≤": "<=", "≥": ">=", "≠": "!=", "“": '"', "”": '"', "‘": "'", "’": "'", "\n": " "}
)
_HINTS = {
    r"\d,\d": "write a decimal point, not a comma",
    r"(?<![<>=!])(?<!where)(?<!per)(?<!by)=(?!=)": "compare with ==",
    r"\^": "write a power as **",
    r"[&|!](?!=)": "write and, or, not and abs()",
}


class ExpressionError(ValueError):
    pass


@lru_cache(maxsize=4096)
def parse(text: str) -> ast.expr:
    if len(text) > MAX_CHARACTERS:
        raise ExpressionError(f"the expression is longer than the limit of {MAX_CHARACTERS} characters")
    text = text.translate(_TYPOGRAPHY).strip()
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else "not an expression"
        raise ExpressionError(f"cannot read `{text}`: {_hint(text) or cause}") from None
    _screen(tree, text, 0)
    if isinstance(tree, ast.Tuple):
        raise ExpressionError(f"cannot read `{text}`: {_hint(text) or 'join conditions with and, not a comma'}")
    return tree


def canonical(text: str) -> str:
    """One spelling for each expression, so that spacing and the spelling of numbers do not reach a digest."""
    spelled = ast.unparse(parse(text))
    parse(spelled)  # the added spaces may take it past the limit
    return spelled


def _hint(text: str) -> str | None:
    return next((hint for pattern, hint in _HINTS.items() if re.search(pattern, text)), None)


def _screen(node: ast.AST, text: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ExpressionError(f"the expression is nested deeper than the limit of {MAX_DEPTH}")
    if not isinstance(node, _ALLOWED):
        cause = _hint(text) or f"{type(node).__name__} is not part of the claim language"
        raise ExpressionError(f"cannot read `{text}`: {cause}")
    if isinstance(node, ast.Constant) and not isinstance(node.value, str | bool):
        if not isinstance(node.value, int | float) or abs(node.value) > 1e300 or math.isnan(node.value):
            raise ExpressionError(f"`{ast.unparse(node)[:40]}` is not a number in range or a text")
        node.value = whole_if_possible(float(node.value))
    if isinstance(node, ast.Tuple | ast.List) and re.search(r"\b0,\d", ast.get_source_segment(text, node) or ""):
        raise ExpressionError(f"cannot read `{text}`: write a decimal point, or a space after a separating comma")
    for child in ast.iter_child_nodes(node):
        _screen(child, text, depth + 1)


def constant(node: ast.expr) -> float | None:
    """The number that a node spells out, if it does."""
    try:
        value = ast.literal_eval(node)
    except (ValueError, TypeError):
        return None
    return value if type(value) in (int, float) else None

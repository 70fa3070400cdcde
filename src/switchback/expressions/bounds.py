"""Finding bounds that no value meets, such as a reversed band, or that every value meets."""

import ast
from collections import defaultdict
from itertools import pairwise

from switchback.expressions.evaluation import RELATIONS
from switchback.expressions.syntax import constant
from switchback.expressions.values import as_truth, compare, from_plain


def vacuous_bounds(node: ast.BoolOp | ast.Compare) -> list[str]:
    """What is wrong with the constant bounds that a condition puts on one quantity, in words."""
    either = isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or)
    bounds: dict[str, list[tuple[float | None, str, float | None]]] = defaultdict(list)
    for part in node.values if isinstance(node, ast.BoolOp) else [node]:
        if isinstance(part, ast.Compare) and not (either and len(part.ops) > 1):
            for op, (a, b) in zip(part.ops, pairwise([part.left, *part.comparators]), strict=True):
                left, right = constant(a), constant(b)
                if type(op) in RELATIONS and (left is None) != (right is None):
                    bounds[ast.dump(a if left is None else b)].append((left, RELATIONS[type(op)], right))
    for limits in bounds.values():
        edges = sorted(value for left, _, right in limits for value in (left, right) if value is not None)
        probes = [-1e305, *edges, *((a + b) / 2 for a, b in pairwise(edges)), 1e305]
        met = [[_meets(probe, *limit) for limit in limits] for probe in probes]
        if either and all(map(any, met)):
            return [f"`{ast.unparse(node)}` holds for every value"]
        if not either and not any(map(all, met)):
            return [f"`{ast.unparse(node)}` holds for no value; is the band reversed?"]
    return []


def _meets(probe: float, left: float | None, relation: str, right: float | None) -> bool:
    a, b = (from_plain(probe if side is None else side) for side in (left, right))
    return bool(as_truth(compare(a, relation, b)).value)
